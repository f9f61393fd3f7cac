package vsphere

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// ownerKey is the extraConfig key that tells people and tools whose VM this is. It decides nothing.
const ownerKey = "vesper.vspherevm"

// PlanClone resolves a spec's names and works out its clone. It changes nothing.
func (t *Tracker) PlanClone(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) (*Plan, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	p, err := c.place(ctx, spec)
	if err != nil {
		return nil, c.doubtInventory(err)
	}
	return newPlan(spec, p)
}

// Clone starts a plan's clone, powered off. The plan and instanceUUID must have been recorded.
func (t *Tracker) Clone(ctx context.Context, plan *Plan, namespace, name, instanceUUID string) (*Task, error) {
	plan.spec.Config.InstanceUuid = instanceUUID
	plan.spec.Config.ExtraConfig = extraConfig(map[string]string{ownerKey: namespace + "/" + name})
	return t.start(Clone, plan.action, func(c *connection) (*object.Task, error) {
		template := object.NewVirtualMachine(c.vim, moRef{Type: typeVM, Value: plan.Template})
		task, err := template.Clone(ctx, object.NewFolder(c.vim, *plan.spec.Location.Folder), name, plan.spec)
		t.noStrayClone = Refused(err)
		return task, c.doubtInventory(err)
	})
}

// Configure starts writing extraConfig keys to the VM.
func (t *Tracker) Configure(ctx context.Context, values map[string]string) (*Task, error) {
	return t.start(Configure, "writing guestinfo to VM "+t.ref.Value, func(c *connection) (*object.Task, error) {
		return t.object(c).Reconfigure(ctx, types.VirtualMachineConfigSpec{ExtraConfig: extraConfig(values)})
	})
}

// PowerOn starts powering the VM on.
func (t *Tracker) PowerOn(ctx context.Context) (*Task, error) {
	return t.start(PowerOn, "powering on VM "+t.ref.Value, func(c *connection) (*object.Task, error) { return t.object(c).PowerOn(ctx) })
}

// PowerOff starts cutting the VM's power.
func (t *Tracker) PowerOff(ctx context.Context) (*Task, error) {
	return t.start(PowerOff, "powering off VM "+t.ref.Value, func(c *connection) (*object.Task, error) { return t.object(c).PowerOff(ctx) })
}

// ShutDown asks the guest to shut down. There is no task: the watcher reports the VM off, or never does.
func (t *Tracker) ShutDown(ctx context.Context) error {
	c, err := t.connection()
	if err != nil {
		return err
	}
	_, err = methods.ShutdownGuest(ctx, c.vim, &types.ShutdownGuest{This: t.ref})
	if isFault[*types.InvalidPowerState](err) {
		return nil
	}
	return c.failed("shutting down the guest of VM "+t.ref.Value, err)
}

func (t *Tracker) object(c *connection) *object.VirtualMachine {
	return object.NewVirtualMachine(c.vim, t.ref)
}

func (t *Tracker) start(operation Operation, action string, call func(*connection) (*object.Task, error)) (*Task, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	started, err := call(c)
	if err != nil {
		return nil, c.failed(action, err)
	}
	t.task = &Task{Operation: operation, ID: started.Reference().Value, Action: action}
	if t.failed.Operation == operation {
		t.task.LastFailure = t.failed.LastFailure
	}
	t.follow()
	return t.task, nil
}

// Hardware is the part of a VM's devices that we keep track of.
type Hardware struct {
	// MACs are in the order in which the cards were added.
	MACs  []string
	Disks []Disk
	// ComputeCluster is "" on a standalone host.
	ComputeCluster string
}

// ReadHardware reads the VM's devices straight from vCenter.
func (t *Tracker) ReadHardware(ctx context.Context) (*Hardware, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	props, err := c.read(ctx, t.ref, propDevices, "resourcePool")
	if err != nil {
		return nil, c.failed("reading the devices of VM "+t.ref.Value, err)
	}
	pool := get[moRef](props, "resourcePool")
	inv, err := c.inventoryWith(ctx, pool)
	if err != nil {
		return nil, err
	}
	devices := hardwareOf(props).devices
	hw := &Hardware{MACs: macsOf(devices), ComputeCluster: inv.computeCluster(pool)}
	for _, disk := range disksOf(devices) {
		hw.Disks = append(hw.Disks, identify(disk))
	}
	return hw, nil
}

func macsOf(devices object.VirtualDeviceList) (macs []string) {
	var cards []*types.VirtualEthernetCard
	for _, device := range devices {
		if card, ok := device.(types.BaseVirtualEthernetCard); ok {
			cards = append(cards, card.GetVirtualEthernetCard())
		}
	}
	slices.SortFunc(cards, func(a, b *types.VirtualEthernetCard) int { return cmp.Compare(a.Key, b.Key) })
	for _, card := range cards {
		macs = append(macs, strings.ToLower(card.MacAddress))
	}
	return macs
}

// HasExtraConfig reports whether the VM has an extraConfig key.
func (t *Tracker) HasExtraConfig(ctx context.Context, key string) (bool, error) {
	c, err := t.connection()
	if err != nil {
		return false, err
	}
	props, err := c.read(ctx, t.ref, "config.extraConfig")
	return slices.ContainsFunc(get[types.ArrayOfOptionValue](props, "config.extraConfig").OptionValue, func(option types.BaseOptionValue) bool {
		return option.GetOptionValue().Key == key
	}), c.failed("reading the guestinfo of VM "+t.ref.Value, err)
}
