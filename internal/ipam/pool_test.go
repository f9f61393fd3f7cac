package ipam

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var addr = netip.MustParseAddr

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) } //nolint:gosec // Runs must repeat.

func addrs(list string) (all []netip.Addr) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, addr(text))
	}
	return all
}

// poolSpec takes its lists separated by commas.
func poolSpec(addresses string, prefix int32, gateway, excluded string) infrav1.VSphereIPPoolSpec {
	comma := func(r rune) bool { return r == ',' }
	return infrav1.VSphereIPPoolSpec{
		Addresses: strings.FieldsFunc(addresses, comma), Prefix: prefix, Gateway: gateway, ExcludedAddresses: strings.FieldsFunc(excluded, comma),
	}
}

func mustParse(tb testing.TB, spec infrav1.VSphereIPPoolSpec) Pool {
	tb.Helper()
	pool, err := Parse(spec)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return pool
}

func TestParse(t *testing.T) {
	for name, tc := range map[string]struct {
		spec infrav1.VSphereIPPoolSpec
		want string
	}{
		"singles":         {poolSpec("10.0.0.9,10.0.0.5", 24, "", ""), "10.0.0.5 10.0.0.9"},
		"spaces":          {poolSpec(" 10.0.0.5 - 10.0.0.7 , 10.0.0.9/32 ", 24, " 10.0.0.6 ", ""), "10.0.0.5 10.0.0.7 10.0.0.9"},
		"whole subnet":    {poolSpec("10.0.0.0/29", 29, "10.0.0.1", "10.0.0.3-10.0.0.5"), "10.0.0.2 10.0.0.6"},
		"part of subnet":  {poolSpec("10.0.0.4/30", 24, "", "10.0.0.5"), "10.0.0.4 10.0.0.6 10.0.0.7"},
		"inner .255":      {poolSpec("10.0.0.255-10.0.1.0", 23, "", ""), "10.0.0.255 10.0.1.0"},
		"point to point":  {poolSpec("10.0.0.0/31", 31, "", ""), "10.0.0.0 10.0.0.1"},
		"host routes":     {poolSpec("10.0.0.1,192.0.2.1", 32, "169.254.0.1", ""), "10.0.0.1 192.0.2.1"},
		"mapped IPv4":     {poolSpec("::ffff:10.0.0.1", 24, "", ""), "10.0.0.1"},
		"last addresses":  {poolSpec("255.255.255.254/31", 31, "", ""), "255.255.255.254 255.255.255.255"},
		"IPv6":            {poolSpec("FD00::/126", 126, "fd00::1", ""), "fd00::2 fd00::3"},
		"IPv6 link-local": {poolSpec("fd00::1-fd00::4", 64, "fe80::1", "fd00::2/127"), "fd00::1 fd00::4"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(slices.Collect(mustParse(t, tc.spec).After(netip.Addr{}))).To(Equal(addrs(tc.want)))
		})
	}
}

func TestParseErrorsNameTheField(t *testing.T) {
	for _, tc := range []struct {
		spec        infrav1.VSphereIPPoolSpec
		field, says string
	}{
		{poolSpec("", 24, "", ""), "addresses", "at least one"},
		{poolSpec("10.0.0.1,ten", 24, "", ""), "addresses[1]", "must be an address"},
		{poolSpec("10.0.0.1-9", 24, "", ""), "addresses[0]", "first-last"},
		{poolSpec("10.0.0.010", 24, "", ""), "addresses[0]", "leading zero"},
		{poolSpec("10.0.0.9-10.0.0.1", 24, "", ""), "addresses[0]", "upwards"},
		{poolSpec("10.0.0.1-fd00::1", 24, "", ""), "addresses[0]", "one IP family"},
		{poolSpec("10.0.0.5/24", 24, "", ""), "addresses[0]", "10.0.0.0/24 for its whole subnet"},
		{poolSpec("fe80::1%eth0", 64, "", ""), "addresses[0]", "zone"},
		{poolSpec("10.0.0.1-10.0.1.1", 24, "", ""), "addresses[0]", "10.0.0.0/24"},
		{poolSpec("10.0.0.1,fd00::1", 32, "", ""), "addresses[1]", "one IP family"},
		{poolSpec("10.0.0.1", 64, "", ""), "prefix", "too long"},
		{poolSpec("10.0.0.1", 24, "10.0.1.1", ""), "gateway", "10.0.0.0/24"},
		{poolSpec("10.0.0.1", 24, "fe80::1", ""), "gateway", "10.0.0.0/24"},
		{poolSpec("10.0.0.1", 24, "router", ""), "gateway", "router"},
		{poolSpec("10.0.0.1", 24, "", "10.0.0.2,x"), "excludedAddresses[1]", "must be an address"},
		{poolSpec("10.0.0.1", 24, "", "::ffff:10.0.0.0/126"), "excludedAddresses[0]", "without ::ffff:"},
		{poolSpec("10.0.0.0/30", 30, "10.0.0.1", "10.0.0.2"), "addresses", "no address is left"},
	} {
		g := NewWithT(t)
		_, err := Parse(tc.spec)
		invalid, ok := errors.AsType[*field.Error](err)
		g.Expect(ok).To(BeTrue(), "%+v gave %v", tc.spec, err)
		g.Expect(invalid.Field).To(Equal("spec." + tc.field))
		g.Expect(err).To(MatchError(ContainSubstring(tc.says)))
	}
}

