package cni

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// RangeFor gives Antrea a CIDR, of which it keeps back the first address and IPv4's last, unless that would leave none.
func RangeFor(prefix netip.Prefix) IPRange {
	if prefix.Addr().BitLen()-prefix.Bits() > 1 {
		return IPRange{CIDR: prefix.String()}
	}
	return IPRange{Start: prefix.Addr().String(), End: netipx.PrefixLastIP(prefix).String()}
}

// Prefix undoes RangeFor.
func (r IPRange) Prefix() (netip.Prefix, bool) { return r.addresses().Prefix() }

// Overlaps reports whether the pool has any address of prefix.
func (p *ExternalIPPool) Overlaps(prefix netip.Prefix) bool {
	return slices.ContainsFunc(p.Spec.IPRanges, func(r IPRange) bool { return r.addresses().Overlaps(netipx.RangeOfPrefix(prefix)) })
}

// addresses is empty for a range that Antrea would have refused.
func (r IPRange) addresses() netipx.IPRange {
	if prefix, err := netip.ParsePrefix(r.CIDR); err == nil {
		return netipx.RangeOfPrefix(prefix)
	}
	addresses, _ := netipx.ParseIPRange(r.Start + "-" + r.End)
	return addresses
}

// Uses reports whether the Egress names the pool.
func (e Egress) Uses(pool string) bool {
	return e.Spec.ExternalIPPool == pool || slices.Contains(e.Spec.ExternalIPPools, pool)
}
