package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	vim "github.com/vmware/govmomi/vim25/types"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func beLinkedWith(sizeGiB int) OmegaMatcher {
	return And(HaveField("Linked", true), HaveField("GiB", BeEquivalentTo(sizeGiB)))
}

func (f *fixture) fleet(size int) []*fixture {
	all := []*fixture{f}
	for i := 1; i < size; i++ {
		all = append(all, f.sibling(fmt.Sprint("node-", i)))
	}
	return all
}

func (f *fixture) source() vcenter.VM {
	templates := f.vc.Templates()
	return templates[slices.IndexFunc(templates, func(vm vcenter.VM) bool { return vm.Name == f.vm.Spec.Template })]
}

func TestMachinesThatAskAtOnceShareOneReplica(t *testing.T) {
	f := newFixture(t, fast, func(s *infrav1.VSphereVMSpec) { s.CustomVMXKeys = map[string]string{"guestinfo.tenant": "first"} })
	source, fleet := f.source(), f.fleet(5)
	fleet = append(fleet, f.sibling("other", func(s *infrav1.VSphereVMSpec) {
		s.CustomVMXKeys, s.NumCPUs, s.Datastore, s.DataDisks = nil, 4, vcenter.Datastore, []infrav1.VSphereDisk{{Name: "data", SizeGiB: 5}}
	}))
	copied := make(chan struct{})
	f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: copied, Times: 1})
	for _, m := range fleet {
		f.Eventually(m.reconcile).Should(steps.BeWait(infrav1.WaitingForReplicaReason))
	}
	f.Eventually(f.vc.Calls).Should(HaveKey(callClone))
	f.deleteVM() // The one that started the copy.
	close(copied)

	f.Expect(cloneAll(fleet[1:]...)).To(BeEmpty())
	f.Expect(f.copiedDisks()).To(Equal(1))
	f.Expect(f.replicas()).To(HaveLen(1))
	for _, m := range fleet[1:] {
		f.Expect(m.own().Disks[0]).To(beLinkedWith(40))
		f.Expect(m.own().NICs).To(HaveLen(1))
		f.Expect(m.own().ExtraConfig[record.ReplicaKey]).To(BeEmpty())
		f.Expect(m.vm.Status).To(And(HaveField("Replica", m.replica().Name), HaveField("CloneMode", infrav1.LinkedClone)))
	}
	f.Expect(fleet[5].own().ExtraConfig).NotTo(HaveKey("guestinfo.tenant"), "nothing of one machine's spec may reach another's")
	f.Expect(f.source()).To(Equal(source))
	f.Expect(f.vc.History(source.Name)).To(BeEmpty())
}

func TestOneReplicaIsMadeThroughFaults(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]vcenter.Fault{
		"the copy's answer is lost":     {Method: callClone, LoseAnswer: true},
		"the copy's task vanishes":      {Method: callClone, Vanish: true},
		"the copy fails":                {Method: callClone, FailTask: &vim.SystemError{}},
		"the snapshot's answer is lost": {Method: callSnapshot, LoseAnswer: true},
		"the snapshot's task vanishes":  {Method: callSnapshot, Vanish: true},
		"the snapshot fails":            {Method: callSnapshot, FailTask: &vim.SystemError{}},
		"the marking's answer is lost":  {Method: callMark, LoseAnswer: true},
		"the session ends":              {Method: callSnapshot, Refuse: &vim.NotAuthenticated{}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, fast)
			fault.Times = 1
			hits, fleet := f.vc.InjectCounted(fault), f.fleet(3)
			cloneAll(fleet...)
			f.Expect(hits()).To(Equal(1))
			f.Expect(f.copiedDisks()).To(Equal(1))
			f.Expect(f.vc.Clones.Children(f.replica().Ref)).To(HaveLen(3))
		})
	}
}

