package vsphere

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// Identity says where to look for an object's VM, and who the object is. With neither UUID, it knows of no clone.
type Identity struct {
	Owner record.Owner
	// Restored means that the object may come from a backup that is older than its VM.
	Restored bool
	// Rival, if set, names another VSphereVM that holds a VM without a marker, or returns "".
	Rival func(*watch.VM) (string, error)

	InstanceUUID string
	BIOSUUID     string
	// LastRef is where the VM was last seen. It saves a search, and is checked like any other find.
	LastRef string
	// LastTask is the ID of the task that was last reported as running.
	LastTask string
	// Unreported means that the object has never had a status, so that LastTask says nothing.
	Unreported bool
	// EarlierTask is the ID of a task that CAPV started on its way to the VM's first boot.
	EarlierTask string
	// Template and Folder are the managed object IDs that the clone used. If they were not recorded, Spec's names stand in.
	Template, Folder string
	Spec             infrav1.VirtualMachineCloneSpec
	// Disks are the record's. They count only for a VM that does not list its own.
	Disks []record.Disk
	// LibraryItem is set, in the place of Template, for a VM from an OVF item.
	LibraryItem string
	// Deployment is set from before such a VM is deployed until it has its instance UUID.
	Deployment *record.Deployment
}

// IdentityOf says where to look for the VM of an object with that record.
func IdentityOf(vm *infrav1.VSphereVM, r record.Record) Identity {
	id := Identity{
		Owner:        record.Owner{Namespace: vm.Namespace, Name: vm.Name, UID: string(vm.UID)},
		InstanceUUID: r.InstanceUUID, BIOSUUID: vm.Spec.BiosUUID, Disks: r.Disks,
		LastRef: vm.Status.VMRef, LastTask: vm.Status.TaskRef, Template: r.Template, Folder: r.Folder, Spec: vm.Spec.VirtualMachineCloneSpec,
		LibraryItem: r.LibraryItem, Deployment: r.Deployment,
	}
	if (r.Version == 0 || r.Fresh) && id.BIOSUUID == "" {
		id.InstanceUUID = string(vm.UID) // It is what CAPV gives its clones.
		id.EarlierTask = vm.Status.TaskRef
	}
	return id
}

// Blank reports whether the object knows of no clone.
func (id Identity) Blank() bool { return id.InstanceUUID == "" && id.BIOSUUID == "" }

func (id Identity) matches(vm *watch.VM) bool {
	return !id.Blank() && id.hasBIOSUUIDOf(vm) && (id.InstanceUUID == "" || strings.EqualFold(id.InstanceUUID, vm.InstanceUUID))
}

// hasBIOSUUIDOf also holds while no BIOS UUID is recorded.
func (id Identity) hasBIOSUUIDOf(vm *watch.VM) bool {
	return id.BIOSUUID == "" || strings.EqualFold(id.BIOSUUID, vm.BIOSUUID)
}

// wellFormedID keeps what someone has written into a status out of the views that all of a session's objects share.
var wellFormedID = regexp.MustCompile(`^(vm|task)-[0-9]{1,18}$`)

func isTaskID(id string) bool { return strings.HasPrefix(id, "task-") && wellFormedID.MatchString(id) }

func (id Identity) earlierTask() *Task {
	if !isTaskID(id.EarlierTask) {
		return nil
	}
	// Whose task it is does not matter, since nothing is taken from it but its end.
	return &Task{Operation: AwaitOtherTask, ID: id.EarlierTask, Action: "letting " + id.EarlierTask + " end, which an earlier manager started", started: time.Now()}
}

func (id Identity) lastRef() (ref client.Ref) {
	if id.Blank() || !ref.FromString(id.LastRef) || ref.Type != client.TypeVM || !strings.HasPrefix(ref.Value, "vm-") || !wellFormedID.MatchString(ref.Value) {
		return client.Ref{}
	}
	return ref
}

// choose returns the one VM among a search's results that is certainly ours.
func (id Identity) choose(vms []*watch.VM) (*watch.VM, error) {
	ours := lists.Filter(vms, id.matches)
	// A BIOS UUID alone is not enough if several VMs have it, or the only one is not the VM that was last seen.
	if last := id.lastRef(); id.InstanceUUID == "" && (len(ours) > 1 || last != client.Ref{}) {
		ours = lists.Filter(ours, func(vm *watch.VM) bool { return vm.Ref == last || id.hasUIDOf(vm) })
	}
	if len(ours) == 1 {
		return ours[0], nil
	}
	return nil, ambiguous(vms)
}

var errAmbiguous = errors.New("cannot tell the machine's own VM from a copy")

func ambiguous(vms []*watch.VM) error {
	found := make([]string, len(vms))
	for i, vm := range vms {
		found[i] = fmt.Sprintf("%s (BIOS UUID %s, instance UUID %s)", vm.Ref.Value, vm.BIOSUUID, vm.InstanceUUID)
	}
	slices.Sort(found)
	return fmt.Errorf("%w, so none is touched: found %s", errAmbiguous, strings.Join(found, ", "))
}

// Own returns the VMs that the manager would take for the identity's. Several mean that it cannot tell.
func (id Identity) Own(vms []*watch.VM) []*watch.VM {
	vms = lists.Filter(vms, func(vm *watch.VM) bool { return id.matches(vm) && id.Owns(vm) })
	if len(vms) < 2 {
		return vms
	}
	if vm, err := id.choose(vms); err == nil {
		return []*watch.VM{vm}
	}
	if last := lists.Filter(vms, func(vm *watch.VM) bool { return vm.Ref == id.lastRef() }); len(last) == 1 {
		return last
	}
	return vms
}

// An Identity's UUIDs only say where to look, since whoever edits the object can write them. What makes a VM the object's is read in vCenter.

