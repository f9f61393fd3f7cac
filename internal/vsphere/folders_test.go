package vsphere

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestPathBelow(t *testing.T) {
	const root, refused = "/eu/DC 1/vm", ""
	for name, want := range map[string]string{
		"nodes": "nodes", " a/b/\r\n": "a/b", "./a//b": "a/b", "vm/a": "a", "DC 1/vm/a": "a", "/EU/dc 1/vm/A": "A", "vmware/a": "vmware/a", "Prüfung [1]": "Prüfung [1]",
		"/eu/DC 2/vm/a": refused, "../host/a": refused, "*/a": refused, "/": refused,
	} {
		below, ok := pathBelow(root, name)
		if !ok {
			below = refused
		}
		NewWithT(t).Expect(below).To(Equal(want), name)
	}
}