func TestManagersThatKnowNothingOfEachOtherMakeOneReplica(t *testing.T) {
	t.Parallel()
	for _, method := range []string{callClone, callSnapshot} {
		t.Run("during "+method, func(t *testing.T) {
			f := newFixture(t, fast)
			finish := make(chan struct{})
			f.vc.Inject(vcenter.Fault{Method: method, HoldTask: finish, Times: 1})
			f.reconcileUntilCalled(method, 1)
			other := f.sibling("other").inAnotherManager()
			f.Eventually(other.reconcile).Should(steps.BeWait(infrav1.WaitingForReplicaReason))
			f.Consistently(f.vc.Calls, "700ms").Should(HaveKeyWithValue(method, 1))
			f.state.tracker.Release() // The first manager goes no further.
			close(finish)
			f.Expect(cloneAll(other)).To(BeEmpty())
			f.Expect(cloneAll(f.inAnotherManager())).To(BeEmpty())
			f.Expect(f.copiedDisks()).To(Equal(1))
			f.Expect(f.vc.History(f.replica().Name)).To(Equal([]string{callClone, callSnapshot}))
		})
	}
}

func TestWhatDiffersHasAReplicaOfItsOwn(t *testing.T) {
	f := newFixture(t, fast)
	f.vc.Accounts.SetPassword("other@vsphere.local", vcenter.Password)
	fleet := []*fixture{
		f, f.siblingAs("other@vsphere.local", "account"),
		f.sibling("size", func(s *infrav1.VSphereVMSpec) { s.DiskGiB = 50 }),
		f.sibling("datastore", func(s *infrav1.VSphereVMSpec) { s.Datastore = vcenter.FirstMember }),
		f.sibling("policy", func(s *infrav1.VSphereVMSpec) {
			s.Datastore, s.StoragePolicyName = vcenter.Datastore, vcenter.StoragePolicy
		}),
		f.sibling("folder", func(s *infrav1.VSphereVMSpec) { s.Folder, s.CreateFolder = "theirs", new(true) }),
		f.sibling("snapshot", func(s *infrav1.VSphereVMSpec) { s.Template, s.Snapshot = vcenter.Template, vcenter.TemplateSnapshot }),
		f.sibling("disks", func(s *infrav1.VSphereVMSpec) {
			s.Template, s.AdditionalDisksGiB = vcenter.TwoDiskTemplate, []int32{30}
		}),
	}
	f.Expect(cloneAll(fleet...)).To(BeEmpty())
	for _, m := range fleet {
		f.Expect(f.vc.Clones.Children(m.replica().Ref)).To(Equal([]string{m.vm.Name}))
		f.Expect(m.replica().Datastore).To(Equal(m.own().Datastore))
	}
	f.Expect(fleet[7].own().Disks).To(HaveExactElements(beLinkedWith(40), beLinkedWith(30)))
}

func TestADatastoreClusterGetsOneReplicaOnEachDatastoreThatIsUsed(t *testing.T) {
	f := newFixture(t, fast, func(s *infrav1.VSphereVMSpec) { s.Datastore = vcenter.DatastoreCluster })
	f.vc.Storage.SetRecommended(vcenter.SecondMember)
	fleet := f.fleet(3)
	f.Expect(cloneAll(fleet...)).To(BeEmpty())
	f.vc.Storage.SetRecommended(vcenter.FirstMember)
	late := f.sibling("late")
	f.Expect(cloneAll(late)).To(BeEmpty())
	f.Expect(f.vc.Clones.Copied()).To(And(HaveLen(2), HaveEach(HaveField("Disks", 1))))
	f.Expect(f.replica().Datastore).To(And(Equal(vcenter.SecondMember), Equal(f.own().Datastore)))
	f.Expect(late.replica().Datastore).To(And(Equal(vcenter.FirstMember), Equal(late.own().Datastore)))
}

func TestACopyThatFindsNoSpaceFailsForAllThatWait(t *testing.T) {
	f, copying := newFixture(t, fast), make(chan struct{})
	f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: copying, FailTask: &vim.NoDiskSpace{}, Times: 1})
	fleet := f.fleet(3)
	for _, machine := range fleet {
		machine.reconcileUntilCalled(callClone, 1)
	}
	close(copying)
	f.Expect(cloneAll(fleet...)).To(And(HaveLen(3), HaveEach(HavePrefix(infrav1.ReplicaFailedReason))))
}

func TestAnImageIsLinkedToo(t *testing.T) {
	f := newFixture(t, fast, fromImage)
	f.Expect(f.importImage()).To(Succeed())
	f.Expect(cloneAll(f)).To(BeEmpty())
	f.Expect(f.own().Disks).To(ConsistOf(beLinkedWith(40)))
	f.Expect(f.replica().ExtraConfig[record.ImageKey]).To(BeEmpty())
}

