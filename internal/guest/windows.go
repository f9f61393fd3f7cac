package guest

import (
	"fmt"
	"slices"
	"strings"
)

// ignoredByWindows lists the settings that cloudbase-init finds in the metadata and does not apply.
func (m Machine) ignoredByWindows() (warnings []string) {
	if !m.Windows {
		return nil
	}
	for i, nic := range m.NICs {
		static := len(nic.Static) > 0
		var perFamily [2]int
		for _, address := range nic.Static {
			perFamily[familyOf(address.Addr())]++
		}
		var ignored []string
		for what, isSet := range map[string]bool{
			"DHCP overrides":                       nic.overrides != [2]dhcpOverrides{},
			"more than one address of a family":    max(perFamily[ipv4], perFamily[ipv6]) > 1,
			"searchDomains":                        len(nic.SearchDomains) > 0,
			"nameservers without a static address": !static && len(nic.Nameservers) > 0,
			"a gateway without a static address":   !static && slices.ContainsFunc(nic.Routes, func(r Route) bool { return r.To.Bits() == 0 }),
			"routes other than the default":        slices.ContainsFunc(nic.Routes, func(r Route) bool { return r.To.Bits() > 0 }),
		} {
			if isSet {
				ignored = append(ignored, what)
			}
		}
		if slices.Sort(ignored); len(ignored) > 0 {
			warnings = append(warnings, fmt.Sprintf("network.devices[%d]: a Windows guest does not apply %s", i, strings.Join(ignored, ", ")))
		}
	}
	return warnings
}
