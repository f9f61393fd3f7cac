package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// StorageResolver finds the datastores that suit a spec.
type StorageResolver struct {
	vc         *client.Client
	reserved   *Reservations
	hosts      *hostReader
	policies   cache[struct{}, []Entity]
	encrypting cache[string, bool]
	compliance cache[complianceKey, []client.Ref]
	datastores cache[client.Ref, []*Datastore]
	// forbidden are those of a compute resource's datastores on which the account may not allocate space.
	forbidden cache[client.Ref, []client.Ref]
}

// Datastore is one that is up and not in maintenance.
type Datastore struct {
	Entity
	// hosts can write to it.
	hosts []client.Ref
	// local means that it is one host's own, so a VM on it has no vMotion or HA.
	local bool
	// FreeBytes is what vCenter reported, at a time when the Reservations for it came to reservedAtRead.
	FreeBytes, reservedAtRead int64
}

// resolve adds the storage to a placement that has its pool and hosts.
func (r *StorageResolver) resolve(ctx context.Context, dc Datacenter, spec infrav1.VirtualMachineCloneSpec, p Placement) (Placement, []error) {
	var namedErr error
	if !blank(spec.Datastore) {
		p.storage, namedErr = dc.Datastore(spec.Datastore)
	}
	if p.storage.Ref.Type == client.TypeDatastore {
		p.Datastore = new(p.storage.Ref)
	}
	policyID, policyErr := r.policyID(ctx, "storagePolicyName", spec.StoragePolicyName)
	cryptoID, cryptoErr := r.policyID(ctx, "cryptoProfile", spec.CryptoProfile)
	p.PolicyID = cmp.Or(cryptoID, policyID)
	hasChoice := policyID != "" || p.storage.Ref.Type == client.TypeStoragePod || p.hosts != nil && p.storage != Entity{}
	if !hasChoice || namedErr != nil || policyErr != nil || p.Pool == (client.Ref{}) {
		return p, []error{namedErr, policyErr, cryptoErr}
	}
	var err error
	p.Candidates, err = r.Candidates(ctx, dc.Tree, p.storage, policyID, p)
	if err == nil && len(p.Candidates) == 0 {
		err = noDatastore(spec, dc.Tree.Path(p.Pool), p.hosts)
	}
	return p, []error{err, cryptoErr}
}

// Candidates lists the datastores that p's hosts can write to, that are or are in named, and that comply with a policy. Either may be zero.
// It leaves out those that the account may not use, if any other remains.
func (r *StorageResolver) Candidates(ctx context.Context, tree *Tree, named Entity, policyID string, p Placement) ([]*Datastore, error) {
	compute := tree.Node(p.Pool).Owner
	usable, err := r.datastores.get(ctx, compute, func(ctx context.Context) ([]*Datastore, error) { return r.usableDatastores(ctx, tree, compute) })
	var compliant []client.Ref
	if err == nil && policyID != "" && len(usable) > 0 {
		compliant, err = r.compliantDatastores(ctx, tree, complianceKey{policyID, compute})
	}
	if err != nil {
		return nil, err
	}
	suitable := lists.Filter(usable, func(d *Datastore) bool {
		return (named == Entity{} || d.Ref == named.Ref || tree.Node(d.Ref).parent == named.Ref) &&
			(policyID == "" || slices.Contains(compliant, d.Ref)) && (p.hosts == nil || len(p.hosts.reaching(d)) > 0)
	})
	if len(suitable) < 2 {
		return suitable, nil
	}
	forbidden, err := r.forbidden.get(ctx, compute, func(ctx context.Context) ([]client.Ref, error) { return r.forbiddenDatastores(ctx, usable) })
	if allowed := lists.Filter(suitable, func(d *Datastore) bool { return !slices.Contains(forbidden, d.Ref) }); len(allowed) > 0 {
		return allowed, err
	}
	return suitable, err // vCenter's refusal will name the privilege.
}

// forbiddenDatastores asks for the account's privileges, of which a storage policy knows nothing.
func (r *StorageResolver) forbiddenDatastores(ctx context.Context, datastores []*Datastore) (forbidden []client.Ref, _ error) {
	var wanted []client.Permission
	for _, d := range datastores {
		wanted = append(wanted, client.Permission{Privilege: "Datastore.AllocateSpace", On: d.Ref})
	}
	lacking, err := r.vc.Lacks(ctx, wanted)
	for _, p := range lacking {
		forbidden = append(forbidden, p.On)
	}
	return forbidden, r.vc.Failed("asking which datastores the account may use", unlessHidden(err))
}

func noDatastore(spec infrav1.VirtualMachineCloneSpec, from string, hosts *HostGroup) error {
	if hosts != nil {
		from = "host group " + hosts.Name
	}
	needs := []string{"is up, out of maintenance and reachable from " + from}
	if !blank(spec.Datastore) {
		needs = append(needs, fmt.Sprintf("is, or is in, datastore %q", spec.Datastore))
	}
	if !blank(spec.StoragePolicyName) {
		needs = append(needs, fmt.Sprintf("complies with storagePolicyName %q", spec.StoragePolicyName))
	}
	return Misconfigured("there is no datastore that %s", strings.Join(needs, ", and "))
}