// randomPool returns a spec within a subnet of 256 addresses, and its usable ones as found one by one.
func randomPool(r *rand.Rand, subnet netip.Prefix) (spec infrav1.VSphereIPPoolSpec, usable []netip.Addr) {
	var in [256]bool
	span := func(value bool) string {
		from := r.IntN(256)
		to := min(255, from+r.IntN(60))
		text := fmt.Sprintf("%s-%s", nth(subnet, from), nth(subnet, to))
		if hostBits := r.IntN(16); hostBits < 8 {
			from &^= 1<<hostBits - 1
			to = from + 1<<hostBits - 1
			text = netip.PrefixFrom(nth(subnet, from), subnet.Addr().BitLen()-hostBits).String()
		}
		for i := from; i <= to; i++ {
			in[i] = value
		}
		return text
	}
	for range 1 + r.IntN(4) {
		spec.Addresses = append(spec.Addresses, span(true))
	}
	for range r.IntN(3) {
		spec.ExcludedAddresses = append(spec.ExcludedAddresses, span(false))
	}
	gateway := r.IntN(256)
	spec.Gateway, spec.Prefix = nth(subnet, gateway).String(), int32(subnet.Bits()) //nolint:gosec // At most 128.
	for i, listed := range in {
		if broadcast := i == 255 && subnet.Addr().Is4(); listed && i != 0 && i != gateway && !broadcast {
			usable = append(usable, nth(subnet, i))
		}
	}
	return spec, usable
}

func nth(subnet netip.Prefix, n int) netip.Addr {
	a := subnet.Addr()
	for range n {
		a = a.Next()
	}
	return a
}

func TestPoolAgreesWithCountingByHand(t *testing.T) {
	g, r := NewWithT(t), seeded()
	for i := range 500 {
		subnet := netip.MustParsePrefix([]string{"10.0.0.0/24", "fd00::/120"}[i%2])
		spec, usable := randomPool(r, subnet)
		pool, err := Parse(spec)
		if len(usable) == 0 {
			g.Expect(err).To(MatchError(ContainSubstring("no address is left")))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred())
		last := nth(subnet, r.IntN(256))
		turn := max(0, slices.IndexFunc(usable, last.Less))
		g.Expect(slices.Collect(pool.After(last))).To(Equal(slices.Concat(usable[turn:], usable[:turn])), "%+v after %s", spec, last)
		g.Expect(pool.Size()).To(BeEquivalentTo(len(usable)))
		g.Expect(pool.Contains(last)).To(Equal(slices.Contains(usable, last)))
		g.Expect(pool.Gateway.String()).To(Equal(spec.Gateway))
	}
}

func TestWithoutLeavesThePoolAsItWas(t *testing.T) {
	g, pool := NewWithT(t), mustParse(t, poolSpec("10.0.0.1-10.0.0.3", 24, "", ""))
	free := pool.Without(append(addrs("10.0.0.2 10.0.0.2 fd00::1"), netip.Addr{}))
	g.Expect(slices.Collect(free.After(addr("fd00::1")))).To(Equal(addrs("10.0.0.1 10.0.0.3")))
	g.Expect(slices.Collect(free.Without(addrs("10.0.0.1 10.0.0.3")).After(netip.Addr{}))).To(BeEmpty())
	g.Expect(pool.Size()).To(BeEquivalentTo(3))
}

func TestOverlapCountsOnlyUsableAddresses(t *testing.T) {
	g, pool := NewWithT(t), mustParse(t, poolSpec("10.0.0.1-10.0.0.20", 24, "10.0.0.1", ""))
	both, found := pool.Overlap(mustParse(t, poolSpec("10.0.0.15-10.0.0.30", 24, "", "")))
	g.Expect(found).To(BeTrue())
	g.Expect(both.String()).To(Equal("10.0.0.15-10.0.0.20"))
	_, found = pool.Overlap(mustParse(t, poolSpec("10.0.0.0/24", 24, "", "10.0.0.2-10.0.0.20")))
	g.Expect(found).To(BeFalse())
}

func firstAfter(pool Pool, last netip.Addr) netip.Addr {
	for next := range pool.After(last) {
		return next
	}
	return netip.Addr{}
}

func TestHugePool(t *testing.T) {
	g, pool := NewWithT(t), mustParse(t, poolSpec("fd00::/64", 64, "fd00::1", ""))
	g.Expect(pool.Size()).To(Equal(int64(math.MaxInt64)))
	g.Expect(firstAfter(pool, addr("fd00::ffff:ffff"))).To(Equal(addr("fd00::1:0:0")))
	g.Expect(firstAfter(pool, addr("fd00::ffff:ffff:ffff:ffff"))).To(Equal(addr("fd00::2")))
}

// BenchmarkAllocate shows that the cost follows the number of leases, not the size of the pool.
func BenchmarkAllocate(b *testing.B) {
	for cidr, prefix := range map[string]int32{"10.0.0.0/24": 24, "fd00::/64": 64} {
		b.Run(cidr, func(b *testing.B) {
			spec, leased := poolSpec(cidr, prefix, "", ""), make([]netip.Addr, 100)
			for i := range leased {
				leased[i] = nth(netip.MustParsePrefix(cidr), 2*i)
			}
			for b.Loop() {
				if pool, err := Parse(spec); err != nil || !firstAfter(pool.Without(leased), leased[99]).IsValid() {
					b.Fatal("no address:", err)
				}
			}
		})
	}
}