var errNotOwned = errors.New("this VSphereVM does not touch it")

// notOwned takes the end of a sentence about the VM.
func notOwned(vm *watch.VM, whose string) error {
	return fmt.Errorf("VM %s (%s) %s, so %w", vm.Name, vm.Ref.Value, whose, errNotOwned)
}

// IsNotOwned reports whether err says that the VM which an object's UUIDs lead to is not that object's.
func IsNotOwned(err error) bool { return errors.Is(err, errNotOwned) }

// Owns reports whether the marker names the object, or a VM without one has the object's UID or else its UUIDs and name.
// That is enough to count a VM as the object's, but not to change it.
func (id Identity) Owns(vm *watch.VM) bool {
	if vm.Marker == "" && !id.hasUIDOf(vm) && !id.matches(vm) {
		return false
	}
	return id.refusal(vm) == nil
}

// hasUIDOf holds for a VM that was cloned for this very object, by CAPV or by us. Nobody can choose a UID.
func (id Identity) hasUIDOf(vm *watch.VM) bool {
	return strings.EqualFold(vm.InstanceUUID, id.Owner.UID)
}

// refusal is the part of the proof that takes no request.
func (id Identity) refusal(vm *watch.VM) error {
	switch {
	case vm.Template:
		return notOwned(vm, "is a template")
	case vm.Marker != "" && vm.Marker != id.Owner.Marker():
		return notOwned(vm, "belongs to VSphereVM "+vm.Marker)
	case vm.Marker == "" && !id.hasUIDOf(vm) && vm.Name != id.Owner.Name:
		return notOwned(vm, "is someone else's: it has no marker, and neither this object's UID nor its name")
	}
	return nil
}

// needsMetadata holds for a VM of CAPV's whose object has been moved or restored, and so has a new UID.
func (id Identity) needsMetadata(vm *watch.VM) bool { return vm.Marker == "" && !id.hasUIDOf(vm) }

// prove returns nil if the VM is the object's, and errNotOwned if it is not.
func (c *connection) prove(ctx context.Context, id Identity, vm *watch.VM) error {
	if vm.ConnectionState != watch.Connected && id.needsMetadata(vm) {
		// Its marker may only be out of reach, and a refusal would let a deletion end.
		return fmt.Errorf("vCenter reports VM %s as %s, so it cannot be told whose it is", vm.Ref.Value, vm.ConnectionState)
	}
	if err := id.refusal(vm); err != nil {
		return err
	}
	if err := id.checkRivals(vm); err != nil || !id.needsMetadata(vm) {
		return err
	}
	props, err := c.Read(ctx, vm.Ref, client.MetadataProperties...)
	if err == nil && client.NameInMetadata(props) != id.Owner.Name {
		return notOwned(vm, "is someone else's: it has no marker, and its guestinfo metadata does not name this object")
	}
	return c.Failed("reading the guestinfo metadata of VM "+vm.Ref.Value, err)
}

// checkRivals fails if another VSphereVM has a better right to a VM that only its names tie to this one.
func (id Identity) checkRivals(vm *watch.VM) error {
	if id.Rival == nil || !id.needsMetadata(vm) {
		return nil
	}
	rival, err := id.Rival(vm)
	if rival != "" {
		return notOwned(vm, "belongs to VSphereVM "+rival)
	}
	return err
}

// owned reads some VMs, and returns those that exist, fit and are the object's. If only others fit, the error says whose the first is.
func (c *connection) owned(ctx context.Context, id Identity, refs []client.Ref, fits func(*watch.VM, record.Lineage) bool) (own []*watch.VM, refusal error) {
	for _, ref := range refs {
		vm, props, err := c.readVM(ctx, ref, client.PropLineage)
		if client.IsNotFound(err) || err == nil && !fits(vm, client.JSONOption[record.Lineage](props, client.PropLineage)) {
			continue
		}
		if err == nil {
			err = c.prove(ctx, id, vm)
		}
		switch {
		case err == nil:
			own = append(own, vm)
		case !IsNotOwned(err):
			return nil, err
		case refusal == nil:
			refusal = err
		}
	}
	if len(own) > 0 {
		return own, nil
	}
	return nil, refusal
}

// A VM of CAPV's has no marker, and its names leave out the namespace, so several VSphereVMs may seem to hold it.

// Holds are the ways in which a VSphereVM can hold such a VM: by its UID, or by its name together with a UUID that it has on record.
func Holds(object *infrav1.VSphereVM) []string {
	holds := []string{string(object.UID)}
	stored, _ := record.Read(object) // The object's own condition reports a bad record.
	for _, uuid := range []string{object.Spec.BiosUUID, stored.InstanceUUID} {
		if uuid != "" {
			holds = append(holds, object.Name+" "+strings.ToLower(uuid))
		}
	}
	return holds
}

// HoldsOn are the Holds that refer to a VM.
func HoldsOn(vm *watch.VM) []string {
	return []string{vm.InstanceUUID, vm.Name + " " + vm.BIOSUUID, vm.Name + " " + vm.InstanceUUID}
}

// Rival returns the namespace/name of one of the others that the VM was cloned for, or that holds it and is not younger than object. Else it is "".
func Rival(object *infrav1.VSphereVM, vm *watch.VM, others []infrav1.VSphereVM) string {
	onVM := HoldsOn(vm)
	for i := range others {
		other := &others[i]
		holds := slices.ContainsFunc(Holds(other), func(hold string) bool { return slices.Contains(onVM, hold) })
		if other.UID != object.UID && holds && (string(other.UID) == vm.InstanceUUID || !object.CreationTimestamp.Before(&other.CreationTimestamp)) {
			return other.Namespace + "/" + other.Name
		}
	}
	return ""
}