// usableDatastores lists the datastores that are up and not in maintenance, and that a working host of a compute resource can write to.
func (r *StorageResolver) usableDatastores(ctx context.Context, tree *Tree, compute client.Ref) (usable []*Datastore, _ error) {
	working, err := r.hosts.working(ctx, compute)
	if err != nil {
		return nil, err
	}
	contents, err := r.vc.Retrieve(ctx, client.Through(compute, "datastore"), types.PropertySpec{Type: client.TypeDatastore, PathSet: []string{"summary", "host"}})
	for _, content := range contents {
		summary := client.Get[types.DatastoreSummary](content.PropSet, "summary")
		d := &Datastore{Entity: tree.Entity(content.Obj), FreeBytes: summary.FreeSpace, reservedAtRead: r.reserved.total(content.Obj)}
		mounts := client.Get[types.ArrayOfDatastoreHostMount](content.PropSet, "host").DatastoreHostMount
		d.local = !ptr.Deref(summary.MultipleHostAccess, len(mounts) > 1)
		for _, mount := range mounts {
			if writable(mount.MountInfo) && slices.Contains(working, mount.Key) {
				d.hosts = append(d.hosts, mount.Key)
			}
		}
		if summary.Accessible && cmp.Or(summary.MaintenanceMode, "normal") == "normal" && len(d.hosts) > 0 {
			usable = append(usable, d)
		}
	}
	return usable, r.vc.Failed("reading the datastores of "+tree.Path(compute), err)
}

func writable(mount types.HostMountInfo) bool {
	return ptr.Deref(mount.Mounted, true) && ptr.Deref(mount.Accessible, true) && mount.AccessMode != string(types.HostMountModeReadOnly)
}

// storageDRS is not enabled for anything but a datastore cluster.
func (r *StorageResolver) storageDRS(ctx context.Context, p Placement) (types.StorageDrsPodConfigInfo, error) {
	if p.storage.Ref.Type != client.TypeStoragePod {
		return types.StorageDrsPodConfigInfo{}, nil
	}
	props, err := r.vc.Read(ctx, p.storage.Ref, "podStorageDrsEntry")
	return client.Get[types.PodStorageDrsEntry](props, "podStorageDrsEntry").StorageDrsConfig.PodConfig, r.vc.Failed("asking Storage DRS for a datastore of "+p.storage.Path, err)
}

// askStorageDRS returns the candidates that Storage DRS recommends, best first. It has none where it is turned off, or for an OVF item.
func (r *StorageResolver) askStorageDRS(ctx context.Context, plan *vmspec.Plan, p Placement, name string) (recommended []*Datastore, _ error) {
	if plan.LibraryItem != "" {
		return nil, nil
	}
	action := "asking Storage DRS for a datastore of " + p.storage.Path
	if settings, err := r.storageDRS(ctx, p); err != nil || !settings.Enabled {
		return nil, err
	}
	// It is asked where the VM as a whole should go. The locators still name the template's datastores, and would pin the disks there.
	spec, config := plan.Spec, *plan.Spec.Config
	config.DeviceChange, spec.Location.Disk = nil, nil
	spec.Config, spec.Location.Folder = &config, &p.Folder
	res, err := methods.RecommendDatastores(ctx, r.vc.VIM, &types.RecommendDatastores{
		This: *r.vc.VIM.ServiceContent.StorageResourceManager,
		StorageSpec: types.StoragePlacementSpec{
			Type: string(types.StoragePlacementSpecPlacementTypeClone), Vm: &client.Ref{Type: client.TypeVM, Value: plan.Template},
			Folder: &p.Folder, CloneName: name, CloneSpec: &spec,
			PodSelectionSpec: types.StorageDrsPodSelectionSpec{StoragePod: &p.storage.Ref},
		},
	})
	if err != nil {
		return nil, r.vc.Failed(action, err)
	}
	if len(res.Returnval.Recommendations) == 0 {
		return nil, Misconfigured("%s: it recommends none%s", action, drsFaults(res.Returnval.DrsFault))
	}
	for _, recommendation := range res.Returnval.Recommendations {
		for _, step := range recommendation.Action {
			if move, ok := step.(*types.StoragePlacementAction); ok {
				recommended = append(recommended, lists.Filter(p.Candidates, func(d *Datastore) bool { return d.Ref == move.Destination })...)
			}
		}
	}
	return recommended, nil
}

func drsFaults(faults *types.ClusterDrsFaults) (text string) {
	for _, byVM := range ptr.Deref(faults, types.ClusterDrsFaults{}).FaultsByVm {
		for _, fault := range byVM.GetClusterDrsFaultsFaultsByVm().Fault {
			text += "; " + client.Describe(fault.Fault, fault.LocalizedMessage)
		}
	}
	return text
}
