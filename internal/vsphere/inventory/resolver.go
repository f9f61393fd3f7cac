// Package inventory turns the names in a spec into a template and a place for the VM, and caches its lookups.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// Resolver looks names up through one connection, and caches what it finds.
type Resolver struct {
	Labels  *LabelResolver
	Storage *StorageResolver

	vc          *client.Client
	hosts       *hostReader
	trees       cache[struct{}, *Tree]
	templates   cache[templateKey, *vmspec.Template]
	imports     cache[importKey, *vmspec.Template]
	backings    cache[networkKey, network]
	ovfNetworks cache[ovfKey, []string]
	hostGroups  cache[groupKey, *HostGroup]
}

// NewResolver takes the reservations that all sessions with the server share.
func NewResolver(vc *client.Client, reserved *Reservations) *Resolver {
	hosts := &hostReader{vc: vc, reserved: reserved}
	return &Resolver{vc: vc, hosts: hosts, Labels: &LabelResolver{vc: vc}, Storage: &StorageResolver{vc: vc, reserved: reserved, hosts: hosts}}
}

// Invalidate drops what may have gone stale, after something was not where the cache said.
func (r *Resolver) Invalidate() {
	for _, c := range []interface{ expire() }{
		&r.trees, &r.templates, &r.imports, &r.backings, &r.ovfNetworks, &r.hostGroups, &r.hosts.byCompute, &r.hosts.drs,
		&r.Storage.policies, &r.Storage.compliance, &r.Storage.encrypting, &r.Storage.datastores, &r.Storage.forbidden,
		&r.Labels.categories, &r.Labels.tagsByCategory, &r.Labels.tagIDs, &r.Labels.attributes,
	} {
		c.expire()
	}
}

// InvalidateOn passes on an error, and drops the cache if stale names could have caused it.
func (r *Resolver) InvalidateOn(err error) error {
	if IsMisconfiguration(err) || client.IsNotFound(err) {
		r.Invalidate()
	}
	return err
}

// Placement is a spec with its names resolved.
type Placement struct {
	// Placement has no host yet, and only a datastore that the spec names.
	vmspec.Placement
	// NewFolders are to be created below Folder, each in the one before, and the VM goes in the last.
	NewFolders []string
	parentPath string
	// Candidates are the datastores to choose among. With none, the VM goes to Datastore, or stays on its template's.
	Candidates []*Datastore
	// storage is the datastore or datastore cluster that the spec names, or zero.
	storage Entity
	hosts   *HostGroup // nil if the spec names none
	// compute is the compute resource of the pool, and networks are those of the NICs.
	compute  client.Ref
	networks []client.Ref
	// avoid names the hosts that the VM's cluster is evacuating.
	avoid []string
}

// Resolve looks up every name of a spec, and returns all that is wrong with them. It changes nothing.
// A spec with an imageRef gets no template.
func (r *Resolver) Resolve(ctx context.Context, spec infrav1.VSphereVMSpec) (p Placement, problems []error) {
	dc, err := r.Datacenter(ctx, spec.Datacenter)
	if err != nil {
		return p, []error{err}
	}
	note := func(errs ...error) {
		problems = append(problems, lists.Filter(errs, func(err error) bool { return err != nil })...)
	}
	parent, missing, err := dc.FolderOrParent(spec.Folder, ptr.Deref(spec.CreateFolder, false))
	note(err)
	p.Folder, p.FolderPath = parent.Ref, path.Join(parent.Path, path.Join(missing...))
	p.NewFolders, p.parentPath = missing, parent.Path
	pool, err := dc.ResourcePool(spec.ResourcePool, spec.ComputeCluster)
	note(err)
	p.Pool, p.ComputeCluster = pool.Ref, dc.Tree.ComputeCluster(pool.Ref)
	p.compute = dc.Tree.Node(p.Pool).Owner
	if err == nil {
		p.hosts, err = r.usableHostGroup(ctx, p.compute, spec.Hosts)
		note(err)
	}
	p, errs := r.Storage.resolve(ctx, dc, spec.VirtualMachineCloneSpec, p)
	note(errs...)
	networks, errs := r.findNetworks(ctx, dc, spec.Network.Devices, p.Pool)
	note(errs...)
	for _, found := range networks {
		p.Networks, p.networks = append(p.Networks, found.backing), append(p.networks, found.ref)
	}
	note(dc.Tree.checkOneDatacenter(p))
	if spec.ImageRef.Name == "" {
		p.Template, err = r.Template(ctx, dc, spec.Template, spec.Snapshot)
		note(err)
	}
	note(r.Storage.checkEncryption(ctx, spec.VirtualMachineCloneSpec, p))
	_, errs = r.Labels.Resolve(ctx, spec.VirtualMachineCloneSpec)
	note(errs...)
	return p, problems
}

