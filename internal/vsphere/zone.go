package vsphere

import (
	"context"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Misconfiguration is a setting of a zone that vCenter does not bear out.
type Misconfiguration struct {
	// Reason is one of the API's.
	Reason string
	Err    error
}

// ZoneReport has the first thing that is wrong with a zone's failure domain, and with its own settings. Each is nil if nothing is.
type ZoneReport struct{ Domain, Placement *Misconfiguration }

// CheckZone compares a zone with vCenter. An error means that it could not be checked, and says nothing of the zone.
func (l *Lease) CheckZone(ctx context.Context, zone infrav1.VSphereDeploymentZoneSpec, domain infrav1.VSphereFailureDomainSpec) (r ZoneReport, _ error) {
	c, err := l.connection()
	if err != nil {
		return r, err
	}
	z := &zoneCheck{connection: c, zone: zone, domain: domain}
	r.Domain, err = z.first(ctx, []zoneStep{
		{infrav1.ValidationFailedReason, z.findDatacenter},
		{infrav1.ComputeClusterNotFoundReason, z.findComputeCluster},
	})
	if r.Domain != nil || err != nil {
		return ZoneReport{Domain: r.Domain, Placement: r.Domain}, err // The pool and the folder lie within these.
	}
	if r.Placement, err = z.first(ctx, []zoneStep{
		{infrav1.ResourcePoolNotFoundReason, z.findPool},
		{infrav1.FolderNotFoundReason, z.findFolder},
		{infrav1.TemplateNotFoundReason, z.findZoneTemplate},
	}); err != nil {
		return r, err
	}
	r.Domain, err = z.first(ctx, []zoneStep{
		{infrav1.HostsMisconfiguredReason, z.findHosts},
		{infrav1.DatastoreNotFoundReason, z.findDatastore},
		{infrav1.NetworkNotFoundReason, z.findNetworks},
		{infrav1.RegionMisconfiguredReason, func(ctx context.Context) error { return z.checkTag(ctx, "region", domain.Region) }},
		{infrav1.ZoneMisconfiguredReason, func(ctx context.Context) error { return z.checkTag(ctx, "zone", domain.Zone) }},
	})
	return r, err
}

// zoneCheck holds what the steps so far have found.
type zoneCheck struct {
	*connection

	zone   infrav1.VSphereDeploymentZoneSpec
	domain infrav1.VSphereFailureDomainSpec

	dc            datacenter
	compute, pool entity
	hosts         []moRef
}

type zoneStep struct {
	reason string
	check  func(context.Context) error
}

func (z *zoneCheck) first(ctx context.Context, steps []zoneStep) (*Misconfiguration, error) {
	for _, step := range steps {
		if err := z.doubtInventory(step.check(ctx)); isMisconfiguration(err) {
			return &Misconfiguration{Reason: step.reason, Err: err}, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (z *zoneCheck) findDatacenter(ctx context.Context) (err error) {
	z.dc, err = z.datacenter(ctx, z.domain.Topology.Datacenter)
	return err
}

func (z *zoneCheck) findComputeCluster(context.Context) (err error) {
	if name := z.domain.Topology.ComputeCluster; !blank(name) {
		z.compute, err = z.dc.computeResource(name)
	}
	return err
}

func (z *zoneCheck) findPool(context.Context) (err error) {
	if name, within := z.zone.PlacementConstraint.ResourcePool, z.domain.Topology.ComputeCluster; !blank(name + within) {
		z.pool, err = z.dc.resourcePool(name, within)
	}
	return err
}

func (z *zoneCheck) findFolder(context.Context) error {
	_, _, err := z.dc.folderToBe(z.zone.PlacementConstraint.Folder, ptr.Deref(z.zone.PlacementConstraint.CreateFolder, false))
	return err
}

func (z *zoneCheck) findZoneTemplate(ctx context.Context) (err error) {
	if !blank(z.zone.Template) {
		_, err = z.template(ctx, z.dc, z.zone.Template, "")
	}
	return err
}

func (z *zoneCheck) findHosts(ctx context.Context) error {
	if z.domain.Topology.Hosts == (infrav1.FailureDomainHosts{}) {
		return nil
	}
	group, err := z.tiedHostGroup(ctx, z.compute.ref, z.domain.Topology.Hosts)
	if err != nil {
		return err
	}
	if z.hosts = group.members; len(z.hosts) == 0 {
		return unfit("host group %s has no hosts", group.name)
	}
	return nil
}

func (z *zoneCheck) findDatastore(context.Context) (err error) {
	if name := z.domain.Topology.Datastore; !blank(name) {
		_, err = z.dc.datastore(name)
	}
	return err
}

func (z *zoneCheck) findNetworks(ctx context.Context) error {
	names := slices.Clone(z.domain.Topology.Networks)
	for _, configuration := range z.domain.Topology.NetworkConfigurations {
		names = append(names, configuration.NetworkName)
	}
	for _, name := range names {
		_, err := z.findNetwork(ctx, z.dc, networkKey{field: "network", name: name, pool: z.pool.ref})
		// Without a pool, only each machine's own can settle a name that several port groups share.
		if matchesNothing(err) || err != nil && z.pool != (entity{}) {
			return err
		}
	}
	return nil
}

// checkTag fails unless the tag is where the cloud provider and CSI will look for it.
func (z *zoneCheck) checkTag(ctx context.Context, field string, tag infrav1.FailureDomain) error {
	id, err := z.tagIn(ctx, field, tag.TagCategory, tag.Name)
	if err != nil {
		return err
	}
	lacking, err := z.untagged(ctx, id, map[infrav1.FailureDomainType][]moRef{
		infrav1.DatacenterFailureDomain: {z.dc.ref}, infrav1.ComputeClusterFailureDomain: {z.compute.ref}, infrav1.HostGroupFailureDomain: z.hosts,
	}[tag.Type])
	if err != nil || len(lacking) == 0 {
		return err
	}
	paths := make([]string, len(lacking))
	for i, ref := range lacking {
		paths[i] = z.dc.inv.path(ref)
	}
	return unfit("the %s's tag %s/%s is not attached to %s", field, tag.TagCategory, tag.Name, strings.Join(paths, ", "))
}
