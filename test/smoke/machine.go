package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	vcclient "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// userData makes no account and runs no command, so the guest joins nothing. Nothing in it is for each boot, so all of it is removed.
const userData = "#cloud-config\nruncmd: []\n"

// These are the reasons of the Events that end a wait, though the manager would try again. An outage is not among them.
// A deletion has fewer, since a reconcile that was still provisioning may fail after it has begun.
var (
	deletionFailures = []string{infrav1.TaskFailedReason, clusterv1.DeletingReason, infrav1.LoginRefusedReason, infrav1.CertificateNotTrustedReason}
	failureReasons   = append([]string{infrav1.NotProvisionedReason, infrav1.PoweringOnReason, infrav1.ReplicaFailedReason, infrav1.CannotLinkReason}, deletionFailures...)
)

// machine is one Machine, with the objects and the VM that belong to it.
type machine struct {
	run *run
	// name is that of each object, and of the VM.
	name           string
	owner          *clusterv1.Machine
	vsphereMachine *infrav1.VSphereMachine
	// vsphereVM is the manager's to create.
	vsphereVM *infrav1.VSphereVM
	// gone means that the manager has deleted it, and stuck that it has failed to.
	gone, stuck bool
}

func draftMachine(cluster, name string, clone infrav1.VirtualMachineCloneSpec) *infrav1.VSphereMachine {
	spec := infrav1.VSphereMachineSpec{VirtualMachineCloneSpec: *clone.DeepCopy()}
	spec.RemoveBootstrapData = new(true)
	spec.PowerOffMode, spec.GuestSoftPowerOffTimeoutSeconds = infrav1.VirtualMachinePowerOpModeTrySoft, 120
	return &infrav1.VSphereMachine{TypeMeta: ourType(infrav1.VSphereMachineKind), ObjectMeta: named(cluster, name), Spec: spec}
}

// newMachine drafts a machine in the run's folder.
func newMachine(r *run, options ...option) *machine {
	name := fmt.Sprintf("%s-%d", r.name, len(r.machines)+1)
	m := &machine{
		run: r, name: name, vsphereMachine: draftMachine(r.name, name, r.machine), vsphereVM: &infrav1.VSphereVM{ObjectMeta: named(r.name, name)},
		owner: &clusterv1.Machine{ObjectMeta: named(r.name, name), Spec: clusterv1.MachineSpec{
			ClusterName: r.name, InfrastructureRef: refTo(infrav1.VSphereMachineKind, name), Bootstrap: clusterv1.Bootstrap{DataSecretName: new(name)},
		}},
	}
	m.vsphereMachine.Spec.Folder = r.folderPath
	for _, o := range options {
		o.apply(m)
	}
	return m
}

// start ends when the VM runs. By then the manager has done all that the spec asks of vCenter, whatever becomes of the guest.
func (m *machine) start(ctx context.Context) error {
	r := m.run
	r.machines, r.vmNames = append(r.machines, m), append(r.vmNames, m.name)
	bootstrap := &corev1.Secret{ObjectMeta: named(r.name, m.name), StringData: map[string]string{"value": userData}}
	if err := errors.Join(r.cluster.box.Client.Create(ctx, bootstrap), r.cluster.createOwned(ctx, m.owner, "Machine", m.vsphereMachine)); err != nil {
		return err
	}
	return m.awaitPowerOn(ctx)
}

func (m *machine) awaitPowerOn(ctx context.Context) error {
	return await(ctx, func() (bool, string, error) {
		progress, err := m.progress(ctx, failureReasons)
		if err != nil {
			return false, "", err
		}
		vm, err := m.run.findVM(ctx, m.name)
		if vm == nil {
			return false, progress, err
		}
		power, err := vm.PowerState(ctx)
		if vcclient.IsNotFound(err) {
			return false, progress, nil // A clone that fails takes its VM away, and the manager is about to say why.
		}
		return power == types.VirtualMachinePowerStatePoweredOn, progress, vcclient.Explain("reading the power state", err)
	})
}

// progress is what the manager says of the machine, and its new failures.
func (m *machine) progress(ctx context.Context, reasons []string) (message string, _ error) {
	failure := m.run.cluster.newFailures(ctx, m.name, reasons...)
	// The Event may come just before the condition, which the report is to have. With another attempt, the condition never does.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
		message = ptr.Deref(m.ready(ctx), condition{}).Message
		return failure == nil || strings.Contains(message, failure.Error()), nil
	})
	return message, errors.Join(failure, m.run.cluster.observe(ctx))
}

// ready prefers the VSphereVM's condition, which the VSphereMachine only copies.
func (m *machine) ready(ctx context.Context) *condition {
	switch {
	case m.run.cluster.refresh(ctx, m.vsphereVM) == nil:
		return readyOf("VSphereVM", m.vsphereVM)
	case m.run.cluster.refresh(ctx, m.vsphereMachine) == nil:
		return readyOf(infrav1.VSphereMachineKind, m.vsphereMachine)
	default:
		return nil
	}
}

func (m *machine) awaitReady(ctx context.Context) error {
	return await(ctx, func() (bool, string, error) {
		if err := m.run.cluster.refresh(ctx, m.vsphereMachine); err != nil {
			return false, "", err
		}
		progress, err := m.progress(ctx, failureReasons)
		return conditions.IsTrue(m.vsphereMachine, clusterv1.ReadyCondition), progress, err
	})
}

// readVM asks vCenter itself.
func (m *machine) readVM(ctx context.Context) (*mo.VirtualMachine, error) {
	vm, err := m.run.existingVM(ctx, m.name)
	if err != nil {
		return nil, err
	}
	var seen mo.VirtualMachine
	paths := []string{"name", "config.uuid", "config.extraConfig", "config.files", "config.hardware.device", "runtime.powerState", "runtime.host", "resourcePool", "guest"}
	if err := vm.Properties(ctx, vm.Reference(), paths, &seen); err != nil {
		return nil, vcclient.Explain("reading the VM", err)
	}
	if seen.Config == nil {
		return nil, errors.New("vCenter cannot read the VM's configuration")
	}
	return &seen, nil
}

func (m *machine) delete(ctx context.Context) error {
	cluster := m.run.cluster
	_ = cluster.newFailures(ctx, m.name, failureReasons...) // These are from before the deletion.
	if err := cluster.box.Client.Delete(ctx, m.vsphereMachine); client.IgnoreNotFound(err) != nil {
		return err
	}
	err := await(ctx, func() (bool, string, error) {
		if err := cluster.refresh(ctx, m.vsphereMachine); err != nil {
			m.gone = apierrors.IsNotFound(err)
			return true, "", client.IgnoreNotFound(err)
		}
		progress, err := m.progress(ctx, deletionFailures)
		if m.vsphereVM.DeletionTimestamp.IsZero() {
			return false, "", nil // What it says is from before the deletion.
		}
		return false, progress, err
	})
	m.stuck = err != nil && !errors.Is(ctx.Err(), context.Canceled)
	return err
}

// deleteAndCheck expects the VM to be gone with the machine.
func (m *machine) deleteAndCheck(ctx context.Context) error {
	if err := m.delete(ctx); err != nil {
		return err
	}
	if err := m.run.vc.renew(ctx); err != nil {
		return err
	}
	vm, err := m.run.findVM(ctx, m.name)
	if vm != nil {
		return fmt.Errorf("the machine is deleted, but its VM %s is still there", vm.Reference().Value)
	}
	return err
}
