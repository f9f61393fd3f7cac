package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

const (
	propFiles   = "layoutEx.file"
	propStorage = "summary.storage"
	cloneTask   = "VirtualMachine.clone"
)

var replicaProperties = []string{
	client.PropName, "parent", client.PropTemplate, client.PropReplica, client.PropMarker, client.PropPower, client.PropConnection,
	client.PropHost, client.PropDevices, "snapshot", "datastore", propStorage,
}

// Replica is a copy of a template that machines with fastClone are linked to.
type Replica struct {
	Ref    client.Ref
	Name   string
	Marker record.ReplicaMarker
	// Whole means that it has its snapshot and is a template, and Retired that a manager has begun to delete it.
	Whole, Retired bool
	// Broken ends a sentence that says why it can be neither cloned nor deleted. It is "" for a sound one.
	Broken    string
	UsedBytes int64

	template       bool
	host, snapshot client.Ref
	datastores     []client.Ref
	devices        object.VirtualDeviceList
}

// replicaOf takes a VM's replicaProperties, and returns nil unless they prove it a replica. That takes a name and a marker
// that agree. A namespace's editor can give a VM neither, so only an account that may change the folder's VMs could forge one.
func replicaOf(ref client.Ref, props client.Properties) *Replica {
	vm, marker := watch.NewVM(ref, props), client.JSONOption[record.ReplicaMarker](props, client.PropReplica)
	if vm.Marker != "" || !marker.Fits(vm.Name, client.Get[client.Ref](props, "parent").Value) {
		return nil
	}
	r := &Replica{
		Ref: ref, Name: vm.Name, Marker: marker, Retired: strings.HasPrefix(vm.Name, record.RetiredPrefix), template: vm.Template, host: vm.Host,
		UsedBytes:  client.Get[types.VirtualMachineStorageSummary](props, propStorage).Committed,
		datastores: client.Get[types.ArrayOfManagedObjectReference](props, "datastore").ManagedObjectReference, devices: client.Devices(props),
	}
	if roots := client.Get[types.VirtualMachineSnapshotInfo](props, "snapshot").RootSnapshotList; len(roots) > 0 && roots[0].Name == record.ReplicaSnapshot {
		r.snapshot = roots[0].Snapshot
	}
	disks := vmspec.DisksOf(r.devices)
	r.Whole = vm.Template && r.snapshot != client.Ref{}
	switch {
	case vm.ConnectionState != watch.Connected:
		r.Broken = "is " + string(vm.ConnectionState)
	case vm.Power != watch.PoweredOff:
		r.Broken = "is " + string(vm.Power)
	case len(disks) != marker.Disks || slices.ContainsFunc(disks, func(d *types.VirtualDisk) bool { return d.VDiskId != nil }):
		r.Broken = "has other disks than it was made with"
	}
	return r
}

// readReplica returns nil for a VM that is gone, or is no replica.
func (c *connection) readReplica(ctx context.Context, ref client.Ref) (*Replica, error) {
	props, err := c.Read(ctx, ref, replicaProperties...)
	if client.IsNotFound(err) {
		return nil, nil
	}
	return replicaOf(ref, props), c.Failed("reading replica "+ref.Value, err)
}

var onlyNames = types.PropertySpec{Type: client.TypeVM, PathSet: []string{client.PropName}}

// replicasAmong takes VMs with onlyNames.
func (c *connection) replicasAmong(ctx context.Context, vms []types.ObjectContent) (replicas []*Replica, _ error) {
	for _, vm := range vms {
		if !record.IsReplicaName(client.Get[string](vm.PropSet, client.PropName)) {
			continue
		}
		r, err := c.readReplica(ctx, vm.Obj)
		if err != nil {
			return nil, err
		}
		if r != nil {
			replicas = append(replicas, r)
		}
	}
	return replicas, nil
}

// ReplicaUse is what depends on a replica, as far as the account can see.
type ReplicaUse struct {
	// Children are the names of the VMs with a disk that descends from it, and Clones the IDs of its running clone tasks.
	Children, Clones []string
	// Doubt says why there may be more, or is "".
	Doubt string
}

