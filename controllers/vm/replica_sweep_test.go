package vm

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// unusedReplica returns a fixture whose VM has come and gone.
func unusedReplica(t *testing.T) (*fixture, vcenter.VM) {
	t.Helper()
	f := newFixture(t, fast)
	f.Expect(cloneAll(f)).To(BeEmpty())
	replica := f.replica()
	f.deleteVM()
	f.sweepAfter(0)
	return f, replica
}

func TestAReplicaGoesAfterItsGracePeriodWithTheDocumentedPrivileges(t *testing.T) {
	s := features["fastClone"]
	f, listed := s.start(t)
	s.grant(f, listed, documented{})
	f.Expect(cloneAll(f)).To(BeEmpty())
	replica, base, volume := f.replica(), f.own().Disks[0].Base, "["+vcenter.Datastore+"] volume.vmdk"
	f.Expect(f.reconcileUntil(func(error) bool { return f.vm.Status.PowerState == "poweredOn" && f.vm.Status.TaskRef == "" })).To(Succeed())
	f.sweepForHours(f)
	before := f.vc.Calls()
	f.sweepForHours(f)
	f.Expect(f.vc.Calls()["RetrievePropertiesEx"]).To(Equal(before["RetrievePropertiesEx"]), "a replica in use costs no request")

	f.attach(volume)
	f.deleteVM()
	f.Expect(f.vc.DestroyedDisks()).To(And(HaveLen(1), Not(ContainElement(BeElementOf(base, volume)))))
	f.Eventually(f.vc.Accounts.Sessions).WithArguments(f.T.Context(), vcenter.Username).Should(BeEmpty())
	f.sweepAfter(0)
	f.sweepAfter(grace - time.Second)
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{replica}))
	f.sweepAfter(time.Second)
	f.Expect(f.replicas()).To(ConsistOf(Satisfy(isRetired)))
	f.sweepAfter(time.Hour)
	f.sweepAfter(4 * time.Minute)
	f.Expect(f.replicas()).To(HaveLen(1))
	f.sweepAfter(time.Minute)
	f.Expect(f.replicas()).To(BeEmpty())
	f.Expect(f.vc.Clones.Losses()).To(BeEmpty())
}

func TestAMachineBetweenTwoSweepsStartsTheGracePeriodAnew(t *testing.T) {
	f, replica := unusedReplica(t)
	f.sweepAfter(grace - time.Minute)
	brief := f.sibling("brief")
	f.Expect(cloneAll(brief)).To(BeEmpty())
	brief.deleteVM()
	f.sweepAfter(time.Minute)
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{replica}))
}

func TestAReplicaStays(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(*fixture, vcenter.VM){
		"under another manager's machine": func(f *fixture, _ vcenter.VM) {
			f.Expect(cloneAll(f.sibling("other").inAnotherManager())).To(BeEmpty())
		},
		"while another manager clones it": func(f *fixture, _ vcenter.VM) {
			f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: make(chan struct{})})
			f.sibling("other").inAnotherManager().reconcileUntilCalled(callClone, 3)
		},
		"while a VM on its datastore cannot be read": func(f *fixture, _ vcenter.VM) {
			f.vc.Set(f.source().Ref, vim.PropertyChange{Name: "config.hardware.device", Val: []vim.BaseVirtualDevice{}})
		},
		"while vCenter answers no read": func(f *fixture, _ vcenter.VM) {
			f.vc.Inject(vcenter.Fault{Method: "RetrievePropertiesEx", Refuse: &vim.SystemError{}})
		},
		"while its host is lost": func(f *fixture, replica vcenter.VM) {
			f.vc.Set(replica.Ref, vim.PropertyChange{Name: "runtime.connectionState", Val: vim.VirtualMachineConnectionStateDisconnected})
		},
		"if someone has renamed it": func(f *fixture, replica vcenter.VM) {
			f.Expect(vcenter.Done(f.asAdmin(replica).Rename(f.ctx, "mine"))).To(Succeed())
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, replica := unusedReplica(t)
			use(f, replica)
			f.sweepForHours()
			f.Expect(f.vc.Templates()).To(ContainElement(And(HaveField("Ref", replica.Ref), Not(Satisfy(isRetired)))))
		})
	}
}

func TestAnotherAccountsReplicaIsLeftAlone(t *testing.T) {
	f, _ := unusedReplica(t)
	f.vc.Accounts.SetPassword("other@vsphere.local", vcenter.Password)
	other := f.siblingAs("other@vsphere.local", "other").inAnotherManager()
	f.Expect(cloneAll(other)).To(BeEmpty())
	theirs := other.replica()
	other.deleteVM()
	f.sweepForHours()
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{theirs}))
}