// Place is Resolve for a VM that is about to be made.
func (r *Resolver) Place(ctx context.Context, spec infrav1.VSphereVMSpec) (Placement, error) {
	p, problems := r.Resolve(ctx, spec)
	return p, r.InvalidateOn(errors.Join(problems...))
}

// PlanClone resolves the names of a spec with a template, and plans its clone without a replica.
func (r *Resolver) PlanClone(ctx context.Context, spec infrav1.VSphereVMSpec, name string, earlier Attempts) (*vmspec.Plan, error) {
	p, err := r.Place(ctx, spec)
	if err != nil {
		return nil, err
	}
	return r.Plan(ctx, spec, p, name, earlier)
}

// PlaceClone is Place for a VM that goes to none of the hosts that avoid names. imported is the template of its imageRef, or nil.
// It also returns the spec, with the clone mode that an image's place calls for.
func (r *Resolver) PlaceClone(ctx context.Context, spec infrav1.VSphereVMSpec, imported *vmspec.Template, avoid []string) (infrav1.VSphereVMSpec, Placement, error) {
	p, err := r.Place(ctx, spec)
	p.avoid = avoid
	if err != nil || imported == nil {
		return spec, p, err
	}
	p.Template = imported
	return r.suitImage(ctx, spec, p)
}

// Plan chooses where a placement's VM goes. It changes nothing but to create a missing folder.
func (r *Resolver) Plan(ctx context.Context, spec infrav1.VSphereVMSpec, p Placement, name string, earlier Attempts) (*vmspec.Plan, error) {
	// A draft shows that the spec can be met, and how much room the VM needs.
	draft, err := vmspec.NewPlan(spec, p.Placement)
	if err != nil {
		return nil, err
	}
	p.Folder, err = r.createFolders(ctx, p)
	if err != nil {
		return nil, r.InvalidateOn(err)
	}
	p.Datastore, p.Host, err = r.choose(ctx, p, draft, spec.PCIDevices, name, earlier)
	if err != nil {
		return nil, r.InvalidateOn(err)
	}
	p.NetworkMappings, err = r.networkMappings(ctx, p)
	if err != nil {
		return nil, r.InvalidateOn(err)
	}
	return vmspec.NewPlan(spec, p.Placement)
}

// choose returns the datastore and the host for a VM, each nil if vCenter is left to decide.
func (r *Resolver) choose(ctx context.Context, p Placement, draft *vmspec.Plan, devices []infrav1.PCIDeviceSpec, name string, earlier Attempts) (datastore, onHost *client.Ref, _ error) {
	hosts, err := r.hosts.candidates(ctx, p.compute, p)
	if err != nil {
		return nil, nil, err
	}
	hosts, err = r.hosts.preferFreeDevices(ctx, hosts, devices)
	if err != nil {
		return nil, nil, err
	}
	p.Candidates = reachedBy(p.Candidates, hosts)
	recommended, err := r.Storage.askStorageDRS(ctx, draft, p, name)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := r.Storage.reserved.chooseDatastore(p.Candidates, recommended, draft.SpaceBytes, earlier)
	if err != nil {
		return nil, nil, err
	}
	datastore = p.Datastore
	if chosen != nil {
		datastore = new(chosen.Ref)
		hosts = prefer(hosts, func(h *host) bool { return slices.Contains(chosen.hosts, h.ref) })
	}
	needs := hostNeeds{memoryBytes: draft.MemoryBytes, attached: slices.Concat(draft.Datastores(datastore), p.networks), datastore: ptr.Deref(datastore, client.Ref{}).Value}
	return datastore, r.Storage.reserved.chooseHost(hosts, needs, earlier), nil
}

// createFolders makes a placement's new folders, and returns the one that the VM goes in.
func (r *Resolver) createFolders(ctx context.Context, p Placement) (client.Ref, error) {
	folder := p.Folder
	for _, name := range p.NewFolders {
		if record.IsReplicaName(strings.ToLower(strings.TrimSpace(name))) { // It would take the name from a replica that other namespaces need.
			return folder, Misconfigured("folder %q is not created, since names that begin with %s or %s are kept for replicas", name, record.ReplicaPrefix, record.RetiredPrefix)
		}
		defer r.trees.expire()
		action := fmt.Sprintf("creating folder %q below %s", name, p.parentPath)
		logged, change := r.vc.Begin(ctx, action)
		res, err := methods.CreateFolder(logged, r.vc.VIM, &types.CreateFolder{This: folder, Name: client.Escape(client.Unescape(name))})
		// Another machine may have been quicker.
		if taken, ok := client.FaultOf(err).(*types.DuplicateName); ok && taken.Object.Type == client.TypeFolder {
			folder = taken.Object
			continue
		}
		change.End(client.Ref{}, "", err)
		if err != nil {
			return folder, r.vc.Failed(action, err)
		}
		folder = res.Returnval
	}
	return folder, nil
}