func TestNewMachinesGetANewReplica(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*fixture){
		"when the template is reconfigured": func(f *fixture) {
			f.vc.Set(f.source().Ref, vim.PropertyChange{Name: "config.changeVersion", Val: "later"})
		},
		"when the template's disk is written to": func(f *fixture) {
			f.editSourceDisk(func(backing *vim.VirtualDiskFlatVer2BackingInfo) { backing.ContentId = "later" })
		},
		"when another template takes its name": func(f *fixture) {
			f.Expect(vcenter.Done(f.asAdmin(f.source()).Rename(f.ctx, "old"))).To(Succeed())
			next := object.NewVirtualMachine(f.vc.Admin.Client, f.vc.Ref("VirtualMachine", vcenter.Template))
			f.Expect(vcenter.Done(next.Rename(f.ctx, vcenter.FlatTemplate))).To(Succeed())
		},
		"when the replica is gone": func(f *fixture) {
			f.Expect(vcenter.Done(f.asAdmin(f.replica()).Destroy(f.ctx))).To(Succeed())
		},
		"when the replica has lost its snapshot": func(f *fixture) {
			f.Expect(vcenter.Done(f.asAdmin(f.replica()).RemoveAllSnapshot(f.ctx, nil))).To(Succeed())
		},
		"when the replica is inaccessible": func(f *fixture) {
			f.vc.Set(f.replica().Ref, vim.PropertyChange{Name: "runtime.connectionState", Val: vim.VirtualMachineConnectionStateInaccessible})
		},
		"when a file of the replica is missing": func(f *fixture) {
			f.vc.Inject(vcenter.Fault{Method: callClone, FailTask: &vim.FileNotFound{FileFault: vim.FileFault{File: f.own().Disks[0].Base}}, Times: 1})
		},
		"when a clone fails while the replica's host is in maintenance": func(f *fixture) {
			f.vc.Hosts.SetState(f.replica().Host, vcenter.HostInMaintenance)
			f.vc.Inject(vcenter.Fault{Method: callClone, FailTask: &vim.InvalidState{}, Times: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, fast)
			f.Expect(cloneAll(f)).To(BeEmpty())
			old := f.replica()
			change(f)
			second := f.sibling("second")
			cloneAll(second)
			f.Expect(second.replica().Ref).NotTo(Equal(old.Ref))
			restarted := f.sibling("third").inAnotherManager()
			f.Expect(cloneAll(restarted)).To(BeEmpty())
			f.Expect(restarted.replica().Ref).To(Equal(second.replica().Ref))
			f.Expect(f.copiedDisks()).To(Equal(2))
		})
	}
}

func (f *fixture) editSourceDisk(change func(*vim.VirtualDiskFlatVer2BackingInfo)) {
	devices, err := f.asAdmin(f.source()).Device(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	backing, _ := vmspec.DisksOf(devices)[0].Backing.(*vim.VirtualDiskFlatVer2BackingInfo)
	change(backing)
	f.vc.Set(f.source().Ref, vim.PropertyChange{Name: "config.hardware.device", Val: []vim.BaseVirtualDevice(devices)})
}

func TestAFaultOfTheMachinesOwnCostsNoReplica(t *testing.T) {
	f := newFixture(t, fast)
	f.Expect(cloneAll(f)).To(BeEmpty())
	f.vc.Inject(vcenter.Fault{Method: callClone, FailTask: &vim.CannotAccessNetwork{}, Times: 1})
	f.vc.Inject(vcenter.Fault{Method: callClone, FailTask: &vim.FileNotFound{FileFault: vim.FileFault{File: "[a] second/second.vmx"}}, Times: 1})
	second := f.sibling("second")
	f.Expect(cloneAll(second)).To(HaveLen(2))
	f.Expect(second.replica().Ref).To(Equal(f.replica().Ref))
}

func TestAFailedCopyIsOnlyItsStartersFailure(t *testing.T) {
	f := newFixture(t, fast)
	fail, other := make(chan struct{}), f.sibling("other")
	f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: fail, FailTask: &vim.InvalidHostState{}, Times: 1})
	f.reconcileUntilCalled(callClone, 1)
	f.Eventually(other.reconcile).Should(steps.BeWait(infrav1.WaitingForReplicaReason))
	close(fail)
	f.Expect(cloneAll(other)).To(BeEmpty())
	f.Expect(cloneAll(f)).To(ConsistOf(And(HavePrefix(infrav1.ReplicaFailedReason), ContainSubstring("InvalidHostState"))))
	f.Expect(f.replica().Ref).To(Equal(other.replica().Ref))
}

