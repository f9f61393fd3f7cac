package vcenter

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// journal keeps what clients have done to VMs, by the VM's name.
type journal struct {
	guard

	history        map[string][]string
	cloneSpecs     map[string]types.VirtualMachineCloneSpec
	reconfigures   map[string][]types.VirtualMachineConfigSpec
	destroyedDisks []string
	// operations has the SOAP methods that were called with each operation ID.
	operations map[string][]string
}

func newJournal() *journal {
	return &journal{
		history: map[string][]string{}, cloneSpecs: map[string]types.VirtualMachineCloneSpec{}, reconfigures: map[string][]types.VirtualMachineConfigSpec{},
		operations: map[string][]string{},
	}
}

func (j *journal) noteCall(name, method string) {
	j.locked(func() { j.history[name] = append(j.history[name], method) })
}

func (j *journal) noteOperation(id, method string) {
	j.locked(func() { j.operations[id] = append(j.operations[id], method) })
}

// Operation lists the SOAP calls that had an operation ID, as a search of vCenter's log would.
func (j *journal) Operation(id string) []string {
	return lockedGet(j, func() []string { return slices.Clone(j.operations[id]) })
}

func (j *journal) noteClone(name string, spec types.VirtualMachineCloneSpec) {
	j.locked(func() { j.cloneSpecs[name] = types.MustDeepCopy(spec) })
}

func (j *journal) noteReconfigure(name string, spec types.VirtualMachineConfigSpec) {
	j.locked(func() { j.reconfigures[name] = append(j.reconfigures[name], types.MustDeepCopy(spec)) })
}

func (j *journal) noteDestroyed(files ...string) {
	j.locked(func() { j.destroyedDisks = append(j.destroyedDisks, files...) })
}

// History lists the calls that clients have made to create or change the VM of that name, in order.
func (j *journal) History(name string) []string {
	return lockedGet(j, func() []string { return slices.Clone(j.history[name]) })
}

// CloneSpec is the spec that the VM of that name was last asked for with.
func (j *journal) CloneSpec(name string) types.VirtualMachineCloneSpec {
	return lockedGet(j, func() types.VirtualMachineCloneSpec { return j.cloneSpecs[name] })
}

// Reconfigures lists the specs that clients have sent to change the VM of that name.
func (j *journal) Reconfigures(name string) []types.VirtualMachineConfigSpec {
	return lockedGet(j, func() []types.VirtualMachineConfigSpec { return slices.Clone(j.reconfigures[name]) })
}

// DestroyedDisks lists the file of every disk that has been destroyed.
func (j *journal) DestroyedDisks() []string {
	return lockedGet(j, func() []string { return slices.Clone(j.destroyedDisks) })
}
