package ipam

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Leases outlive a release, and a new spelling would let one address be leased twice.
func TestLeaseNamesAreFixed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(LeaseName(addr("10.0.0.5"))).To(Equal("vsphere-10-0-0-5"))
	g.Expect(LeaseName(addr("FD00::"))).To(Equal("vsphere-fd00-0000-0000-0000-0000-0000-0000-0000"))
}

// A name that can be reversed is also unique.
func TestLeaseNamesAreValidAndReversible(t *testing.T) {
	g, r := NewWithT(t), seeded()
	for i := range 1000 {
		raw := make([]byte, []int{4, 16}[i%2])
		for j := range raw {
			raw[j] = []byte{0, 0, 0, 1, 10, 171, 255}[r.IntN(7)]
		}
		a, _ := netip.AddrFromSlice(raw)
		g.Expect(validation.IsDNS1123Label(LeaseName(a))).To(BeEmpty())
		g.Expect(LeaseAddr(LeaseName(a))).To(Equal(a))
	}
}

func TestLeaseAddrRefusesOtherNames(t *testing.T) {
	for _, name := range []string{"", "vsphere-", "worker-0-0-1", "vsphere-10-0-0", "vsphere-10-0-0-256"} {
		NewWithT(t).Expect(LeaseAddr(name)).Error().To(HaveOccurred(), name)
	}
}

func TestLeasedCountsOnlyThePoolsOwn(t *testing.T) {
	lease := func(address, group, kind, name string) ipamv1.IPAddress {
		return ipamv1.IPAddress{Spec: ipamv1.IPAddressSpec{Address: address, PoolRef: ipamv1.IPPoolReference{APIGroup: group, Kind: kind, Name: name}}}
	}
	group, kind := infrav1.GroupVersion.Group, infrav1.VSphereIPPoolKind
	NewWithT(t).Expect(Leased("nodes", []ipamv1.IPAddress{
		lease("10.0.0.1", group, kind, "nodes"),
		lease("10.0.0.2", group, kind, "other"),
		lease("10.0.0.3", group, "OtherPool", "nodes"),
		lease("10.0.0.4", "example.com", kind, "nodes"),
		lease("garbled", group, kind, "nodes"),
	})).To(Equal(addrs("10.0.0.1")))
}
