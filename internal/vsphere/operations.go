package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// PlanClone resolves a spec's names and works out where its clone goes. It changes nothing but to create a missing folder or replica.
// imported is the template of its imageRef, or nil. avoid names the hosts that are being evacuated.
func (t *Tracker) PlanClone(ctx context.Context, spec infrav1.VSphereVMSpec, imported *vmspec.Template, name string, avoid ...string) (*vmspec.Plan, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	spec, p, err := c.names.PlaceClone(ctx, spec, imported, avoid)
	switch {
	case err != nil:
		return nil, err
	case ptr.Deref(spec.FastClone, false):
		return t.planFastClone(ctx, c, spec, p, name)
	}
	return c.names.Plan(ctx, spec, p, name, t.attempts)
}

// Clone starts a plan's clone, powered off. The plan, and the owner's UID as the instance UUID, must have been recorded.
func (t *Tracker) Clone(ctx context.Context, plan *vmspec.Plan, owner record.Owner) (*Task, error) {
	if err := t.checkReplica(ctx); err != nil {
		return nil, err
	}
	plan.Mark(owner)
	t.cloned = &clonedAs{instanceUUID: owner.UID, computeCluster: plan.ComputeCluster, disks: plan.Disks}
	where := plan.Spec.Location
	t.attempts[inventory.Attempt{Datastore: ptr.Deref(where.Datastore, client.Ref{}).Value, Host: ptr.Deref(where.Host, client.Ref{}).Value}]++
	return t.start(ctx, Clone, plan.Action, func(ctx context.Context, c *connection) (*object.Task, error) {
		template := c.vm(client.Ref{Type: client.TypeVM, Value: plan.Template})
		task, err := template.Clone(ctx, object.NewFolder(c.VIM, *where.Folder), owner.Name, plan.Spec)
		t.noStrayClone = Refused(err)
		t.link.cloneFailed(client.FaultOf(err), "")
		return task, c.names.InvalidateOn(err)
	})
}

// clonedAs is the part of a new VM's hardware that its plan tells, and the watcher does not.
type clonedAs struct {
	instanceUUID, computeCluster string
	disks                        []record.Disk
}

// ClonedHardware is ReadHardware without a request, and without the versions, for a VM that this tracker has
// just seen cloned. It returns nil for any other VM, and on a second call, since the first may have led to a change.
func (t *Tracker) ClonedHardware() *vmspec.Hardware {
	cloned, watched := t.cloned, t.session.watcher.Get(t.ref)
	t.cloned = nil
	if cloned == nil || t.succeeded != Clone || watched.Status != watch.Current || watched.Devices == nil || watched.VM.InstanceUUID != cloned.instanceUUID {
		return nil
	}
	hw := vmspec.HardwareOf(vmspec.Source{Devices: watched.Devices})
	hw.ComputeCluster, hw.MarkedDisks = cloned.computeCluster, cloned.disks
	return hw
}

// ReadHardware reads the VM's devices straight from vCenter.
func (t *Tracker) ReadHardware(ctx context.Context) (*vmspec.Hardware, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	props, err := c.Read(ctx, t.ref, client.PropDevices, client.PropVersion, client.PropChangeVersion, client.PropDisks, "resourcePool")
	if err != nil {
		return nil, c.Failed("reading the devices of VM "+t.ref.Value, err)
	}
	pool := client.Get[client.Ref](props, "resourcePool")
	tree, err := c.names.TreeWith(ctx, pool)
	if err != nil {
		return nil, err
	}
	hw := vmspec.HardwareOf(inventory.SourceOf(props))
	hw.ComputeCluster = tree.ComputeCluster(pool)
	hw.MarkedDisks = client.JSONOption[[]record.Disk](props, client.PropDisks)
	hw.ChangeVersion = client.Get[string](props, client.PropChangeVersion)
	return hw, nil
}

// NameInMetadata returns the instance ID in the VM's guestinfo metadata, or "" if it has none.
func (t *Tracker) NameInMetadata(ctx context.Context) (string, error) {
	c, err := t.connection()
	if err != nil {
		return "", err
	}
	props, err := c.Read(ctx, t.ref, client.MetadataProperties...)
	return client.NameInMetadata(props), c.Failed("reading the guestinfo of VM "+t.ref.Value, err)
}

// Addresses returns those that the VM was configured with, by claim. It is nil for a VM that we have not configured.
func (t *Tracker) Addresses(ctx context.Context) (map[string]netip.Addr, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	props, err := c.Read(ctx, t.ref, client.PropAddresses)
	return client.JSONOption[map[string]netip.Addr](props, client.PropAddresses), c.Failed("reading the addresses of VM "+t.ref.Value, err)
}

