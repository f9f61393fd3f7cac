package inventory

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// VersionProperties are those that VersionOf needs.
var VersionProperties = []string{client.PropName, client.PropInstanceUUID, client.PropChangeVersion, client.PropPower, client.PropDevices}

// VersionOf returns a text that changes when a template does.
func VersionOf(props client.Properties) string {
	return fmt.Sprintf("%q %q %q %q %q", client.Get[string](props, client.PropName), client.Get[string](props, client.PropInstanceUUID),
		client.Get[string](props, client.PropChangeVersion), client.Get[types.VirtualMachinePowerState](props, client.PropPower), vmspec.DiskContents(client.Devices(props)))
}

// LinkObstacle says why a VM with fastClone cannot be linked at a placement that has its template, or returns "".
func (r *Resolver) LinkObstacle(ctx context.Context, spec infrav1.VirtualMachineCloneSpec, p Placement) (string, error) {
	if obstacle := vmspec.LinkObstacle(spec, p.Template); obstacle != "" {
		return obstacle, nil
	}
	drs, err := r.Storage.storageDRS(ctx, p)
	if drs.Enabled && drs.DefaultVmBehavior == string(types.StorageDrsPodConfigInfoBehaviorAutomated) {
		return fmt.Sprintf("Storage DRS is automated on %s, and does not support moving linked clones", p.storage.Path), nil
	}
	if err != nil || p.PolicyID == "" {
		return "", err
	}
	encrypts, err := r.Storage.encrypts(ctx, p.PolicyID)
	if !encrypts {
		return "", err
	}
	return fmt.Sprintf("storagePolicyName %q gives each VM a key of its own, and linked clones would share their replica's", spec.StoragePolicyName), nil
}

// Linking is what the place of a linked clone depends on, beyond its spec.
type Linking struct {
	Account string
	// Known reports whether a replica exists or is being made.
	Known func(*vmspec.ReplicaPlan) bool
	// Datastore, unless it is nil, has the replica that the VM has waited for.
	Datastore *client.Ref
}

// PlaceLinked chooses where a VM with fastClone goes, and returns the replica that it needs there.
func (r *Resolver) PlaceLinked(ctx context.Context, spec infrav1.VSphereVMSpec, p Placement, name string, earlier Attempts, l Linking) (*vmspec.ReplicaPlan, error) {
	// The draft is a full clone's, which is also all that Storage DRS can place.
	draft, err := vmspec.NewPlan(spec, p.Placement)
	if err != nil {
		return nil, err
	}
	draft.SpaceBytes = vmspec.LinkedBytes(spec.VirtualMachineCloneSpec)
	p.Folder, err = r.createFolders(ctx, p)
	if err != nil {
		return nil, r.InvalidateOn(err)
	}
	p.Candidates, err = l.candidates(spec.VirtualMachineCloneSpec, p, draft.SpaceBytes)
	if err != nil {
		return nil, err
	}
	p.Datastore, p.Host, err = r.choose(ctx, p, draft, spec.PCIDevices, name, earlier)
	if err != nil {
		return nil, r.InvalidateOn(err)
	}
	return vmspec.NewReplicaPlan(spec.VirtualMachineCloneSpec, p.Placement, l.Account)
}

// candidates charges a replica to each datastore that is not known to have one. If that leaves
// none with room it charges nothing, since a manager that has restarted knows of no replica yet.
func (l Linking) candidates(spec infrav1.VirtualMachineCloneSpec, p Placement, size int64) (charged []*Datastore, _ error) {
	for _, d := range p.Candidates {
		if l.Datastore != nil && d.Ref == *l.Datastore && d.FreeBytes >= size {
			return []*Datastore{d}, nil
		}
		there, left := p.Placement, *d
		there.Datastore = &d.Ref
		replica, err := vmspec.NewReplicaPlan(spec, there, l.Account)
		if err != nil {
			return nil, err
		}
		if !l.Known(replica) {
			left.FreeBytes -= replica.SpaceBytes
		}
		charged = append(charged, &left)
	}
	if !slices.ContainsFunc(charged, func(d *Datastore) bool { return d.FreeBytes >= size }) {
		return p.Candidates, nil
	}
	return charged, nil
}

// Reserve counts the space of a replica whose copy starts.
func (r *Reservations) Reserve(replica *vmspec.ReplicaPlan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if replica.Datastore != nil {
		r.bytes[*replica.Datastore] += replica.SpaceBytes
	}
}
