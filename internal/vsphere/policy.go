package vsphere

import (
	"context"

	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
)

func (c *connection) withPolicies(ctx context.Context, action string, call func(context.Context, *pbm.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := pbm.NewClient(ctx, c.vim)
	if err == nil {
		limit(client.Client)
		err = call(ctx, client)
	}
	// This service can call a good session not authenticated, and that must not end it for every VM.
	return explain(action, err)
}

// policyID returns "" for a blank name.
func (c *connection) policyID(ctx context.Context, field, name string) (string, error) {
	if blank(name) {
		return "", nil
	}
	policies, err := c.policies.get(ctx, struct{}{}, c.readPolicies)
	if err != nil {
		return "", err
	}
	found, err := pick(field, name, "/", policies)
	return found.ref.Value, err
}

func (c *connection) readPolicies(ctx context.Context) (policies []entity, err error) {
	err = c.withPolicies(ctx, "listing storage policies", func(ctx context.Context, client *pbm.Client) error {
		storage := pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)}
		ids, err := client.QueryProfile(ctx, storage, string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
		if err != nil || len(ids) == 0 {
			return err
		}
		profiles, err := client.RetrieveContent(ctx, ids)
		for _, profile := range profiles {
			policies = append(policies, namedEntity(profile.GetPbmProfile().ProfileId.UniqueId, profile.GetPbmProfile().Name))
		}
		return err
	})
	return policies, err
}

type complianceKey struct {
	policyID string
	compute  moRef
}

// compliantDatastores lists those of a compute resource's datastores that suit a policy.
func (c *connection) compliantDatastores(ctx context.Context, inv *inventory, key complianceKey) ([]moRef, error) {
	return c.compliance.get(ctx, key, func(ctx context.Context) (compliant []moRef, err error) {
		var hubs []pbmtypes.PbmPlacementHub
		for _, ref := range inv.node(key.compute).datastores {
			hubs = append(hubs, pbmtypes.PbmPlacementHub{HubType: ref.Type, HubId: ref.Value})
		}
		err = c.withPolicies(ctx, "checking datastores against storagePolicyName", func(ctx context.Context, client *pbm.Client) error {
			result, err := client.CheckRequirements(ctx, hubs, nil, []pbmtypes.BasePbmPlacementRequirement{
				&pbmtypes.PbmPlacementCapabilityProfileRequirement{ProfileId: pbmtypes.PbmProfileId{UniqueId: key.policyID}},
			})
			for _, hub := range result.CompatibleDatastores() {
				compliant = append(compliant, moRef{Type: hub.HubType, Value: hub.HubId})
			}
			return err
		})
		return compliant, err
	})
}
