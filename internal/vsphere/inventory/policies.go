package inventory

import (
	"context"

	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// policyID returns "" for a blank name.
func (r *StorageResolver) policyID(ctx context.Context, field, name string) (string, error) {
	if blank(name) {
		return "", nil
	}
	policies, err := r.policies.get(ctx, struct{}{}, r.readPolicies)
	if err != nil {
		return "", err
	}
	found, err := pick(field, name, "/", policies)
	return found.Ref.Value, err
}

func (r *StorageResolver) readPolicies(ctx context.Context) (policies []Entity, err error) {
	err = r.vc.WithPolicies(ctx, "listing storage policies", func(ctx context.Context, api *pbm.Client) error {
		storage := pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)}
		ids, err := api.QueryProfile(ctx, storage, string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
		if err != nil || len(ids) == 0 {
			return err
		}
		profiles, err := api.RetrieveContent(ctx, ids)
		for _, profile := range profiles {
			policies = append(policies, namedEntity(profile.GetPbmProfile().ProfileId.UniqueId, profile.GetPbmProfile().Name))
		}
		return err
	})
	return policies, err
}

type complianceKey struct {
	policyID string
	compute  client.Ref
}

// compliantDatastores lists those of a compute resource's datastores that suit a policy.
func (r *StorageResolver) compliantDatastores(ctx context.Context, tree *Tree, key complianceKey) ([]client.Ref, error) {
	return r.compliance.get(ctx, key, func(ctx context.Context) (compliant []client.Ref, err error) {
		var hubs []pbmtypes.PbmPlacementHub
		for _, ref := range tree.Node(key.compute).datastores {
			hubs = append(hubs, pbmtypes.PbmPlacementHub{HubType: ref.Type, HubId: ref.Value})
		}
		err = r.vc.WithPolicies(ctx, "checking datastores against storagePolicyName", func(ctx context.Context, api *pbm.Client) error {
			result, err := api.CheckRequirements(ctx, hubs, nil, []pbmtypes.BasePbmPlacementRequirement{
				&pbmtypes.PbmPlacementCapabilityProfileRequirement{ProfileId: pbmtypes.PbmProfileId{UniqueId: key.policyID}},
			})
			for _, hub := range result.CompatibleDatastores() {
				compliant = append(compliant, client.Ref{Type: hub.HubType, Value: hub.HubId})
			}
			return err
		})
		return compliant, err
	})
}

// checkEncryption fails if the VM would not be encrypted as asked. It is the storage policy that encrypts a disk, with or without a key.
func (r *StorageResolver) checkEncryption(ctx context.Context, spec infrav1.VirtualMachineCloneSpec, p Placement) error {
	const advice = "cryptoKeyID needs a cryptoProfile or a storagePolicyName that encrypts"
	id := p.PolicyID
	switch {
	case blank(spec.CryptoProfile) && blank(spec.CryptoKeyID), p.Template == nil && spec.ImageRef.Name == "":
		return nil
	case id == "" && blank(spec.CryptoProfile+spec.StoragePolicyName) && (p.Template == nil || p.Template.Current.Key.KeyId == ""):
		return Misconfigured("%s, or a template that is encrypted", advice)
	case id == "":
		return nil
	}
	encrypts, err := r.encrypts(ctx, id)
	switch {
	case encrypts || err != nil:
		return err
	case blank(spec.CryptoProfile):
		return Misconfigured("%s, and %q does not", advice, spec.StoragePolicyName)
	default:
		return Misconfigured("cryptoProfile %q is a storage policy that does not encrypt", spec.CryptoProfile)
	}
}

func (r *StorageResolver) encrypts(ctx context.Context, id string) (bool, error) {
	return r.encrypting.get(ctx, id, func(ctx context.Context) (encrypts bool, err error) {
		err = r.vc.WithPolicies(ctx, "asking whether the storage policy encrypts", func(ctx context.Context, api *pbm.Client) (err error) {
			encrypts, err = api.SupportsEncryption(ctx, id)
			return err
		})
		return encrypts, err
	})
}
