package cni

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
)

func TestRangeFor(t *testing.T) {
	for text, want := range map[string]IPRange{
		"192.0.2.0/30":    {CIDR: "192.0.2.0/30"},
		"192.0.2.2/31":    {Start: "192.0.2.2", End: "192.0.2.3"},
		"192.0.2.7/32":    {Start: "192.0.2.7", End: "192.0.2.7"},
		"2001:db8::/64":   {CIDR: "2001:db8::/64"},
		"2001:db8::7/128": {Start: "2001:db8::7", End: "2001:db8::7"},
	} {
		g, prefix := NewWithT(t), netip.MustParsePrefix(text)
		g.Expect(RangeFor(prefix)).To(Equal(want))
		back, _ := want.Prefix()
		g.Expect(back).To(Equal(prefix))
	}
}
