// Package inspect checks zones, machine specs and privileges against vCenter, and changes nothing.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// Inspector makes its checks through one connection.
type Inspector struct {
	vc    *client.Client
	names *inventory.Resolver
}

// New returns an inspector that shares the resolver's caches.
func New(vc *client.Client, names *inventory.Resolver) *Inspector { return &Inspector{vc, names} }

// Result is what one part of an inspection found, in sentences.
type Result struct {
	// Summary is empty if there are problems, or nothing was checked.
	Summary                       string
	Problems, Warnings, Unchecked []string
}

func (r *Result) fail(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Result) skip(format string, args ...any) {
	r.Unchecked = append(r.Unchecked, fmt.Sprintf(format, args...))
}

func (r *Result) conclude(format string, args ...any) {
	if len(r.Problems) == 0 {
		r.Summary = fmt.Sprintf(format, args...)
	}
}

// Inspection is what would come of making a VM.
type Inspection struct {
	Names, Template, Space Result
	// Storage is nil if it is not known, and Space says why.
	Storage *Storage
	// Privileges are those that the manager would need on the objects that were found.
	Privileges []Privilege
}

// vmCheck is a spec with its names resolved, as far as they could be.
type vmCheck struct {
	*Inspector
	inventory.Placement

	spec infrav1.VSphereVMSpec
	dc   inventory.Datacenter
	pool inventory.Entity
}

// Inspect resolves and plans a VM as the manager would, and stops short of any change.
func (i *Inspector) Inspect(ctx context.Context, spec infrav1.VSphereVMSpec, antiAffinity bool) (found Inspection) {
	dc, err := i.names.Datacenter(ctx, spec.Datacenter)
	if err != nil {
		found.Names.fail("%v", err)
		found.Names.skip("the other names, the template, the space and the privileges all depend on the datacenter")
		return found
	}
	p, problems := i.names.Resolve(ctx, spec)
	vm := vmCheck{Inspector: i, Placement: p, spec: spec, dc: dc, pool: dc.Tree.Entity(p.Pool)}
	networks := vm.checkNames(ctx, &found.Names, problems)
	plan, template := vm.checkTemplate(ctx, &found.Template)
	datastores := vm.datastores(ctx, &found.Space, plan)
	found.Storage = vm.storage(&found.Space, plan, datastores, template.linksToReplica)

	objects := map[scope][]inventory.Entity{
		onRoot: {{Ref: i.vc.VIM.ServiceContent.RootFolder, Path: "/"}}, onCluster: {dc.Tree.Entity(vm.compute())},
		onFolder: {dc.Tree.Entity(p.Folder)}, onPool: {vm.pool}, onNetwork: networks, onTemplate: {template.entity},
	}
	for _, d := range datastores {
		objects[onDatastore] = append(objects[onDatastore], d.Entity)
	}
	used := usage{spec: spec, templateUsage: template, createsFolder: len(p.NewFolders) > 0, antiAffinity: antiAffinity && p.ComputeCluster != ""}
	found.Privileges = used.privileges(objects)
	return found
}

func (vm vmCheck) compute() client.Ref { return vm.dc.Tree.Node(vm.pool.Ref).Owner }

// checkNames reports the problems of the placement, and returns the networks that were found.
func (vm vmCheck) checkNames(ctx context.Context, r *Result, problems []error) []inventory.Entity {
	for _, problem := range problems {
		r.fail("%v", problem)
	}
	networks := vm.checkNetworks(ctx, r)
	if len(problems) > 0 {
		r.skip("privileges cannot be checked on what was not found")
	}
	if vm.pool == (inventory.Entity{}) {
		r.skip("without the resource pool, it is not known whether its hosts reach the networks, or have the host group and key provider")
	}
	folder := vm.FolderPath
	if len(vm.NewFolders) > 0 {
		folder += " (to be created)"
	}
	r.conclude("every name was found: VMs go in %s and run in %s", folder, vm.pool.Path)
	return networks
}