// Unused reports whether vCenter shows that nothing depends on the replica.
func (u ReplicaUse) Unused() bool { return len(u.Children)+len(u.Clones) == 0 && u.Doubt == "" }

// useOf lists the clones first, so that one which ends meanwhile is found as a child. vCenter lists a linked clone on its parent's datastore.
func (c *connection) useOf(ctx context.Context, r *Replica) (use ReplicaUse, _ error) {
	clones, err := c.runningTasks(ctx, r.Ref, cloneTask)
	if err != nil {
		return use, err
	}
	use.Clones = lists.Map(clones, func(task client.Ref) string { return task.Value })
	if r.Broken != "" {
		use.Doubt = "it " + r.Broken
	}
	neighbours, err := c.vmsOn(ctx, slices.Concat(r.datastores, vmspec.DatastoresOf(r.devices)))
	if err != nil {
		return use, err
	}
	if !neighbours.Has(r.Ref) {
		use.Doubt = cmp.Or(use.Doubt, "the account cannot list the VMs of its datastore")
	}
	own := vmspec.ChainFiles(r.devices).UnsortedList()
	for batch := range slices.Chunk(neighbours.Delete(r.Ref).UnsortedList(), vmsPerRead) {
		where := lists.Map(batch, func(vm client.Ref) types.ObjectSpec { return types.ObjectSpec{Obj: vm} })
		vms, err := c.Retrieve(ctx, where, types.PropertySpec{Type: client.TypeVM, PathSet: []string{client.PropName, client.PropDevices, propFiles}})
		if err != nil {
			return use, c.Failed("reading the disks of the VMs beside replica "+r.Name, err)
		}
		for _, vm := range vms {
			name := client.Unescape(client.Get[string](vm.PropSet, client.PropName))
			if allFiles(vm.PropSet).HasAny(own...) {
				use.Children = append(use.Children, name)
			} else if len(client.Devices(vm.PropSet)) == 0 {
				use.Doubt = cmp.Or(use.Doubt, fmt.Sprintf("vCenter cannot read the disks of VM %s, on its datastore", name))
			}
		}
	}
	slices.Sort(use.Children)
	return use, nil
}

func (c *connection) vmsOn(ctx context.Context, datastores []client.Ref) (sets.Set[client.Ref], error) {
	vms := sets.New[client.Ref]()
	for datastore := range sets.New(datastores...) {
		listed, err := c.Retrieve(ctx, client.Through(datastore, "vm"), onlyNames)
		if err != nil {
			return nil, c.Failed("listing the VMs of "+datastore.Value, err)
		}
		for _, vm := range listed {
			vms.Insert(vm.Obj)
		}
	}
	return vms, nil
}

// allFiles also has the disks that only a VM's snapshots still have.
func allFiles(props client.Properties) sets.Set[string] {
	files := vmspec.ChainFiles(client.Devices(props))
	for _, file := range client.Get[types.ArrayOfVirtualMachineFileLayoutExFileInfo](props, propFiles).VirtualMachineFileLayoutExFileInfo {
		files.Insert(file.Name)
	}
	return files
}

// ListedReplica is a replica with its path and its use.
type ListedReplica struct {
	*Replica
	ReplicaUse

	Path string
}

// Replicas lists, by path, the replicas of any account that this one sees.
func (s *ReadOnlySession) Replicas(ctx context.Context) (listed []ListedReplica, _ error) {
	vms, err := s.c.List(ctx, s.c.VIM.ServiceContent.RootFolder, []string{client.TypeVM}, onlyNames)
	if err != nil {
		return nil, s.c.Failed("listing VMs", err)
	}
	replicas, err := s.c.replicasAmong(ctx, vms)
	if err != nil {
		return nil, err
	}
	tree, err := s.c.names.Tree(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range replicas {
		use, err := s.c.useOf(ctx, r)
		if err != nil {
			use.Doubt = err.Error()
		}
		listed = append(listed, ListedReplica{r, use, tree.Path(client.Ref{Type: client.TypeFolder, Value: r.Marker.Folder}) + "/" + r.Name})
	}
	slices.SortFunc(listed, func(a, b ListedReplica) int { return cmp.Compare(a.Path, b.Path) })
	return listed, nil
}