// Upgrade starts raising the VM's hardware version. It returns no task if the VM has that version or a later one.
func (t *Tracker) Upgrade(ctx context.Context, present *vmspec.Hardware, version string) (*Task, error) {
	wanted := vmspec.ParseVersion(version)
	if wanted <= present.Version {
		return nil, nil
	}
	return t.start(ctx, Upgrade, fmt.Sprintf("upgrading VM %s to hardwareVersion %s", t.ref.Value, wanted), func(ctx context.Context, c *connection) (*object.Task, error) {
		return c.vm(t.ref).UpgradeVM(ctx, wanted.String())
	})
}

// Label attaches a spec's tags to the VM, and sets its custom attributes. Doing so twice does no harm.
func (t *Tracker) Label(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) error {
	c, err := t.connection()
	if err != nil {
		return err
	}
	wanted, errs := c.names.Labels.Resolve(ctx, spec)
	if err := errors.Join(errs...); err != nil {
		return c.names.InvalidateOn(err)
	}
	for _, set := range wanted.Attributes {
		action := "setting the customAttributes of VM " + t.ref.Value
		if err := c.Change(ctx, action, t.ref, func(ctx context.Context) error {
			return object.NewCustomFieldsManager(c.VIM).Set(ctx, t.ref, set.Key, set.Value)
		}); err != nil {
			return c.Failed(action, err)
		}
	}
	if len(wanted.TagIDs) == 0 {
		return nil
	}
	action := "attaching tags to VM " + t.ref.Value
	return c.WithREST(ctx, action, func(api *rest.Client) error {
		err := c.Change(ctx, action, t.ref, func(ctx context.Context) error {
			return tags.NewManager(api).AttachMultipleTagsToObject(ctx, sets.List(sets.New(wanted.TagIDs...)), t.ref)
		})
		return c.NameLacking(ctx, err, client.Permission{Privilege: "InventoryService.Tagging.ObjectAttachable", On: t.ref})
	})
}

// Configure starts writing the guestinfo to the VM, and adding the PCI devices that it lacks.
func (t *Tracker) Configure(ctx context.Context, wanted vmspec.Configuration, present *vmspec.Hardware) (*Task, error) {
	spec, action := present.Configure(wanted), "writing guestinfo to VM "+t.ref.Value
	if len(spec.DeviceChange) > 0 {
		action += ", and adding its pciDevices"
	}
	return t.start(ctx, Configure, action, reconfigure(t.ref, spec))
}

// RemoveBootstrapData starts removing the bootstrap data from the VM, but for what runs at each boot. It returns no task if none is left to remove.
func (t *Tracker) RemoveBootstrapData(ctx context.Context) (*Task, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	changes, err := c.bootstrapRemoval(ctx, t.ref)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	spec := types.VirtualMachineConfigSpec{ExtraConfig: vmspec.ExtraConfig(changes)}
	return t.start(ctx, RemoveBootstrapData, "removing the bootstrap data from VM "+t.ref.Value, reconfigure(t.ref, spec))
}

// bootstrapRemoval returns the changes to a VM's guestinfo that would take the bootstrap data off it.
func (c *connection) bootstrapRemoval(ctx context.Context, ref client.Ref) (guest.Info, error) {
	var paths []string
	for _, key := range guest.BootstrapKeys() {
		paths = append(paths, client.PropExtraConfig(key))
	}
	props, err := c.Read(ctx, ref, paths...)
	if err != nil {
		return nil, c.Failed("reading the bootstrap data of VM "+ref.Value, err)
	}
	present := guest.Info{}
	for _, key := range guest.BootstrapKeys() {
		present[key] = client.Option(props, client.PropExtraConfig(key))
	}
	return guest.RemoveBootstrapData(present)
}

func reconfigure(vm client.Ref, spec types.VirtualMachineConfigSpec) taskCall {
	return func(ctx context.Context, c *connection) (*object.Task, error) { return c.vm(vm).Reconfigure(ctx, spec) }
}

func (c *connection) vm(ref client.Ref) *object.VirtualMachine {
	return object.NewVirtualMachine(c.VIM, ref)
}

// PowerOff starts cutting the VM's power.
func (t *Tracker) PowerOff(ctx context.Context) (*Task, error) {
	return t.start(ctx, PowerOff, "powering off VM "+t.ref.Value, func(ctx context.Context, c *connection) (*object.Task, error) { return c.vm(t.ref).PowerOff(ctx) })
}

// ShutDown asks the guest to shut down. There is no task: the watcher reports the VM off, or never does.
func (t *Tracker) ShutDown(ctx context.Context) error {
	c, err := t.connection()
	if err != nil {
		return err
	}
	action := "shutting down the guest of VM " + t.ref.Value
	err = c.Change(ctx, action, t.ref, c.vm(t.ref).ShutdownGuest)
	if client.IsFault[*types.InvalidPowerState](err) {
		return nil
	}
	return c.Failed(action, err)
}
