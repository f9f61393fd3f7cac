package vm

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/guests"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestCloneRecordsItsPlanFirst(t *testing.T) {
	f := newFixture(t)
	f.observe()
	f.ctx.Save = func() error { return errors.New("the API server is down") }
	f.Expect(f.noTask(clone(f.ctx, f.state.tracker, &f.stored))).To(MatchError("the API server is down"))
	f.Expect(f.history()).To(BeEmpty())

	f.ctx.Save = f.save
	seen := f.finish(clone(f.ctx, f.state.tracker, &f.stored))
	_, stored := f.saved()
	f.Expect(stored.InstanceUUID).To(BeEquivalentTo(f.vm.UID))
	f.Expect(seen.VM).To(And(HaveField("InstanceUUID", stored.InstanceUUID), HaveField("Power", watch.PoweredOff), HaveField("Marker", f.Namespace+"/node")))
	f.Expect(f.vm.Status.CloneMode).To(Equal(infrav1.LinkedClone))
}

func TestCloneCostsNoVMIfTheMachineCannotBoot(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*infrav1.VSphereVMSpec)
		want   OmegaMatcher
	}{
		"no bootstrap data": {func(s *infrav1.VSphereVMSpec) { s.BootstrapRef.Name = "missing" }, steps.BeFailure(clusterv1.WaitingForBootstrapDataReason, "missing")},
		"no address source": {func(s *infrav1.VSphereVMSpec) { s.Network.Devices[0].DHCP4 = nil }, steps.BeWait(infrav1.WaitingForStaticIPAllocationReason, "network.devices[0]")},
		"claim not served":  {fromPool, steps.BeWait(infrav1.WaitingForIPAddressReason, "VSphereIPPool nodes")},
		"no provider": {
			func(s *infrav1.VSphereVMSpec) {
				s.Network.Devices[0].AddressesFromPools = []infrav1.IPPoolReference{{APIGroup: "ipam.example.com", Kind: "OtherPool", Name: "theirs"}}
			},
			steps.BeWait(infrav1.WaitingForIPAddressReason, "OtherPool theirs (ipam.example.com)", "must be installed"),
		},
		"unknown template": {func(s *infrav1.VSphereVMSpec) { s.Template = "ubunto" }, MatchError(ContainSubstring("ubunto"))},
		"group not on offer": {
			func(s *infrav1.VSphereVMSpec) {
				s.ComputeCluster, s.Hosts = vcenter.FirstCluster, infrav1.FailureDomainHosts{VMGroupName: vcenter.LooseVMGroup, HostGroupName: vcenter.HostGroup}
			},
			steps.BeFailure(infrav1.WaitingForZoneReason, vcenter.LooseVMGroup),
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.change)
			f.observe()
			f.Expect(f.noTask(clone(f.ctx, f.state.tracker, &f.stored))).To(tc.want)
			_, stored := f.saved()
			f.Expect(stored.MadeByUs()).To(BeFalse())
			f.Expect(f.history()).To(BeEmpty())
		})
	}
}

func TestCloneRefusesAnotherClustersBootstrapSecret(t *testing.T) {
	f := newFixture(t)
	secret := &corev1.Secret{ObjectMeta: f.Meta("bootstrap")}
	f.Edit(secret, func() { secret.Labels = map[string]string{clusterv1.ClusterNameLabel: "other"} })
	f.observe()
	f.Expect(f.noTask(clone(f.ctx, f.state.tracker, &f.stored))).To(MatchError(ContainSubstring("gives it to cluster other")))
}

func TestCloneOfARestoredVMWaitsForItsCluster(t *testing.T) {
	f := newFixture(t)
	f.markRestored()
	f.vm.Labels = map[string]string{clusterv1.ClusterNameLabel: "blue"}
	f.observe()
	f.Expect(f.noTask(clone(f.ctx, f.state.tracker, &f.stored))).To(And(steps.BeWait(infrav1.WaitingForOwnerReason, "Cluster blue"), haveStatus(metav1.ConditionUnknown)))
}

func fromOVF(spec *infrav1.VSphereVMSpec) { spec.Template, spec.NumCPUs = vcenter.LibraryOVF, 4 }

func TestDeployAgainMakesNoSecondVM(t *testing.T) {
	f := newFixture(t, fromOVF)
	f.Expect(f.cloned().Deploy).To(Equal(vsphere.Deployed))
	f.Expect(f.finish(deploy(f.ctx, f.state.tracker, f.stored)).Deploy).To(Equal(vsphere.Deployed))
	f.Expect(f.vc.Calls()).To(HaveKeyWithValue(vcenter.DeployOVF, 2))
	f.Expect(f.vc.VMs()).To(HaveLen(1))
}

