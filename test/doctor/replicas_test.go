package doctor_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

func cloneByHand(source, name string, spec types.VirtualMachineCloneSpec) *object.VirtualMachine {
	GinkgoHelper()
	pool, err := vc.Finder.ResourcePool(ctx, vcenter.ResourcePool)
	Expect(err).NotTo(HaveOccurred())
	spec.Location.Pool = new(pool.Reference())
	folder := object.NewFolder(vc.Admin.Client, vc.Ref("Folder", vcenter.Folder))
	Expect(vcenter.Done(object.NewVirtualMachine(vc.Admin.Client, vc.Ref("VirtualMachine", source)).Clone(ctx, folder, name, spec))).To(Succeed())
	return object.NewVirtualMachine(vc.Admin.Client, vc.Ref("VirtualMachine", name))
}

// addReplica makes one as a manager would, with its label in its name, and links VMs to it.
func addReplica(label, account string, children ...string) *object.VirtualMachine {
	GinkgoHelper()
	marker := record.ReplicaMarker{Key: strings.Repeat("0", 64), Account: account, Folder: vc.Ref("Folder", vcenter.Folder).Value, Source: "/DC0/vm/" + vcenter.FlatTemplate, Disks: 1}
	text, err := json.Marshal(marker)
	Expect(err).NotTo(HaveOccurred())
	name, keys := marker.Name(label, 1), []types.BaseOptionValue{&types.OptionValue{Key: record.ReplicaKey, Value: string(text)}}
	replica := cloneByHand(vcenter.FlatTemplate, name, types.VirtualMachineCloneSpec{Config: &types.VirtualMachineConfigSpec{ExtraConfig: keys}})
	Expect(vcenter.Done(replica.CreateSnapshot(ctx, record.ReplicaSnapshot, "", false, false))).To(Succeed())
	Expect(replica.MarkAsTemplate(ctx)).To(Succeed())
	snapshot, err := replica.FindSnapshot(ctx, record.ReplicaSnapshot)
	Expect(err).NotTo(HaveOccurred())
	for _, child := range children {
		move := types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
		cloneByHand(name, child, types.VirtualMachineCloneSpec{Snapshot: snapshot, Location: types.VirtualMachineRelocateSpec{DiskMoveType: string(move)}})
	}
	return replica
}

var _ = Describe("With fastClone, the doctor", func() {
	var d *draft
	var workers *infrav1.VSphereMachineSpec
	BeforeEach(func() {
		d = newDraft()
		workers = &add(d, infrav1.GroupVersion, "VSphereMachineTemplate", "team", "workers", &infrav1.VSphereMachineTemplate{}).Spec.Template.Spec
		d.machine.DeepCopyInto(workers)
		workers.Template, workers.DiskGiB, workers.FastClone = vcenter.FlatTemplate, 40, new(true)
		d.workers.Spec.Template.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: "VSphereMachineTemplate", Name: "workers"}
	})

	It("says what is wrong with each of the account's replicas", func() {
		addReplica("sound", vcenter.Username, "first", "second")
		vc.Set(addReplica("lost", vcenter.Username).Reference(), types.PropertyChange{Name: "runtime.connectionState", Val: types.VirtualMachineConnectionStateInaccessible})
		for _, replica := range []*object.VirtualMachine{addReplica("merged", vcenter.Username, "victim"), addReplica("bare", vcenter.Username), addReplica("theirs", "other@vsphere.local")} {
			Expect(vcenter.Done(replica.RemoveAllSnapshot(ctx, nil))).To(Succeed())
		}
		report := d.examine()
		Expect(report.Findings).To(ContainElement(finding(doctor.OK, doctor.CheckReplica, "_sound_", "copy of /DC0/vm/ubuntu-flat has 2 linked clones")))
		Expect(flaws(report)).To(ConsistOf(
			finding(doctor.Warning, doctor.CheckReplica, "_lost_", "is inaccessible"),
			finding(doctor.Warning, doctor.CheckReplica, "_merged_", "replace the machines victim"),
			finding(doctor.Warning, doctor.CheckReplica, "_bare_", "has lost its snapshot"),
		))

		workers.FastClone = nil
		Expect(d.examine().Findings).NotTo(ContainElement(HaveField("Check", doctor.CheckReplica)))
	})

	It("counts the template's space once, for the replica", func() {
		set("VirtualMachine", vcenter.FlatTemplate, "summary.storage", types.VirtualMachineStorageSummary{Committed: 7 * gib})
		d.workers.Spec.Replicas, workers.MemoryMiB, workers.Datastore = new(int32(50)), 1024, vcenter.FirstMember
		Expect(d.examine().Findings).To(ContainElement(finding(doctor.OK, doctor.CheckSpace, "50 machines would take 57.0 GiB at first")))
	})

	It("names a privilege that replicas need", func() {
		vc.Accounts.Deny(vcenter.Username, vc.Ref("Folder", vcenter.Folder), "VirtualMachine.State.CreateSnapshot")
		Expect(flaws(d.examine())).To(ContainElement(And(HaveField("Check", doctor.CheckPrivileges), HaveField("Message", MatchRegexp("CreateSnapshot.*fastClone")))))
	})

	It("says why a machine would be a full clone", func() {
		workers.CryptoProfile = vcenter.EncryptionPolicy
		Expect(flaws(d.examine())).To(ConsistOf(finding(doctor.Warning, doctor.CheckTemplate, "team/workers", "full clone", "a key of its own")))
	})

	It("warns of a control plane that has it", func() {
		d.machine.FastClone = new(true)
		Expect(flaws(d.examine())).To(ConsistOf(finding(doctor.Warning, doctor.CheckReplica, "team/demo", "etcd")))
	})
})
