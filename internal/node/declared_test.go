package node

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

type parseCase struct {
	text     string
	want     Values
	repeated []string
	refusal  string
}

func testParser(t *testing.T, parse func(string) (Values, []string, error), cases map[string]parseCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			values, repeated, err := parse(tc.text)
			if tc.refusal != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.refusal)))
				g.Expect(len(err.Error())).To(BeNumerically("<", 1000))
			} else {
				g.Expect(err).NotTo(HaveOccurred())
			}
			g.Expect(values).To(Equal(tc.want))
			g.Expect(repeated).To(Equal(tc.repeated))
		})
	}
}

func TestParseLabels(t *testing.T) {
	testParser(t, ParseLabels, map[string]parseCase{
		"none":          {text: " \n", want: Values{}},
		"commas":        {text: "a=b,example.com/c=", want: Values{"a": "b", "example.com/c": ""}},
		"as typed":      {text: " a = b ,\r\n\tC=D,\r\n", want: Values{"a": "b", "C": "D"}},
		"repeated":      {text: "a=b,a=b,a=b", want: Values{"a": "b"}, repeated: []string{"a"}},
		"two values":    {text: "a=b,a=c", refusal: `a has two values, "b" and "c"`},
		"YAML":          {text: "a: b", refusal: `"a: b": write key=value`},
		"bad key":       {text: "a=b,c d=e", refusal: `"c d=e": the key is not valid`},
		"spaces only":   {text: "a=b c=d", refusal: `"a=b c=d": the value is not valid`},
		"too many":      {text: strings.Repeat("a=b,", maxDeclared+1), refusal: "more than 256 entries"},
		"a pasted file": {text: strings.Repeat("x", 200_000), refusal: "write key=value"},
	})
}

func TestParseTaints(t *testing.T) {
	testParser(t, ParseTaints, map[string]parseCase{
		"each form":       {text: "a=b:NoSchedule,c:NoExecute,d=:PreferNoSchedule", want: Values{"a:NoSchedule": "b", "c:NoExecute": "", "d:PreferNoSchedule": ""}},
		"as typed":        {text: " a = b : noschedule\r\n", want: Values{"a:NoSchedule": "b"}},
		"two effects":     {text: "a=b:NoSchedule,a=c:NoExecute", want: Values{"a:NoSchedule": "b", "a:NoExecute": "c"}},
		"repeated":        {text: "a=b:NoSchedule,a=b:NOSCHEDULE", want: Values{"a:NoSchedule": "b"}, repeated: []string{"a:NoSchedule"}},
		"two values":      {text: "a=b:NoSchedule,a:NoSchedule", refusal: "a:NoSchedule has two values"},
		"no effect":       {text: "a=b", refusal: `"a=b": write key=value:Effect`},
		"kubectl's minus": {text: "a=b:NoSchedule-", refusal: "where Effect is"},
		"no key":          {text: "=b:NoSchedule", refusal: "the key is not valid"},
		"a cordon":        {text: "node.kubernetes.io/unschedulable:NoSchedule", refusal: "adds and removes"},
		"autoscaler":      {text: "ToBeDeletedByClusterAutoscaler=1:NoSchedule", refusal: "adds and removes"},
		"Cluster API's":   {text: "node.cluster.x-k8s.io/outdated-revision:PreferNoSchedule", refusal: "adds and removes"},
		"out of service":  {text: "node.kubernetes.io/out-of-service:NoExecute", want: Values{"node.kubernetes.io/out-of-service:NoExecute": ""}},
	})
}
