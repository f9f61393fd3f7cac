package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// row is one field. Its cells are Markdown.
type row struct{ path, kind, required, fallback, limits, description string }

// reference is a kind's table.
func reference(kind string, kinds map[string]schema) string {
	var out strings.Builder
	rows := rowsOf(kind, kinds[kind])
	if kind == "VSphereVM" {
		var note string
		rows, note = beyond(rows, "VSphereMachine", kinds)
		out.WriteString(note + "\n\n")
	}
	out.WriteString("| Field | Type | Required | Default | Limits | Description |\n|---|---|---|---|---|---|\n")
	for _, r := range rows {
		cells := []string{code(r.path), r.kind, r.required, r.fallback, r.limits, r.description}
		for _, cell := range cells {
			out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		out.WriteString("|\n")
	}
	return out.String()
}

// beyond leaves out the spec fields that another kind has in the same form, and says so.
func beyond(rows []row, other string, kinds map[string]schema) (differing []row, note string) {
	shared := rowsOf(other, kinds[other])
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(kinds[other].Properties["spec"].Properties)) {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.path == "spec."+name }) {
			lacking = append(lacking, code(name))
		}
	}
	note = "`spec` also has the fields of a " + link(other)
	if len(lacking) > 0 {
		note += ", except " + strings.Join(lacking, ", ")
	}
	return slices.DeleteFunc(rows, func(r row) bool { return strings.HasPrefix(r.path, "spec.") && slices.Contains(shared, r) }), note + "."
}

func link(kind string) string { return fmt.Sprintf("[%s](%s#fields)", kind, pageOf(kind)) }

func code(text string) string { return "`" + text + "`" }

// walker lists one kind's fields.
type walker struct {
	kind string
	rows []row
	// listed are the objects whose fields have rows.
	listed []object
}

type object struct {
	path   string
	fields map[string]schema
}

func rowsOf(kind string, root schema) []row {
	w := &walker{kind: kind}
	w.walk("spec", root.Properties["spec"])
	w.walk("status", root.Properties["status"])
	return w.rows
}

func (w *walker) walk(parent string, object schema) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		path, field := parent+"."+name, object.Properties[name]
		r := row{path: path, kind: typeOf(field), limits: prose(strings.Join(limitsOf(field), "; ")), description: prose(field.Description)}
		if slices.Contains(object.Required, name) {
			r.required = "yes"
		}
		if field.Default != nil {
			r.fallback = code(string(field.Default.Raw))
		}
		if field.Items != nil {
			path, field = path+"[]", *field.Items.Schema
		}
		if summary := w.summarize(path, field); summary != "" {
			r.kind = strings.Replace(r.kind, "object", summary, 1)
			w.rows = append(w.rows, r)
			continue
		}
		w.rows = append(w.rows, r)
		w.walk(path, field)
	}
}

// minShared is the fewest fields that are worth a reference in the place of their rows.
const minShared = 4

// summarize names the type of an object whose fields are described elsewhere, and notes any other as listed.
func (w *walker) summarize(path string, field schema) string {
	_, isSelector := field.Properties["matchExpressions"]
	switch {
	case path == "spec.template.spec":
		return "the `spec` of a " + link(strings.TrimSuffix(w.kind, "Template"))
	case strings.HasSuffix(path, ".conditions[]"):
		return "condition"
	case isSelector:
		return "label selector"
	case len(field.Properties) < minShared:
		return ""
	}
	for _, earlier := range w.listed {
		if reflect.DeepEqual(earlier.fields, field.Properties) {
			return "object like " + code(earlier.path)
		}
	}
	w.listed = append(w.listed, object{path, field.Properties})
	return ""
}

func typeOf(field schema) string {
	switch {
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema)
	case field.AdditionalProperties != nil:
		return "map of " + typeOf(*field.AdditionalProperties.Schema)
	case field.XIntOrString:
		return "quantity"
	case field.Format == "date-time":
		return "time"
	}
	return field.Type
}

func limitsOf(field schema) (limits []string) {
	limits = slices.Concat(
		bounds(field.MinLength, field.MaxLength, " characters"), bounds(field.MinItems, field.MaxItems, " items"),
		bounds(field.MinProperties, field.MaxProperties, " keys"), bounds(field.Minimum, field.Maximum, ""))
	var values []string
	for _, value := range field.Enum {
		values = append(values, code(string(value.Raw)))
	}
	if len(values) > 0 {
		limits = append(limits, "one of "+strings.Join(values, ", "))
	}
	if field.Pattern != "" && !field.XIntOrString {
		limits = append(limits, "matches "+code(field.Pattern))
	}
	for _, rule := range field.XValidations {
		limits = append(limits, strings.TrimSpace(strings.TrimPrefix(rule.FieldPath, ".")+" "+cmp.Or(rule.Message, code(rule.Rule))))
	}
	if field.Items != nil {
		if each := limitsOf(*field.Items.Schema); len(each) > 0 {
			limits = append(limits, "each: "+strings.Join(each, "; "))
		}
	}
	return limits
}

func bounds[T int64 | float64](least, most *T, unit string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%d to %d%s", int64(*least), int64(*most), unit)}
	case least != nil && *least == 1 && unit != "":
		return []string{"not empty"}
	case least != nil:
		return []string{fmt.Sprintf("at least %d%s", int64(*least), unit)}
	case most != nil:
		return []string{fmt.Sprintf("at most %d%s", int64(*most), unit)}
	}
	return nil
}

var markup = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`)

// prose puts text on one line, and keeps Markdown from reading markup into it outside of code spans.
func prose(text string) string {
	parts := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
