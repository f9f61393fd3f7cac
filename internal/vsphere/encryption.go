package vsphere

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// cryptoKey pairs a key's ID with vCenter's default key provider. It returns nil for a blank ID.
func (c *connection) cryptoKey(ctx context.Context, id string) (*types.CryptoKeyId, error) {
	if blank(id) {
		return nil, nil
	}
	res, err := methods.GetDefaultKmsCluster(ctx, c.vim, &types.GetDefaultKmsCluster{This: *c.vim.ServiceContent.CryptoManager})
	if err != nil {
		return nil, c.failed("finding the default key provider for cryptoKeyID", err)
	}
	if res.Returnval == nil {
		return nil, unfit("cryptoKeyID is set, but vCenter has no default key provider")
	}
	return &types.CryptoKeyId{KeyId: strings.TrimSpace(id), ProviderId: res.Returnval}, nil
}

// checkEncryption fails if the VM would not be encrypted as asked. It is the storage policy that encrypts a disk, with or without a key.
func (c *connection) checkEncryption(ctx context.Context, spec infrav1.VirtualMachineCloneSpec, p placement) error {
	const advice = "cryptoKeyID needs a cryptoProfile or a storagePolicyName that encrypts"
	id := p.storage.policyID
	switch {
	case blank(spec.CryptoProfile) && blank(spec.CryptoKeyID), p.template == nil:
		return nil
	case id == "" && blank(spec.CryptoProfile+spec.StoragePolicyName) && p.template.hardware.key.KeyId == "":
		return unfit("%s, or a template that is encrypted", advice)
	case id == "":
		return nil
	}
	encrypts, err := c.encrypting.get(ctx, id, func(ctx context.Context) (encrypts bool, err error) {
		err = c.withPolicies(ctx, "asking whether the storage policy encrypts", func(ctx context.Context, client *pbm.Client) (err error) {
			encrypts, err = client.SupportsEncryption(ctx, id)
			return err
		})
		return encrypts, err
	})
	switch {
	case encrypts || err != nil:
		return err
	case blank(spec.CryptoProfile):
		return unfit("%s, and %q does not", advice, spec.StoragePolicyName)
	default:
		return unfit("cryptoProfile %q is a storage policy that does not encrypt", spec.CryptoProfile)
	}
}

// changesEncryption reports whether a clone's disks must be written anew, which rules a linked clone out.
func changesEncryption(spec infrav1.VirtualMachineCloneSpec, source hardware) bool {
	return slices.ContainsFunc(disksOf(source.devices), func(disk *types.VirtualDisk) bool {
		return !blank(spec.CryptoProfile) && keyOf(disk) == "" || !blank(spec.CryptoKeyID) && strings.TrimSpace(spec.CryptoKeyID) != keyOf(disk)
	})
}

// cryptoSpec takes a VM's files or a disk from its present key, "" if it has none, to the wanted one. It is nil if nothing changes.
func cryptoSpec(wanted *types.CryptoKeyId, present string) types.BaseCryptoSpec {
	switch {
	case wanted == nil || wanted.KeyId == present:
		return nil
	case present == "":
		return &types.CryptoSpecEncrypt{CryptoKeyId: *wanted}
	default:
		return &types.CryptoSpecShallowRecrypt{NewKeyId: *wanted}
	}
}

func keyOf(disk *types.VirtualDisk) string {
	var key *types.CryptoKeyId
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		key = backing.KeyId
	case *types.VirtualDiskSeSparseBackingInfo:
		key = backing.KeyId
	case *types.VirtualDiskSparseVer2BackingInfo:
		key = backing.KeyId
	}
	return ptr.Deref(key, types.CryptoKeyId{}).KeyId
}
