package node

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/validate/content"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestDeclaredRanges(t *testing.T) {
	const ours, appuio = infrav1.EgressCIDRsAnnotation, infrav1.APPUiOEgressCIDRsAnnotation
	for name, tc := range map[string]struct {
		annotations   Values
		want, refusal string
	}{
		"absent":         {},
		"as typed":       {annotations: Values{ours: " 2001:DB8:0::/64 ,10.0.1.0/24\r\n9.0.0.0/8,10.0.1.0/24,\n"}, want: "9.0.0.0/8 10.0.1.0/24 2001:db8::/64"},
		"none":           {annotations: Values{ours: " None\n"}},
		"the other name": {annotations: Values{appuio: "10.0.1.0/24"}, want: "10.0.1.0/24"},
		"both, alike":    {annotations: Values{ours: "10.0.1.0/24,10.0.2.0/24", appuio: "10.0.2.0/24, 10.0.1.0/24"}, want: "10.0.1.0/24 10.0.2.0/24"},
		"both, unlike":   {annotations: Values{ours: "none", appuio: "10.0.1.0/24"}, refusal: "differ"},
		"empty":          {annotations: Values{ours: ""}, refusal: "write none to clear"},
		"none and some":  {annotations: Values{ours: "none,10.0.1.0/24"}, refusal: `"none": it is not a CIDR`},
		"an address":     {annotations: Values{appuio: "10.0.1.1"}, refusal: `appuio.ch/egress-cidrs: "10.0.1.1": it is not a CIDR`},
		"host bits":      {annotations: Values{ours: "10.0.1.5/24"}, refusal: "write 10.0.1.0/24, or /32 for one address"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ranges, declared, err := DeclaredRanges(tc.annotations)
			g.Expect(declared).To(Equal(tc.annotations != nil))
			if tc.refusal != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.refusal)))
			} else {
				g.Expect(strings.Join(ranges.Strings(), " "), err).To(Equal(tc.want))
			}
		})
	}
}

func TestEachRangeHasAValidLabelOfItsOwn(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It is seeded.
	seen := map[string]netip.Prefix{}
	for range 2000 {
		bytes := make([]byte, []int{4, 16}[random.IntN(2)])
		for range 3 {
			bytes[random.IntN(len(bytes))] = []byte{1, 10, 255}[random.IntN(3)]
		}
		addr, _ := netip.AddrFromSlice(bytes)
		prefix := netip.PrefixFrom(addr, random.IntN(addr.BitLen()+1)).Masked()
		label := RangeLabel(prefix)
		g.Expect(content.IsLabelKey(label)).To(BeEmpty())
		g.Expect(seen[label]).To(BeElementOf(prefix, netip.Prefix{}))
		seen[label] = prefix
	}
}
