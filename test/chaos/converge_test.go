package chaos_test

import (
	"fmt"
	"slices"
	"strconv"

	vim "github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// convergence says what is still to happen once the faults have stopped.
type convergence struct {
	*driver

	fleet *fleet
}

// unsettled lists what is not yet as it must be once the faults have stopped.
func (v *convergence) unsettled() (problems []string) {
	var list infrav1.VSphereMachineList
	v.must(v.box.Client.List(v.ctx, &list, client.InNamespace(v.namespace)))
	for i := range list.Items {
		object, problem := &list.Items[i], "is still being deleted"
		if at := slices.IndexFunc(v.fleet.machines, func(m *machine) bool { return m.name == object.Name }); at >= 0 {
			problem = v.problemOf(v.fleet.machines[at], object)
		}
		if problem != "" {
			problems = append(problems, fmt.Sprintf("%s %s: %s; calls: %v", object.Name, problem, readiness(object), v.vc.History(object.Name)))
		}
	}
	return problems
}

func readiness(object conditions.Getter) string {
	ready := ptr.Deref(conditions.Get(object, clusterv1.ReadyCondition), metav1.Condition{})
	return fmt.Sprintf("Ready=%s %s", ready.Status, ready.Message)
}

func (v *convergence) problemOf(m *machine, object *infrav1.VSphereMachine) string {
	vm, made := v.check.vmOf(m.name)
	switch {
	case m.destroyed:
		if conditions.IsFalse(object, clusterv1.ReadyCondition) &&
			conditions.GetReason(object, infrav1.VirtualMachineProvisionedCondition) == infrav1.NotFoundByBIOSUUIDReason {
			return ""
		}
		return "does not report that its VM is gone"
	case !conditions.IsTrue(object, clusterv1.ReadyCondition):
		return "is not ready"
	case !made || vm.Power != vim.VirtualMachinePowerStatePoweredOn || object.Spec.ProviderID != "vsphere://"+vm.BIOSUUID:
		return "has no running VM with its provider ID"
	case !slices.ContainsFunc(object.Status.Addresses, func(a clusterv1.MachineAddress) bool { return slices.Contains(vm.Addresses, a.Address) }):
		return "does not report its VM's address"
	case m.removesData == (vm.ExtraConfig["guestinfo.userdata"] != ""):
		return "has its bootstrap data and should not, or the reverse"
	case !v.inModule(vm.Ref):
		return "is in no cluster module"
	case m.fastDiskGiB > 0:
		return problemOfFastClone(m, object, vm)
	}
	return ""
}

func problemOfFastClone(m *machine, object *infrav1.VSphereMachine, vm *vcenter.VM) string {
	at := slices.IndexFunc(vm.Disks, func(d vcenter.Disk) bool { return d.GiB == int64(m.fastDiskGiB) })
	build, _ := strconv.Atoi(vm.ExtraConfig[buildKey]) // Without one it is too old.
	switch {
	case at < 0:
		return "has no disk of the size that it asked for"
	case vm.Disks[at].Linked == conditions.IsFalse(object, infrav1.FastClonedCondition):
		return "is a full clone and does not say why, or the reverse"
	case build < m.oldestBuild:
		return fmt.Sprintf("is of build %d of its template, and was created after build %d", build, m.oldestBuild)
	}
	return ""
}

func (v *convergence) inModule(vm moRef) bool {
	for _, module := range v.vc.Modules.All() {
		if slices.Contains(module.Members, vm.Value) {
			return true
		}
	}
	return false
}

// leftovers lists what has outlived the deletion of everything.
func (v *convergence) leftovers() (left []string) {
	for _, list := range []client.ObjectList{
		&infrav1.VSphereMachineList{}, &infrav1.VSphereVMList{}, &infrav1.VSphereClusterList{}, &infrav1.VSphereIPPoolList{},
		&infrav1.VSphereDeploymentZoneList{}, &ipamv1.IPAddressClaimList{}, &ipamv1.IPAddressList{}, &corev1.SecretList{},
	} {
		v.must(v.box.Client.List(v.ctx, list))
		v.must(meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			if !slices.Contains([]string{"", v.namespace, v.hostileNamespace()}, object.GetNamespace()) {
				return nil
			}
			text := fmt.Sprintf("%T %s %v", object, object.GetName(), object.GetFinalizers())
			if withConditions, ok := item.(conditions.Getter); ok {
				text += ": " + readiness(withConditions)
			}
			left = append(left, text)
			return nil
		}))
	}
	for _, vm := range v.vc.WholeVMs() {
		if !record.IsReplicaName(vm.Name) {
			left = append(left, "VM "+vm.Name)
		}
	}
	for id := range v.vc.Modules.All() {
		// A module has no name, so one whose ID never reached its cluster cannot be told from someone else's.
		if v.check.wasRecorded(id) {
			left = append(left, "cluster module "+id)
		}
	}
	return left
}
