package vm

import (
	"path"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ipam"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func inMode(mode infrav1.VirtualMachinePowerOpMode) func(*infrav1.VSphereVMSpec) {
	return func(s *infrav1.VSphereVMSpec) { s.PowerOffMode = mode }
}

// askStubbornGuest starts a deletion whose guest takes the request to shut down, and runs on.
func (f *fixture) askStubbornGuest() {
	f.T.Helper()
	f.ready()
	f.startDeletion()
	f.vc.Inject(vcenter.Fault{Method: callShutDown, Vanish: true})
	f.Expect(f.noTask(shutDown(f.ctx, f.state.tracker))).To(steps.BeWait(clusterv1.DeletingReason, "waiting for the guest"))
	f.Clock.SetTime(conditions.GetLastTransitionTime(f.vm, shutdownCondition).Time)
}

func TestTrySoftCutsThePowerAfterItsTimeout(t *testing.T) {
	f := newFixture(t, inMode(infrav1.VirtualMachinePowerOpModeTrySoft))
	f.askStubbornGuest()

	f.Clock.Step(defaultShutdownTimeout - time.Minute)
	f.restart()
	f.observe()
	f.Expect(f.reconcile()).To(And(steps.BeWait(clusterv1.DeletingReason, "before the power is cut"), HaveField("After", time.Minute+time.Second)))

	f.Clock.Step(time.Minute + time.Second)
	f.Expect(f.reconcile()).To(steps.BeWait(clusterv1.DeletingReason, "powering off"))
	f.Expect(f.vm).To(steps.HaveCondition(shutdownCondition, metav1.ConditionFalse, infrav1.GuestSoftPowerOffFailedReason, "in time"))
	f.Expect(f.history()).To(Equal([]string{callClone, callReconfigure, callPowerOn, callShutDown, callPowerOff}))
}

func TestSoftNeverCutsThePower(t *testing.T) {
	f := newFixture(t, inMode(infrav1.VirtualMachinePowerOpModeSoft))
	f.askStubbornGuest()
	f.Clock.Step(30 * 24 * time.Hour)
	f.Expect(f.reconcile()).To(And(steps.BeWait(clusterv1.DeletingReason, "no time limit"), HaveField("After", BeZero())))
}

func TestShutDownWithoutVMwareTools(t *testing.T) {
	t.Run("trySoft cuts the power at once", func(t *testing.T) {
		f := newFixture(t, inMode(infrav1.VirtualMachinePowerOpModeTrySoft))
		f.poweredOn()
		f.Expect(f.finish(shutDown(f.ctx, f.state.tracker)).VM.Power).To(Equal(watch.PoweredOff))
	})
	t.Run("soft says what to do", func(t *testing.T) {
		f := newFixture(t, inMode(infrav1.VirtualMachinePowerOpModeSoft))
		f.poweredOn()
		f.Expect(f.noTask(shutDown(f.ctx, f.state.tracker))).To(MatchError(ContainSubstring("set it to trySoft or hard")))
		f.Expect(f.vm).To(steps.HaveCondition(shutdownCondition, metav1.ConditionFalse, infrav1.GuestSoftPowerOffFailedReason))
	})
}