func TestACloneThatStartsAsItsReplicaIsRetiredKeepsThat(t *testing.T) {
	f, replica := unusedReplica(t)
	other, late := f.sibling("other").inAnotherManager(), f.sibling("late")
	rename, swept := make(chan struct{}), make(chan struct{})
	f.vc.Inject(vcenter.Fault{Method: callRename, HoldTask: rename})
	go func() {
		defer close(swept)
		f.sweepAfter(grace)
	}()
	f.Eventually(f.vc.Calls).Should(HaveKey(callRename))
	f.Expect(cloneAll(other)).To(BeEmpty())
	close(rename)
	<-swept
	f.sweepForHours()
	f.Expect(other.replica()).To(And(HaveField("Ref", replica.Ref), Satisfy(isRetired)))

	f.Expect(cloneAll(late)).To(BeEmpty())
	f.Expect(late.replica()).To(And(HaveField("Name", replica.Name), Not(HaveField("Ref", replica.Ref))), "a retired replica gets no further child")
	other.deleteVM()
	other.sweepForHours()
	f.Expect(f.replicas()).To(ConsistOf(HaveField("Name", replica.Name)))
	f.Expect(f.vc.Clones.Losses()).To(BeEmpty())
}

func TestTheManagerThatAMachineMovesToDeletesItsReplica(t *testing.T) {
	f := newFixture(t, fast)
	f.Expect(cloneAll(f)).To(BeEmpty())
	f.inAnotherManager().deleteVM()
	f.sweepForHours()
	f.Expect(f.replicas()).To(BeEmpty())
}

func TestADeletionGoesOnAfterALostAnswer(t *testing.T) {
	t.Parallel()
	for _, method := range []string{callRename, callDestroy} {
		t.Run(method, func(t *testing.T) {
			f, _ := unusedReplica(t)
			hits := f.vc.InjectCounted(vcenter.Fault{Method: method, LoseAnswer: true, Times: 1})
			f.sweepForHours()
			f.Expect(hits()).To(Equal(1))
			f.Eventually(f.replicas).Should(BeEmpty())
		})
	}
}

func TestTheSweeperTriesAnOldPasswordOnce(t *testing.T) {
	f, replica := unusedReplica(t)
	f.Eventually(f.vc.Accounts.Sessions).WithArguments(f.T.Context(), vcenter.Username).Should(BeEmpty())
	f.vc.Accounts.SetPassword(vcenter.Username, "new")
	f.sweepForHours()
	f.Expect(f.vc.Accounts.FailedLogins(vcenter.Username)).To(Equal(1))
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{replica}))
	f.Expect(f.Context.Sessions.ReplicaFolders()).To(HaveLen(1), "the folder waits for a password that works")
}

func TestTheNextManagerDeletesAReplicaOnceItsAccountLogsIn(t *testing.T) {
	f, replica := unusedReplica(t)
	folders := f.Context.Sessions.ReplicaFolders()
	next := f.inAnotherManager().Context.Sessions
	f.state.tracker.Release()
	f.Eventually(f.vc.Accounts.Sessions).WithArguments(f.T.Context(), vcenter.Username).Should(BeEmpty())
	next.RecallReplicaFolders(folders)
	full := func(s *infrav1.VSphereVMSpec) { s.FastClone = nil }

	f.vc.Accounts.SetPassword("other@vsphere.local", vcenter.Password)
	f.Expect(cloneAll(f.siblingAs("other@vsphere.local", "stranger", full))).To(BeEmpty())
	f.sweepForHours()
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{replica}))
	f.Expect(next.ReplicaFolders()).To(Equal(folders))

	f.Expect(cloneAll(f.sibling("unlinked", full))).To(BeEmpty())
	f.sweepForHours()
	f.Expect(f.replicas()).To(BeEmpty())
	f.Expect(next.ReplicaFolders()).To(BeEmpty())
}

func TestGivingUpOnOneReplicaForgetsNoOther(t *testing.T) {
	f, unused := unusedReplica(t)
	larger := f.sibling("larger", func(s *infrav1.VSphereVMSpec) { s.DiskGiB = 50 })
	f.Expect(cloneAll(larger)).To(BeEmpty())
	const tries = 24
	f.vc.Inject(vcenter.Fault{Method: callRename, Refuse: &vim.NoPermission{}, Times: tries})
	for range tries + 2 {
		f.sweepAfter(grace, larger)
	}
	larger.deleteVM()
	f.sweepForHours()
	f.Expect(f.replicas()).To(Equal([]vcenter.VM{unused}))
}