func TestTakeOwnership(t *testing.T) {
	for name, tc := range map[string]struct {
		deleting bool
		cpus     int32
	}{"sets the hardware": {false, 4}, "leaves the hardware of a VM that is to be destroyed": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, fromOVF)
			f.cloned()
			if tc.deleting {
				f.startDeletion()
			}
			seen := f.finish(takeOwnership(f.ctx, f.state.tracker, &f.stored))
			f.Expect(seen.VM.InstanceUUID).To(BeEquivalentTo(f.vm.UID))
			f.Expect(f.inVCenter().CPUs).To(Equal(tc.cpus))
			_, stored := f.saved()
			f.Expect(stored.Deployment).To(BeNil())
		})
	}
}

func TestConfigureUpgradesAndThenWritesGuestInfo(t *testing.T) {
	f := newFixture(t, func(s *infrav1.VSphereVMSpec) { s.HardwareVersion = "vmx-19" })
	f.cloned()
	f.finish(configure(f.ctx, f.state))
	f.Expect(f.inVCenter()).To(And(HaveField("HardwareVersion", "vmx-19"), HaveField("ExtraConfig", Not(HaveKey(guest.MetadataKey)))))

	f.finish(configure(f.ctx, f.state))
	f.Expect(guests.GuestInfo(f.inVCenter(), guest.MetadataKey)).To(ContainSubstring(f.inVCenter().NICs[0].MAC))
	f.Expect(guests.GuestInfo(f.inVCenter(), "guestinfo.userdata")).To(ContainSubstring("kubeadm join"))
	f.Expect(f.history()).To(Equal([]string{callClone, callUpgrade, callReconfigure}))
}

func TestRecordVMPinsTheVMAndItsDisks(t *testing.T) {
	f := newFixture(t)
	seen := f.cloned()
	f.Expect(recordVM(f.ctx, f.state, &f.stored, seen.VM)).To(Succeed())
	vm, stored := f.saved()
	f.Expect(vm.Spec.BiosUUID).To(Equal(f.inVCenter().BIOSUUID))
	f.Expect(stored.Disks).To(ConsistOf(HaveField("UUID", Not(BeEmpty()))))
}

func TestPowerOnWarnsOnlyOfAVMThatHadBooted(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.ready().VM.Power).To(Equal(watch.PoweredOn))
	f.Expect(f.Events()).To(ConsistOf(HavePrefix("Normal")))

	f.Expect(vcenter.Done(f.byHand().PowerOff(f.ctx))).To(Succeed())
	f.Eventually(f.observe).Should(HaveField("VM.Power", watch.PoweredOff))
	f.finish(powerOn(f.ctx, f.state, f.observe().Observation))
	f.Expect(f.Events()).To(ConsistOf(ContainSubstring("FoundPoweredOff")))
}

func TestPowerOnThatIsRefusedIsAFailure(t *testing.T) {
	f := newFixture(t)
	seen := f.recorded()
	f.vc.Inject(vcenter.Fault{Method: callPowerOn, Refuse: &vim.NoPermission{PrivilegeId: "VirtualMachine.Interact.PowerOn"}})
	f.Expect(f.noTask(powerOn(f.ctx, f.state, seen.Observation))).To(steps.BeFailure(infrav1.PoweringOnReason, "Interact.PowerOn"))
}

func TestPowerOnJoinsTheVMGroupFirst(t *testing.T) {
	f := newFixture(t, inRack)
	f.offerRack()
	seen := f.poweredOn()
	f.Expect(seen.VM.Power).To(Equal(watch.PoweredOff))
	f.Expect(f.vc.GroupMembers(vcenter.VMGroup)).To(ConsistOf(f.inVCenter().Ref))
	f.Expect(f.finish(powerOn(f.ctx, f.state, seen.Observation)).VM.Power).To(Equal(watch.PoweredOn))
}

func TestPowerOnWaitsForTheClusterModuleOnlyAtTheFirstBoot(t *testing.T) {
	f := newFixture(t)
	seen := f.recorded()
	f.inControlPlane()
	f.Expect(f.noTask(powerOn(f.ctx, f.state, seen.Observation))).To(steps.BeWait(infrav1.WaitingForClusterModuleReason, "VSphereCluster blue"))

	f.vm.Status.Ready = new(true)
	f.Expect(f.finish(powerOn(f.ctx, f.state, seen.Observation)).VM.Power).To(Equal(watch.PoweredOn))
}

func TestANewVMIsConfiguredFromTheWatchersCopyOnlyAtTheFirstAttempt(t *testing.T) {
	f := newFixture(t)
	reads := func() int { return f.vc.Calls()["RetrievePropertiesEx"] }
	f.cloned()
	before := reads()
	f.vc.Inject(vcenter.Fault{Method: callReconfigure, Times: 1, Refuse: &vim.SystemError{}})
	f.Expect(f.noTask(configure(f.ctx, f.state))).NotTo(Succeed())
	f.Expect(reads()).To(Equal(before))
	watched := *f.state.hardware

	f.finish(configure(f.ctx, f.state))
	f.Expect(reads()).To(Equal(before + 1))
	watched.Version, watched.ChangeVersion = f.state.hardware.Version, f.state.hardware.ChangeVersion
	f.Expect(watched).To(Equal(*f.state.hardware))
}