func (f *fixture) attach(volume string) {
	f.T.Helper()
	devices, err := f.byHand().Device(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	controller, err := devices.FindDiskController("")
	f.Expect(err).NotTo(HaveOccurred())
	disk := devices.CreateDisk(controller, vim.ManagedObjectReference{}, volume)
	disk.CapacityInKB = 1 << 20
	f.Expect(f.byHand().AddDevice(f.ctx, disk)).To(Succeed())
}

func TestDestroyWarnsOfAnothersDiskInTheVMsDirectory(t *testing.T) {
	f := newFixture(t)
	f.recorded()
	volume := path.Dir(f.inVCenter().Disks[0].File) + "/volume.vmdk"
	f.attach(volume)
	f.finish(destroy(f.ctx, f.state.tracker, f.stored))
	f.Expect(f.Events()).To(ConsistOf(ContainSubstring(infrav1.HardwareChangedReason), And(ContainSubstring(volume), ContainSubstring("vSAN"))))
}

func TestDestroyKeepsDisksThatAreNotTheVMs(t *testing.T) {
	const volume = "[" + vcenter.Datastore + "] volume.vmdk"
	f := newFixture(t)
	f.recorded()
	f.attach(volume)

	f.Expect(f.finish(destroy(f.ctx, f.state.tracker, f.stored)).VM).NotTo(BeNil())
	f.Expect(f.Events()).To(ConsistOf(ContainSubstring(infrav1.HardwareChangedReason), And(ContainSubstring(infrav1.DiskKeptReason), ContainSubstring(volume))))
	f.Expect(f.finish(destroy(f.ctx, f.state.tracker, f.stored)).VM).To(BeNil())
	f.Expect(f.vc.DestroyedDisks()).To(And(HaveLen(1), Not(ContainElement(volume))))
}

func TestReleaseClaimsFreesThoseThatTheSpecHasDropped(t *testing.T) {
	f := newFixture(t, fromPool)
	f.lease("192.0.2.10")
	claim := f.claim()
	f.vm.Spec.Network.Devices = nil
	f.Expect(releaseClaims(f.ctx)).To(Succeed())
	f.Expect(f.Get(claim)).To(Satisfy(apierrors.IsNotFound))
}

func TestAbandonKeepsTheVMAndItsAddress(t *testing.T) {
	f := newFixture(t, fromPool)
	f.lease("192.0.2.10")
	f.recorded()
	claim := f.claim()
	f.Edit(claim, func() { claim.Finalizers = append(claim.Finalizers, "example.com/pool") })
	f.startDeletion()
	f.annotate(infrav1.AbandonAnnotation)

	f.Expect(f.reconcile()).To(Succeed())
	f.Expect(f.history()).To(Equal([]string{callClone, callReconfigure}))
	f.Expect(f.Events()).To(ConsistOf(ContainSubstring(f.inVCenter().BIOSUUID)))
	f.Expect(f.Get(claim)).To(Succeed())
	f.Expect(ipam.KeptFor(claim)).To(ContainSubstring("node"))
}

func TestDeletionWithoutASession(t *testing.T) {
	for name, tc := range map[string]struct {
		stored record.Record
		want   OmegaMatcher
	}{
		"ends if no clone can have started": {record.Record{Fresh: true}, Succeed()},
		"waits if one may have":             {record.Record{InstanceUUID: "uuid"}, steps.BeFailure(infrav1.CredentialsUnavailableReason, infrav1.AbandonAnnotation)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			record.Write(f.vm, &tc.stored)
			f.vm.Spec.IdentityRef.Name = "missing"
			f.startDeletion()
			f.Expect(f.reconcile()).To(tc.want)
		})
	}
}

// loseCloneInARestart has vCenter forget a running clone and every session, and starts the deletion. It returns what lets the clone go on.
func (f *fixture) loseCloneInARestart() (resume func()) {
	f.T.Helper()
	held := make(chan struct{})
	f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: held})
	f.reconcilesTo(steps.BeWait(infrav1.WaitingForCloneReason))
	f.Expect(f.vc.Restart(f.ctx)).To(Succeed())
	f.startDeletion()
	return func() { close(held) }
}

func TestDeletionWaitsForACloneThatVCenterMayTakeUpAgain(t *testing.T) {
	// A matcher has state, so parallel tests cannot share one.
	waiting := func() OmegaMatcher { return steps.BeWait(clusterv1.DeletingReason, "may take it up again") }
	t.Run("and destroys its VM", func(t *testing.T) {
		f := newFixture(t)
		resume := f.loseCloneInARestart()
		f.reconcilesTo(waiting())
		resume()
		f.Eventually(f.reconcile).Should(Succeed())
		f.Expect(f.history()).To(Equal([]string{callClone, callDestroy}))
	})
	t.Run("even if the manager stopped before it had reported the task", func(t *testing.T) {
		f := newFixture(t)
		f.loseCloneInARestart()
		f.vm.Status = infrav1.VSphereVMStatus{}
		f.restart()
		f.reconcilesTo(waiting())
	})
	t.Run("but not for ever, even across a restart of the manager", func(t *testing.T) {
		f := newFixture(t)
		f.loseCloneInARestart()
		f.reconcilesTo(waiting())
		f.restart()
		f.reconcilesTo(waiting())
		f.Clock.Step(resumeWait)
		f.Expect(f.reconcile()).To(Succeed())
	})
}