func TestNoReplicaIsFinishedForAMachineThatIsPaused(t *testing.T) {
	f := newFixture(t, fast)
	copied := make(chan struct{})
	f.vc.Inject(vcenter.Fault{Method: callClone, HoldTask: copied, Times: 1})
	f.reconcileUntilCalled(callClone, 1)
	f.state.tracker.ReleasePermits()
	close(copied)
	f.Eventually(f.replicas).Should(HaveLen(1))
	f.Consistently(f.vc.Calls, "700ms").ShouldNot(HaveKey(callSnapshot))
	f.Expect(cloneAll(f)).To(BeEmpty())
	f.Expect(f.copiedDisks()).To(Equal(1))
}

func (f *fixture) expectFullClone(why string) {
	f.T.Helper()
	f.Expect(f.own().Disks).To(ConsistOf(And(HaveField("Linked", false), HaveField("GiB", BeEquivalentTo(40)))))
	f.Expect(conditions.Get(f.vm, infrav1.FastClonedCondition)).To(And(HaveField("Reason", infrav1.CannotLinkReason), HaveField("Message", ContainSubstring(why))))
	f.Expect(f.Events()).To(ContainElement(And(HavePrefix("Warning "+infrav1.CannotLinkReason), ContainSubstring(why))))
}

func TestAMachineThatCannotBeLinkedIsAFullCloneAndSaysWhy(t *testing.T) {
	t.Parallel()
	type spec = infrav1.VSphereVMSpec
	for why, s := range map[string]scenario{
		"cryptoKeyID give each VM a key": {spec: func(s *spec) { s.CryptoProfile, s.CryptoKeyID = vcenter.EncryptionPolicy, vcenter.KeyProvider }},
		`Policy" gives each VM a key`:    {spec: func(s *spec) { s.StoragePolicyName = vcenter.EncryptionPolicy }},
		"is encrypted":                   {prepare: encryptTemplate},
		"DirectPath": {spec: func(s *spec) {
			s.PCIDevices = []infrav1.PCIDeviceSpec{{VendorID: new(int32(1)), DeviceID: new(int32(2))}}
		}},
		"Storage DRS is automated": {spec: func(s *spec) { s.Datastore = vcenter.DatastoreCluster }, prepare: func(f *fixture) {
			f.vc.Storage.SetRecommended(vcenter.FirstMember)
			automated := vim.StorageDrsConfigInfo{PodConfig: vim.StorageDrsPodConfigInfo{Enabled: true, DefaultVmBehavior: "automated"}}
			f.vc.Set(f.vc.Ref("StoragePod", vcenter.DatastoreCluster), vim.PropertyChange{Name: "podStorageDrsEntry", Val: &vim.PodStorageDrsEntry{StorageDrsConfig: automated}})
		}},
		"is an OVF item": {spec: func(s *spec) { s.Template, s.Datastore = vcenter.LibraryOVF, vcenter.Datastore }},
		"has a disk that is independent": {prepare: func(f *fixture) {
			f.editSourceDisk(func(backing *vim.VirtualDiskFlatVer2BackingInfo) { backing.DiskMode = "independent_persistent" })
		}},
		"is not powered off": {prepare: func(f *fixture) {
			f.vc.Set(f.source().Ref, vim.PropertyChange{Name: "runtime.powerState", Val: vim.VirtualMachinePowerStatePoweredOn})
		}},
	} {
		t.Run(why, func(t *testing.T) {
			f := newFixture(t, fast, func(vm *spec) {
				if s.spec != nil {
					s.spec(vm)
				}
			})
			if s.prepare != nil {
				s.prepare(f)
			}
			cloneAll(f)
			f.expectFullClone(why)
			f.Expect(f.replicas()).To(BeEmpty())
		})
	}
}

