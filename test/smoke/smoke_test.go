package main

import (
	"encoding/pem"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("make smoke", func() {
	It("tries every feature, ends no session but its manager's, and leaves nothing", func() {
		env["VSPHERE_SERVER"], env["VSPHERE_FOLDER"], env["VSPHERE_TEMPLATE"] = " HTTPS://"+vc.Server+"/sdk\r\n", "Kubernetes/", vcenter.TwoDiskTemplate
		colleague, err := vc.LogIn(ctx)
		Expect(err).NotTo(HaveOccurred())
		output := finish(makeSmoke(), 0)
		Expect(output).To(And(ContainSubstring("runs at 198.18."), ContainSubstring("PASSED")))

		doc, name := readReport(output, vcenter.TwoDiskTemplate), runName(output)
		Expect(doc.with(passed)).To(HaveLen(len(features) - 1))
		Expect(doc.Vesper.Version).To(HavePrefix("v"))
		Expect(doc.VCenter).To(Equal(&product{Version: "8.0.3", Build: vc.Admin.ServiceContent.About.Build}))
		Expect(doc.Site.ComputeClustersByDRS).To(Equal(map[string]int{"fullyAutomated": 2}))
		Expect(doc.Site.NetworksBySwitch).To(And(HaveKeyWithValue("standard", 1), HaveKey("distributed")))
		Expect(doc.Site.Used).To(Equal(&siteUsed{Template: "no snapshot", HardwareVersion: "vmx-15", DRS: "fullyAutomated", Datastore: "OTHER", Switch: "standard"}))
		Expect(doc.row(fullClone).Seconds).To(BeNumerically(">", 0))

		Expect(vc.Calls()).To(HaveKeyWithValue("CloneVM_Task", 6), "four machines, the base of the linked ones, and a replica")
		Expect(vc.History(name + "-1")).To(ContainElements(vcenter.AttachTags, vcenter.AddModuleMembers, "ShutdownGuest"))
		Expect(vc.History(name + "-3")).To(HaveExactElements("CloneVM_Task", "ReconfigVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "Destroy_Task"))
		Expect(vc.DestroyedDisks()).To(ContainElement(ContainSubstring(name + "-disk/")))
		Expect(vc.History(vcenter.TwoDiskTemplate)).To(BeEmpty())
		Expect(vc.Calls()).To(HaveKeyWithValue("CreateSnapshot_Task", 2))
		Expect(vc.Calls()).To(HaveKeyWithValue("Rename_Task", 1), "the replica is deleted as the manager would")
		Expect(vc.Clones.Losses()).To(BeEmpty())
		Expect(colleague.SessionManager.UserSession(ctx)).NotTo(BeNil())
		Expect(vc.Calls()["Logout"]).To(BeNumerically(">=", vc.Calls()["Login"]-3), "only the colleague, and a manager that is slow to stop, stay logged in")
		expectNothingLeft()
		Expect(os.ReadDir(env["TMPDIR"])).To(BeEmpty())
	})

	It("skips what a restricted account and a bare site rule out, here with a CA file and a static address", func() {
		env["SMOKE_CA_FILE"], env["VSPHERE_TLS_THUMBPRINT"], env["SMOKE_ADDRESS"] = filepath.Join(GinkgoT().TempDir(), "ca.pem"), "", "192.0.2.7/24"
		Expect(os.WriteFile(env["SMOKE_CA_FILE"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: vc.Certificate.Raw}), 0o600)).To(Succeed())
		env["VSPHERE_TEMPLATE"], env["VSPHERE_RESOURCE_POOL"] = vcenter.FlatTemplate, vcenter.StandalonePool
		vc.Storage.SetNoncompliant(vcenter.Datastore)
		grantTheLeast()
		output := finish(start("bin/smoke"), 0)
		Expect(output).To(ContainSubstring("runs at 192.0.2.7"))
		doc := readReport(output)
		reasons := map[feature]string{
			linkedClone:   "the template has no snapshot, and the account lacks VirtualMachine.State.CreateSnapshot on the VM folder",
			fastClone:     "VirtualMachine.State.CreateSnapshot on the VM folder",
			diskGrowth:    "the account lacks VirtualMachine.Config.DiskExtend on the VM folder",
			tagging:       "InventoryService.Tagging.DeleteCategory on the vCenter",
			clusterModule: "standalone host", storagePolicy: "no storage policy", foreignDisk: "VirtualMachine.Config.AddExistingDisk",
		}
		Expect(doc.with(skipped)).To(HaveLen(len(reasons)))
		for f, reason := range reasons {
			Expect(doc.row(f).Reason).To(ContainSubstring(reason))
		}
		Expect(doc.Site.Used.DRS).To(Equal("standalone host"))
		expectNothingLeft()
	})

	It("goes on after failures, and reports vCenter's words without the names in them", func() {
		env["VSPHERE_USERNAME"], env["VSPHERE_PASSWORD"], env["VSPHERE_TEMPLATE"] = `QUOKKA\wombat`, "correct primary question", "Zanzibar Gold"
		vc.Accounts.SetPassword(env["VSPHERE_USERNAME"], env["VSPHERE_PASSWORD"])
		rename(vc.Ref("VirtualMachine", vcenter.FlatTemplate), env["VSPHERE_TEMPLATE"])
		rename(vc.Ref("ClusterComputeResource", vcenter.SecondCluster), "Secret Zone")
		rename(vc.Ref("HostSystem", "DC0_C0_H0"), "esx-okapi.tapir.example")
		words := types.MethodFault{FaultMessage: []types.LocalizableMessage{{Message: "Unable to access file [LocalDS_0] ZANZIBAR%20GOLD/a.vmdk since it is locked by " +
			"ESX-OKAPI.tapir.example (198.51.100.9) in SECRET ZONE on vm network for wombat@quokka with Correct Primary Question at " + vc.Server + ", " +
			vc.Thumbprint() + ", 4210c0de-aaaa-bbbb-cccc-0123456789ab, Narwhal."}}}
		vc.Inject(vcenter.Fault{Method: "CloneVM_Task", Times: 1, FailTask: &types.FileLocked{FileFault: types.FileFault{VimFault: types.VimFault{MethodFault: words}}}})
		vc.Inject(vcenter.Fault{Method: "CreateSnapshot_Task", Refuse: &types.SnapshotFault{VimFault: types.VimFault{MethodFault: words}}})
		vc.Inject(vcenter.Fault{Method: vcenter.AttachTags, Status: http.StatusInternalServerError})
		output := finish(start("bin/smoke"), 1)
		Expect(output).To(And(ContainSubstring("Narwhal"), ContainSubstring("FAILED"), ContainSubstring("The manager's log is")))

		doc := readReport(output, "quokka", "wombat", "zanzibar", "gold", "okapi", "tapir", "narwhal", "secret", "zone", "correct", "primary", "question")
		Expect(doc.with(failed)).To(ConsistOf(combination, tagging, linkedClone, fastClone))
		Expect(doc.with(skipped)).To(BeEmpty())
		Expect(doc.row(combination)).To(And(HaveField("Fault", "FileLocked"), HaveField("Error", ContainSubstring("Unable to access file *** since it is locked by"))))
		Expect(doc.row(linkedClone).Fault).To(Equal("SnapshotFault"))
		Expect(doc.row(tagging).Ready).To(HaveValue(And(
			HaveField("Kind", "VSphereVM"), HaveField("Status", "False"), HaveField("Message", MatchRegexp("attaching tags to VM .* 500 Internal Server Error")),
		)))
		expectNothingLeft()
	})

	It("waits for a clone in flight after Ctrl-C, and cleans up", func() {
		env["VSPHERE_USERNAME"], env["VSPHERE_PASSWORD"] = "smoker", ownPassword
		vc.Accounts.SetPassword("smoker", ownPassword)
		finishClone := holdClone()
		session := makeSmoke()
		Eventually(vc.Modules.All).Should(HaveLen(1))
		Eventually(vc.Calls).Should(HaveKey("CloneVM_Task"))
		Expect(vc.Tags.Names()).To(HaveLen(len(theirTags) + 2))
		expectPasswordOnlyInPrivateFile()
		Expect(syscall.Kill(-session.Command.Process.Pid, syscall.SIGINT)).To(Succeed())
		Eventually(session).Should(gbytes.Say("Cleaning up the machine"))
		finishClone()
		output := finish(session, 128+int(syscall.SIGINT), 2) // make ignores the signal if the tests run in the background.
		doc := readReport(output, "smoker", ownPassword)
		Expect(doc.row(combination).Error).To(ContainSubstring("interrupted"))
		Expect(doc.row(lostSession).Reason).To(Equal("the run was interrupted"))
		Expect(doc.row(cleanup).Outcome).To(Equal(passed))
		Expect(vc.History(runName(output) + "-1")).To(ContainElements("CloneVM_Task", "Destroy_Task"))
		expectNothingLeft()
	})

	It("does not start if the report cannot be written", func() {
		env["SMOKE_REPORT"] = GinkgoT().TempDir()
		Expect(finish(start("bin/smoke"), 2)).To(ContainSubstring("SMOKE_REPORT"))
		Expect(vc.Calls()).To(BeEmpty())
	})

	It("names the variables that are missing before it builds, and has no default server", func() {
		delete(env, "VSPHERE_SERVER")
		env["VSPHERE_NETWORK"] = " \n"
		Expect(finish(start("make", "smoke"), 2)).To(And(ContainSubstring("Set VSPHERE_SERVER, VSPHERE_NETWORK in"), Not(ContainSubstring("Building"))))
		Expect(finish(start("bin/smoke"), 2)).To(ContainSubstring("set VSPHERE_SERVER, VSPHERE_NETWORK in"))
	})

	DescribeTable("makes nothing but the report when a setting is wrong", func(name, value string, status, logins int, words string) {
		env[name] = value
		output := finish(start("bin/smoke"), status)
		Expect(output).To(ContainSubstring(words))
		Expect(readReport(output, "absent.pem").with(failed)).To(ConsistOf(setup))
		Expect(vc.Calls()["Login"]).To(Equal(logins))
		Expect(vc.Calls()).NotTo(HaveKey("CreateFolder"))
	},
		Entry("no thumbprint", "VSPHERE_TLS_THUMBPRINT", "", 1, 0, "is not trusted"),
		Entry("another thumbprint", "VSPHERE_TLS_THUMBPRINT", strings.Repeat("AB", 20), 1, 0, "matches no thumbprint"),
		Entry("a password", "VSPHERE_PASSWORD", "wrong", 1, 1, "InvalidLogin"),
		Entry("a template", "VSPHERE_TEMPLATE", "ubunto", 1, 2, `"ubunto" was not found`),
		Entry("an address", "SMOKE_ADDRESS", "192.0.2.7", 2, 0, "SMOKE_ADDRESS"),
		Entry("a timeout", "SMOKE_TIMEOUT", "20", 2, 0, "SMOKE_TIMEOUT"),
		Entry("too little time", "SMOKE_TIMEOUT", "1ns", 1, 0, "not done within SMOKE_TIMEOUT"),
		Entry("a CA file", "SMOKE_CA_FILE", "absent.pem", 2, 0, "SMOKE_CA_FILE"),
	)
})

// ownPassword differs from that of the idle vCenter, which the run's sandbox has.
const ownPassword = "kept-out-of-etcd" //nolint:gosec // It opens a simulator on loopback.

// expectPasswordOnlyInPrivateFile searches all that a run has written so far, etcd's data included.
func expectPasswordOnlyInPrivateFile() {
	GinkgoHelper()
	found, err := exec.CommandContext(ctx, "grep", "-rlsF", ownPassword, env["TMPDIR"]).Output()
	files := strings.Fields(string(found))
	Expect(files).To(ConsistOf(ContainSubstring("-account-")), "%v", err)
	Expect(os.Stat(files[0])).To(HaveField("Mode()", os.FileMode(0o600)))
}

func gate() (<-chan struct{}, func()) {
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	DeferCleanup(open)
	return opened, open
}

func holdClone() (finish func()) {
	until, finish := gate()
	vc.Inject(vcenter.Fault{Method: "CloneVM_Task", HoldTask: until})
	return finish
}

func rename(ref types.ManagedObjectReference, name string) {
	GinkgoHelper()
	Expect(ref).NotTo(BeZero())
	vc.Set(ref, types.PropertyChange{Name: "name", Val: name})
}

// grantTheLeast leaves the account with what a full clone on the standalone host needs, and with the right to see storage policies.
func grantTheLeast() {
	onFolder := []string{"Folder.Create", "Folder.Delete"}
	for _, name := range strings.Fields(`Config.AddNewDisk Config.AddRemoveDevice Config.AdvancedConfig Config.CPUCount Config.Memory
		Config.RemoveDisk Config.Settings Interact.PowerOff Interact.PowerOn Inventory.Delete Inventory.CreateFromExisting`) {
		onFolder = append(onFolder, "VirtualMachine."+name)
	}
	grant := func(on types.ManagedObjectReference, privileges ...string) vcenter.Permission {
		return vcenter.Permission{On: on, Propagate: true, Privileges: privileges}
	}
	vc.Accounts.Restrict(vcenter.Username,
		vcenter.Permission{On: vc.Admin.ServiceContent.RootFolder, Privileges: []string{"StorageProfile.View"}},
		vcenter.Permission{On: vc.Ref("Datacenter", vcenter.Datacenter)},
		grant(parent.Reference(), onFolder...),
		grant(vc.Ref("VirtualMachine", vcenter.FlatTemplate), "VirtualMachine.Provisioning.DeployTemplate"),
		grant(vc.Ref("ComputeResource", "DC0_H0"), "Resource.AssignVMToPool"),
		grant(vc.Ref("Datastore", vcenter.Datastore), "Datastore.AllocateSpace"),
		grant(vc.Ref("Network", vcenter.Network), "Network.Assign"),
	)
}
