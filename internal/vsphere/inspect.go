package vsphere

import (
	"context"
	"fmt"
	"path"
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Verdict is what one part of an inspection found, in sentences.
type Verdict struct {
	// Summary is empty if there are problems, or nothing was checked.
	Summary                       string
	Problems, Warnings, Unchecked []string
}

func (v *Verdict) fail(format string, args ...any) {
	v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
}

func (v *Verdict) warn(format string, args ...any) {
	v.Warnings = append(v.Warnings, fmt.Sprintf(format, args...))
}

func (v *Verdict) skip(format string, args ...any) {
	v.Unchecked = append(v.Unchecked, fmt.Sprintf(format, args...))
}

func (v *Verdict) conclude(format string, args ...any) {
	if len(v.Problems) == 0 {
		v.Summary = fmt.Sprintf(format, args...)
	}
}

// Inspection is what would come of making a VM.
type Inspection struct {
	Names, Template, Space Verdict
	// Storage is nil if it is not known, and Space says why.
	Storage *Storage
	// Privileges are those that the manager would need on the objects that were found.
	Privileges []Privilege
}

// inspector holds what an inspection has found so far.
type inspector struct {
	*connection
	Inspection
	usage

	dc        datacenter
	placement placement
	plan      *Plan // nil if there is no template, or it does not fit
}

// Inspect resolves and plans a VM as the manager would, and stops short of any change.
func (v *Visit) Inspect(ctx context.Context, spec infrav1.VSphereVMSpec, antiAffinity bool) Inspection {
	i := &inspector{connection: v.c, usage: usage{spec: spec, objects: map[scope][]entity{}}}
	var err error
	if i.dc, err = i.datacenter(ctx, spec.Datacenter); err != nil {
		i.Names.fail("%v", err)
		i.Names.skip("the other names, the template, the space and the privileges all depend on the datacenter")
		return i.Inspection
	}
	i.inspectNames(ctx)
	i.inspectTemplate(ctx)
	i.inspectSpace(ctx)
	i.antiAffinity = antiAffinity && i.placement.computeCluster != ""
	i.Privileges = i.privileges()
	return i.Inspection
}

// uses notes an object that privileges are needed on, if it was found.
func (i *inspector) uses(role scope, object entity) {
	if object.ref != (moRef{}) {
		i.objects[role] = append(i.objects[role], object)
	}
}

func (i *inspector) entityOf(ref moRef) entity { return entity{ref: ref, path: i.dc.inv.path(ref)} }

func (i *inspector) compute() moRef { return i.dc.inv.node(i.placement.pool.ref).owner }

func (i *inspector) inspectNames(ctx context.Context) {
	p, problems := i.resolve(ctx, i.spec)
	for _, problem := range problems {
		i.Names.fail("%v", problem)
	}
	i.placement, i.createsFolder = p, len(p.newFolders) > 0
	i.uses(onRoot, entity{ref: i.vim.ServiceContent.RootFolder, path: "/"})
	i.uses(onFolder, p.folder)
	i.uses(onPool, p.pool)
	i.uses(onCluster, i.entityOf(i.compute()))
	i.inspectNetworks(ctx)
	if len(problems) > 0 {
		i.Names.skip("privileges cannot be checked on what was not found")
	}
	if p.pool == (entity{}) {
		i.Names.skip("without the resource pool, it is not known whether its hosts reach the networks, or have the host group and key provider")
	}
	folder := path.Join(p.folder.path, path.Join(p.newFolders...))
	if i.createsFolder {
		folder += " (to be created)"
	}
	i.Names.conclude("every name was found: VMs go in %s and run in %s", folder, p.pool.path)
}

func (i *inspector) inspectNetworks(ctx context.Context) {
	pool := i.placement.pool
	for n, device := range i.spec.Network.Devices {
		network, err := i.findNetwork(ctx, i.dc, networkKey{name: device.NetworkName, pool: pool.ref})
		if err != nil {
			continue // resolve has said so.
		}
		found := i.entityOf(network.Reference())
		i.uses(onNetwork, found)
		if pool == (entity{}) {
			continue
		}
		if compute := i.dc.inv.nodes[i.compute()]; compute == nil {
			i.Names.skip("it is not known whether the hosts of %s reach the networks, since the account cannot see its compute cluster", pool.path)
		} else if !slices.Contains(compute.networks, found.ref) {
			i.Names.fail("network.devices[%d].networkName is %s, which no host of %s has", n, found.path, pool.path)
		}
	}
}