func (vm vmCheck) checkNetworks(ctx context.Context, r *Result) (networks []inventory.Entity) {
	compute := vm.dc.Tree.Node(vm.compute())
	for n, device := range vm.spec.Network.Devices {
		network, err := vm.dc.FindNetwork(ctx, "", device.NetworkName, vm.pool.Ref)
		if err != nil {
			continue // Resolve has said so.
		}
		found := vm.dc.Tree.Entity(network.Reference())
		networks = append(networks, found)
		switch {
		case vm.pool == inventory.Entity{}:
		case compute.Name == "":
			r.skip("it is not known whether the hosts of %s reach the networks, since the account cannot see its compute cluster", vm.pool.Path)
		case !slices.Contains(compute.Networks, found.Ref):
			r.fail("network.devices[%d].networkName is %s, which no host of %s has", n, found.Path, vm.pool.Path)
		}
	}
	return networks
}

// Storage is the datastores that a VM may go to, and what it takes of them. Sizes are in bytes.
type Storage struct {
	// Name lists their paths.
	Name string
	// Free is the room on all of them, and MostFree on the emptiest.
	Free, MostFree int64
	// Initial is what the VM takes as it starts, and Full what it does with its disks full.
	Initial, Full int64
	// Replica is what is taken once for all the VMs, if they are linked to one.
	Replica int64
}

// datastores returns those that the VM may go to, or else says why there are none.
func (vm vmCheck) datastores(ctx context.Context, r *Result, plan *vmspec.Plan) []*inventory.Datastore {
	if len(vm.Candidates) > 0 {
		return vm.Candidates
	}
	only := vm.Datastore
	if blank(vm.spec.Datastore) && plan != nil && len(plan.Spec.Location.Disk) > 0 {
		only = &plan.Spec.Location.Disk[0].Datastore
	}
	if only == nil || vm.pool == (inventory.Entity{}) || !blank(vm.spec.StoragePolicyName) {
		r.skip("it is not known which datastore the VMs would go to")
		return nil
	}
	found, err := vm.names.Storage.Candidates(ctx, vm.dc.Tree, vm.dc.Tree.Entity(*only), "", vm.Placement)
	if err != nil {
		r.skip("%v", err)
	} else if len(found) == 0 {
		r.fail("datastore %s is down, in maintenance, or not reachable from %s", vm.dc.Tree.Path(*only), vm.pool.Path)
	}
	return found
}

func (vm vmCheck) storage(r *Result, plan *vmspec.Plan, datastores []*inventory.Datastore, linked bool) *Storage {
	if len(datastores) == 0 {
		return nil
	}
	if plan == nil {
		r.skip("the size of a VM is not known without a template that fits, or for an image")
		return nil
	}
	storage := &Storage{Initial: plan.SpaceBytes, Full: max(plan.SpaceBytes, plan.FullBytes(vm.spec.VirtualMachineCloneSpec, vm.Template))}
	if linked {
		replica, err := vmspec.NewReplicaPlan(vm.spec.VirtualMachineCloneSpec, vm.Placement.Placement, "")
		if err != nil {
			r.skip("%v", err)
			return nil
		}
		storage.Initial, storage.Replica = vmspec.LinkedBytes(vm.spec.VirtualMachineCloneSpec), replica.SpaceBytes
	}
	var paths []string
	for _, d := range datastores {
		paths = append(paths, d.Path)
		storage.Free += d.FreeBytes
		storage.MostFree = max(storage.MostFree, d.FreeBytes)
	}
	slices.Sort(paths)
	storage.Name = strings.Join(paths, ", ")
	return storage
}

// Client is how the smoke test works in a vCenter that was verified as the manager verifies it.
func (i *Inspector) Client() *client.Client { return i.vc }

// Folder resolves a VM folder as a machine's spec would. The result makes its calls in the inspector's session.
func (i *Inspector) Folder(ctx context.Context, datacenter, name string) (*object.Folder, error) {
	dc, err := i.names.Datacenter(ctx, datacenter)
	if err != nil {
		return nil, err
	}
	found, err := dc.Folder(name)
	if err != nil {
		return nil, err
	}
	folder := object.NewFolder(i.vc.VIM, found.Ref)
	folder.InventoryPath = found.Path
	return folder, nil
}

func blank(setting string) bool { return strings.TrimSpace(setting) == "" }