func TestWithoutAPrivilegeAMachineIsAFullCloneAndNoReplicaIsBegun(t *testing.T) {
	t.Parallel()
	for _, id := range inspect.ReplicaPrivileges {
		t.Run(id, func(t *testing.T) {
			s := features["fastClone"]
			f, listed := s.start(t)
			f.Expect(s.grant(f, listed, documented{id: id, role: "VM folder"})).NotTo(BeEmpty())
			f.Expect(cloneAll(f)).To(BeEmpty())
			f.expectFullClone("the account lacks " + id + " on /DC0/vm/" + vcenter.Folder)
			f.Expect(f.replicas()).To(BeEmpty())
		})
	}
}

func TestAReplicaThatKeepsFailingEndsInAFullClone(t *testing.T) {
	f := newFixture(t, fast)
	f.vc.Inject(vcenter.Fault{Method: callSnapshot, FailTask: &vim.SnapshotFault{}})
	f.Expect(cloneAll(f)).To(And(HaveLen(3), HaveEach(And(HavePrefix(infrav1.ReplicaFailedReason), ContainSubstring("SnapshotFault")))))
	f.expectFullClone("3 attempts have failed, the last with taking a snapshot")
	f.Expect(f.replicas()).To(HaveLen(1))
	f.sweepForHours(f)
	f.Expect(f.replicas()).To(BeEmpty(), "one that was never finished goes too")
}

func TestAReplicaIsNobodysTemplate(t *testing.T) {
	f := newFixture(t, fast)
	f.Expect(cloneAll(f)).To(BeEmpty())
	replica := f.replica()
	for i, name := range []string{replica.Name, vcenter.Folder + "/" + replica.Name, replica.InstanceUUID, replica.Ref.String()} {
		m := f.sibling(fmt.Sprint("named-", i), func(s *infrav1.VSphereVMSpec) { s.Template, s.FastClone = name, nil })
		f.Expect(m.reconcileUntil(func(error) bool { return m.vm.Status.VMRef != "" })).To(MatchError(MatchRegexp("is a replica|was not found")))
	}
	pattern := f.sibling("pattern", func(s *infrav1.VSphereVMSpec) { s.Template = "*" + vcenter.FlatTemplate + "*" })
	f.Expect(cloneAll(pattern)).To(BeEmpty())
	f.Expect(pattern.replica().Ref).To(Equal(replica.Ref))
}

func TestWhatOnlyLooksLikeAReplicaIsNeitherClonedNorDeleted(t *testing.T) {
	f := newFixture(t, fast)
	f.Expect(cloneAll(f)).To(BeEmpty())
	first := f.replica()
	f.deleteVM()
	f.sweepForHours()

	folder, err := f.vc.Finder.Folder(f.ctx, vcenter.Folder)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(f.vc.CreateVM(f.ctx, folder, first.Name)).NotTo(BeNil())
	copied, err := f.vc.CreateVM(f.ctx, folder, "copy")
	f.Expect(err).NotTo(HaveOccurred())
	marker := vmspec.ExtraConfig(map[string]string{record.ReplicaKey: first.ExtraConfig[record.ReplicaKey]})
	f.Expect(vcenter.Done(copied.Reconfigure(f.ctx, vim.VirtualMachineConfigSpec{ExtraConfig: marker}))).To(Succeed())
	secondName := strings.TrimSuffix(first.Name, "1") + "2"
	squatter := f.sibling("squatter", func(s *infrav1.VSphereVMSpec) { s.Folder, s.CreateFolder = vcenter.Folder+"/"+secondName, new(true) })
	f.Expect(squatter.reconcileUntil(func(error) bool { return squatter.vm.Status.VMRef != "" })).To(MatchError(ContainSubstring("kept for replicas")))

	second := f.sibling("second")
	f.Expect(cloneAll(second)).To(BeEmpty())
	f.Expect(second.replica().Name).To(Equal(secondName))
	second.deleteVM()
	f.sweepForHours()
	f.Expect(f.vc.VMs()).To(ConsistOf(HaveField("Name", first.Name), HaveField("Name", "copy")))
}
