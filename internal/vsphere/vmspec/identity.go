package vmspec

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// identityPrefixes start the extraConfig keys from which a guest takes its name, addresses or bootstrap data, in lower case.
var identityPrefixes = []string{
	// cloud-init and cloudbase-init, and the addresses that cloud-init reports
	"guestinfo.metadata", "guestinfo.userdata", "guestinfo.vendordata", "guestinfo.local-ipv", "guestinfo.ovfenv",
	// Ignition, Afterburn and Flatcar
	"guestinfo.ignition.", "guestinfo.afterburn.", "guestinfo.coreos.", "guestinfo.hostname", "guestinfo.interface.", "guestinfo.dns.",
	// Talos, which prefers its own key to the user data, and openSUSE's Combustion
	"guestinfo.talos.", "guestinfo.combustion.",
	// The markers of an imported template and of a replica
	record.ImageKey, record.ReplicaKey,
}

// clearIdentity removes the keys that would make a clone its source's twin, but for those that the spec sets anew. vCenter copies
// extraConfig, and a guest reads it on any boot, so this is part of the clone. An empty value removes a key.
func clearIdentity(inherited []string, set []types.BaseOptionValue) []types.BaseOptionValue {
	// What Vesper writes is always removed, since the source was read up to a minute ago.
	keys := slices.Concat(inherited, guest.BootstrapKeys(), []string{guest.MetadataKey, guest.MetadataKey + guest.EncodingSuffix})
	cleared, seen := map[string]string{}, map[string]bool{}
	for _, option := range set {
		seen[strings.ToLower(option.GetOptionValue().Key)] = true
	}
	for _, key := range keys {
		lower := strings.ToLower(key) // vSphere ignores a key's case.
		if !seen[lower] && slices.ContainsFunc(identityPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) }) {
			cleared[key] = ""
		}
		seen[lower] = true
	}
	return ExtraConfig(cleared)
}
