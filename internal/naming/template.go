package naming

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

// maxText bounds what a function may return, or a short template could double a text until memory ran out.
const maxText = 1024

var functions = template.FuncMap{
	"trimSuffix": func(suffix, text string) string { return strings.TrimSuffix(text, suffix) },
	"trunc":      trunc,

	"printf": func(format string, args ...any) (string, error) { return bound(fmt.Sprintf(format, args...)) },
	"print":  bounded(fmt.Sprint), "println": bounded(fmt.Sprintln),
	"html": bounded(template.HTMLEscaper), "js": bounded(template.JSEscaper), "urlquery": bounded(template.URLQueryEscaper),
}

// trunc keeps the first n bytes, or for a negative n the last.
func trunc(n int, text string) string {
	if n < 0 {
		return text[max(len(text)+n, 0):]
	}
	return text[:min(n, len(text))]
}

func bounded(builtin func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) { return bound(builtin(args...)) }
}

func bound(text string) (string, error) {
	if len(text) > maxText {
		return "", fmt.Errorf("the result is longer than %d characters", maxText)
	}
	return text, nil
}

func render(text, machineName string) (string, error) {
	parsed, err := template.New("naming").Funcs(functions).Option("missingkey=error").Parse(text)
	if err != nil {
		return "", err
	}
	if mayLoop(parsed.Root) {
		return "", errors.New("range, template and block actions are not allowed")
	}
	var name strings.Builder
	err = parsed.Execute(&name, map[string]map[string]string{"machine": {"name": machineName}})
	return strings.TrimSpace(name.String()), err
}

func mayLoop(node parse.Node) bool {
	switch node := node.(type) {
	case *parse.RangeNode, *parse.TemplateNode:
		return true
	case *parse.ListNode:
		return node != nil && slices.ContainsFunc(node.Nodes, mayLoop)
	case *parse.IfNode:
		return mayLoop(node.List) || mayLoop(node.ElseList)
	case *parse.WithNode:
		return mayLoop(node.List) || mayLoop(node.ElseList)
	default:
		return false
	}
}
