package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// storage is where a VM's files may go.
type storage struct {
	// named is the datastore or datastore cluster that the spec names, or zero.
	named    entity
	policyID string
	// candidates are the datastores to choose among. With none, the VM goes to named, or stays on its template's.
	candidates []*datastore
}

// datastore is one that is up and not in maintenance.
type datastore struct {
	entity
	// hosts can write to it.
	hosts []moRef
	// freeBytes is less what has been placed on it since it was read.
	freeBytes int64
}

func (s storage) datastore() *moRef {
	if s.named.ref.Type != typeDatastore {
		return nil
	}
	return &s.named.ref
}

func (s storage) profile() []types.BaseVirtualMachineProfileSpec {
	if s.policyID == "" {
		return nil
	}
	return []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: s.policyID}}
}

// resolveStorage needs p's pool and hosts.
func (c *connection) resolveStorage(ctx context.Context, dc datacenter, spec infrav1.VirtualMachineCloneSpec, p placement) (s storage, _ []error) {
	var namedErr error
	if !blank(spec.Datastore) {
		s.named, namedErr = dc.datastore(spec.Datastore)
	}
	policyID, policyErr := c.policyID(ctx, "storagePolicyName", spec.StoragePolicyName)
	cryptoID, cryptoErr := c.policyID(ctx, "cryptoProfile", spec.CryptoProfile)
	s.policyID = cmp.Or(cryptoID, policyID)
	hasChoice := policyID != "" || s.named.ref.Type == typeStoragePod || p.hosts != nil && s.named != entity{}
	if !hasChoice || namedErr != nil || policyErr != nil || p.pool == (entity{}) {
		return s, []error{namedErr, policyErr, cryptoErr}
	}
	var err error
	if s.candidates, err = c.candidateDatastores(ctx, dc.inv, s.named, policyID, p); err == nil && len(s.candidates) == 0 {
		err = noDatastore(spec, p)
	}
	return s, []error{err, cryptoErr}
}

func (c *connection) candidateDatastores(ctx context.Context, inv *inventory, named entity, policyID string, p placement) ([]*datastore, error) {
	compute := inv.node(p.pool.ref).owner
	usable, err := c.datastores.get(ctx, compute, func(ctx context.Context) ([]*datastore, error) { return c.usableDatastores(ctx, inv, compute) })
	var compliant []moRef
	if err == nil && policyID != "" && len(usable) > 0 {
		compliant, err = c.compliantDatastores(ctx, inv, complianceKey{policyID, compute})
	}
	return filter(usable, func(d *datastore) bool {
		return (named == entity{} || d.ref == named.ref || inv.node(d.ref).parent == named.ref) &&
			(policyID == "" || slices.Contains(compliant, d.ref)) && (p.hosts == nil || len(p.hosts.reaching(d)) > 0)
	}), err
}

func noDatastore(spec infrav1.VirtualMachineCloneSpec, p placement) error {
	from := p.pool.path
	if p.hosts != nil {
		from = "host group " + p.hosts.name
	}
	needs := []string{"is up, out of maintenance and reachable from " + from}
	if !blank(spec.Datastore) {
		needs = append(needs, fmt.Sprintf("is, or is in, datastore %q", spec.Datastore))
	}
	if !blank(spec.StoragePolicyName) {
		needs = append(needs, fmt.Sprintf("complies with storagePolicyName %q", spec.StoragePolicyName))
	}
	return unfit("there is no datastore that %s", strings.Join(needs, ", and "))
}

// usableDatastores lists the datastores that are up and not in maintenance, and that a working host of a compute resource can write to.
func (c *connection) usableDatastores(ctx context.Context, inv *inventory, compute moRef) (usable []*datastore, _ error) {
	working, err := c.workingHosts(ctx, compute)
	if err != nil {
		return nil, err
	}
	contents, err := c.retrieve(ctx, through(compute, "datastore"), types.PropertySpec{Type: typeDatastore, PathSet: []string{"summary", "host"}})
	for _, content := range contents {
		summary := get[types.DatastoreSummary](content.PropSet, "summary")
		d := &datastore{entity: entity{ref: content.Obj, path: inv.path(content.Obj)}, freeBytes: summary.FreeSpace}
		for _, mount := range get[types.ArrayOfDatastoreHostMount](content.PropSet, "host").DatastoreHostMount {
			if writable(mount.MountInfo) && slices.Contains(working, mount.Key) {
				d.hosts = append(d.hosts, mount.Key)
			}
		}
		if summary.Accessible && cmp.Or(summary.MaintenanceMode, "normal") == "normal" && len(d.hosts) > 0 {
			usable = append(usable, d)
		}
	}
	return usable, c.failed("reading the datastores of "+inv.path(compute), err)
}

func writable(mount types.HostMountInfo) bool {
	return ptr.Deref(mount.Mounted, true) && ptr.Deref(mount.Accessible, true) && mount.AccessMode != string(types.HostMountModeReadOnly)
}

// chooseStorageAndHost completes a plan's location.
func (c *connection) chooseStorageAndHost(ctx context.Context, plan *Plan, p placement, name string) (err error) {
	var recommended []*datastore
	if p.storage.named.ref.Type == typeStoragePod && plan.LibraryItem == "" {
		if recommended, err = c.askStorageDRS(ctx, plan, p.storage, name); err != nil {
			return err
		}
	}
	c.placing.Lock()
	defer c.placing.Unlock()
	var chosen *datastore
	if len(p.storage.candidates) > 0 {
		// Storage DRS knows nothing of the host group or the data disks, so none of its choices may suit.
		chosen = slices.MaxFunc(p.storage.candidates, func(a, b *datastore) int { return cmp.Compare(a.freeBytes, b.freeBytes) })
		if at := slices.IndexFunc(recommended, func(d *datastore) bool { return d.freeBytes >= plan.SpaceBytes }); at >= 0 {
			chosen = recommended[at]
		}
		if chosen.freeBytes < plan.SpaceBytes {
			return unfit("no suitable datastore has room for the VM's %.1f GiB: the most free is %.1f GiB, on %s",
				float64(plan.SpaceBytes)/gib, float64(chosen.freeBytes)/gib, chosen.path)
		}
		chosen.freeBytes -= plan.SpaceBytes
		plan.spec.Location.Datastore = &chosen.ref
		for i := range plan.spec.Location.Disk {
			plan.spec.Location.Disk[i].Datastore = chosen.ref
		}
	}
	if p.hosts != nil {
		plan.spec.Location.Host = p.hosts.next(chosen)
	}
	return nil
}
