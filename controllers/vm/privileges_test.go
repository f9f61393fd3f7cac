package vm

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	vim "github.com/vmware/govmomi/vim25/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// These tests hold docs/reference/privileges.md to the simulator, whose demands come from VMware's reference.

// A scenario is a VM that uses a feature.
type scenario struct {
	spec    func(*infrav1.VSphereVMSpec)
	prepare func(*fixture)
	// global means that it reads tags or a content library, and question that the VM has one when it is deleted.
	global, question bool
}

// features has a scenario for each feature of the page's table.
var features = map[string]scenario{
	"every VM":           {},
	"cloning":            {spec: func(s *infrav1.VSphereVMSpec) { s.CloneMode = infrav1.FullClone }},
	"cloning a template": {spec: func(s *infrav1.VSphereVMSpec) { s.Template = vcenter.TwoDiskTemplate }},
	"cloning a VM": {
		spec: func(s *infrav1.VSphereVMSpec) { s.Template = vcenter.FlatTemplate },
		prepare: func(f *fixture) {
			f.vc.Set(f.vc.Ref("VirtualMachine", vcenter.FlatTemplate), vim.PropertyChange{Name: "config.template", Val: false})
		},
	},
	"deploying an OVF item": {spec: func(s *infrav1.VSphereVMSpec) { s.Template, s.Datastore = vcenter.LibraryOVF, vcenter.Datastore }, global: true},
	"importing an image":    {spec: fromImage},
	"fastClone":             {spec: fast},
	"growing a disk":        {spec: func(s *infrav1.VSphereVMSpec) { s.DiskGiB = 40 }},
	"resources and pciDevices": {spec: func(s *infrav1.VSphereVMSpec) {
		s.Resources.Shares.CPU, s.PCIDevices = 2000, []infrav1.PCIDeviceSpec{{VGPUProfile: "grid_t4-4c"}}
	}},
	"hardwareVersion":                     {spec: func(s *infrav1.VSphereVMSpec) { s.HardwareVersion = "vmx-19" }},
	"createFolder":                        {spec: func(s *infrav1.VSphereVMSpec) { s.Folder, s.CreateFolder = vcenter.Folder+"/new/deep", new(true) }},
	"storagePolicyName and cryptoProfile": {spec: func(s *infrav1.VSphereVMSpec) { s.StoragePolicyName = vcenter.StoragePolicy }},
	"encryption": {spec: func(s *infrav1.VSphereVMSpec) {
		s.CryptoProfile, s.CryptoKeyID = vcenter.EncryptionPolicy, vcenter.KeyProvider
	}},
	"an encrypted template": {spec: func(s *infrav1.VSphereVMSpec) { s.Template = vcenter.FlatTemplate }, prepare: encryptTemplate},
	"cryptoKeyID with an encrypted template": {
		spec: func(s *infrav1.VSphereVMSpec) { s.Template, s.CryptoKeyID = vcenter.FlatTemplate, vcenter.KeyProvider }, prepare: encryptTemplate,
	},
	"dataDisks of an encrypted VM": {spec: func(s *infrav1.VSphereVMSpec) {
		s.CryptoProfile, s.DataDisks = vcenter.EncryptionPolicy, []infrav1.VSphereDisk{{Name: "etcd", SizeGiB: 10}}
	}},
	"tags and tagIDs": {
		spec:    func(s *infrav1.VSphereVMSpec) { s.Tags = []string{"env/prod"} },
		prepare: func(f *fixture) { f.vc.Tags.Create("env", "prod") }, global: true,
	},
	"customAttributes": {
		spec: func(s *infrav1.VSphereVMSpec) { s.CustomAttributes = map[string]string{"owner": "ops"} },
		prepare: func(f *fixture) {
			f.Expect(object.NewCustomFieldsManager(f.vc.Admin.Client).Add(f.ctx, "owner", "VirtualMachine", nil, nil)).NotTo(BeNil())
		},
	},
	"a zone's VM group": {spec: inRack, prepare: (*fixture).offerRack},
	"anti-affinity":     {prepare: (*fixture).giveModule},
}

// otherFeatures need nothing beyond what every VM does.
var otherFeatures = map[string]scenario{
	"a question": {question: true},
	"a port group, a datastore cluster, data disks and a guest that shuts down": {
		spec: func(s *infrav1.VSphereVMSpec) {
			s.Network.Devices[0].NetworkName, s.Datastore, s.PowerOffMode = vcenter.PortGroup, vcenter.DatastoreCluster, infrav1.VirtualMachinePowerOpModeSoft
			s.DataDisks = []infrav1.VSphereDisk{{Name: "etcd", SizeGiB: 10}}
		},
		prepare: func(f *fixture) { f.vc.Storage.SetRecommended(vcenter.SecondMember) },
	},
	"a library's VM template on a standalone host": {
		spec: func(s *infrav1.VSphereVMSpec) {
			s.Template, s.ResourcePool = vcenter.LibraryTemplate, vcenter.StandalonePool
		}, global: true,
	},
}

func encryptTemplate(f *fixture) {
	key := &vim.CryptoKeyId{KeyId: "1", ProviderId: &vim.KeyProviderId{Id: "another"}}
	f.vc.Set(f.vc.Ref("VirtualMachine", vcenter.FlatTemplate), vim.PropertyChange{Name: "config.keyId", Val: key})
}

func inRack(s *infrav1.VSphereVMSpec) {
	s.ComputeCluster, s.Hosts = vcenter.FirstCluster, infrav1.FailureDomainHosts{VMGroupName: vcenter.VMGroup, HostGroupName: vcenter.HostGroup}
}

// offerRack makes the failure domain without which no VM may be inRack.
func (f *fixture) offerRack() {
	f.Create(&infrav1.VSphereFailureDomain{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Spec: infrav1.VSphereFailureDomainSpec{
		Region:   infrav1.FailureDomain{Name: vcenter.Region, Type: infrav1.DatacenterFailureDomain, TagCategory: vcenter.RegionCategory},
		Zone:     infrav1.FailureDomain{Name: vcenter.HostGroupZone, Type: infrav1.HostGroupFailureDomain, TagCategory: vcenter.ZoneCategory},
		Topology: infrav1.Topology{Datacenter: vcenter.Datacenter, ComputeCluster: vcenter.FirstCluster, Hosts: f.vm.Spec.Hosts},
	}})
}

func (f *fixture) giveModule() {
	f.inControlPlane()
	computeCluster := f.vc.Ref("ClusterComputeResource", vcenter.FirstCluster).Value
	module, err := f.state.tracker.CreateModule(f.ctx, computeCluster)
	f.Expect(err).NotTo(HaveOccurred())
	cluster := &f.ctx.VSphereCluster.Spec
	cluster.Thumbprint, cluster.IdentityRef = f.vm.Spec.Thumbprint, f.vm.Spec.IdentityRef
	cluster.ClusterModules = []infrav1.ClusterModule{{ControlPlane: new(true), ModuleUUID: module, ComputeCluster: computeCluster}}
}

// documented is one privilege of the page's table.
type documented struct{ feature, role, id, ifMissing string }

func readPrivileges(t *testing.T) (all []documented) {
	page, err := os.ReadFile("../../docs/reference/privileges.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, row := range regexp.MustCompile("(?m)^\\| (.+) \\| (.+) \\| `(.+)` \\| (.+) \\|$").FindAllStringSubmatch(string(page), -1) {
		NewWithT(t).Expect(features).To(HaveKey(row[1]), "each feature needs a scenario")
		for id := range strings.SplitSeq(row[3], "`, `") {
			all = append(all, documented{feature: row[1], role: row[2], id: id, ifMissing: row[4]})
		}
	}
	NewWithT(t).Expect(all).NotTo(BeEmpty())
	return all
}

// start returns the scenario's VSphereVM, and the privileges that the doctor asks for it.
func (s scenario) start(t *testing.T) (*fixture, []inspect.Privilege) {
	f := newFixture(t, func(spec *infrav1.VSphereVMSpec) {
		if s.spec != nil {
			s.spec(spec)
		}
	})
	if s.prepare != nil {
		s.prepare(f)
	}
	session, err := f.Context.Sessions.OpenReadOnly(f.ctx, vsphere.Target{Server: f.vc.Server, Thumbprint: f.vc.Thumbprint(), Username: vcenter.Username, Password: vcenter.Password})
	f.Expect(err).NotTo(HaveOccurred())
	defer session.Close(f.ctx)
	return f, session.Inspect(f.ctx, f.vm.Spec, f.Context.NodeAntiAffinity).Privileges
}

// grant gives the account the Read-only roles that the page names, and the listed privileges but for one, where the page says.
func (s scenario) grant(f *fixture, listed []inspect.Privilege, but documented) (withheldOn []string) {
	permissions := []vcenter.Permission{
		{On: f.vc.Admin.ServiceContent.RootFolder}, {On: f.vc.Ref("Datacenter", vcenter.Datacenter)},
		{On: f.vc.Ref("DistributedVirtualSwitch", "DVS0")}, {On: f.vc.Ref("StoragePod", vcenter.DatastoreCluster)},
	}
	if s.global {
		permissions = append(permissions, vcenter.Permission{On: vcenter.Global, Propagate: true})
	}
	for _, p := range listed {
		permission := vcenter.Permission{On: p.Ref, Propagate: p.Role == "VM folder" || p.Role == "compute cluster"}
		if p.ID == attachTag {
			permission.On = vcenter.Global
		}
		if p.ID != but.id || p.Role != but.role {
			permission.Privileges = []string{p.ID}
		} else {
			withheldOn = append(withheldOn, p.Ref.String())
		}
		if permission.Privileges != nil || p.ID != "System.Read" { // Any role would give that one.
			permissions = append(permissions, permission)
		}
	}
	f.vc.Accounts.Restrict(vcenter.Username, permissions...)
	return withheldOn
}

const attachTag = "InventoryService.Tagging.AttachTag"

// live takes the VM from its clone to its deletion, with a volume attached, and returns the first failure.
func (s scenario) live(f *fixture) error {
	if f.vm.Spec.ImageRef.Name != "" {
		if err := f.importImage(); err != nil {
			return err
		}
	}
	if err := f.reconcileUntil(func(error) bool {
		return slices.ContainsFunc(f.newVMs(), func(vm vcenter.VM) bool { return vm.Power == vim.VirtualMachinePowerStatePoweredOn })
	}); err != nil {
		return err
	}
	f.report("192.0.2.10/24")
	f.annotate(infrav1.NodeJoinedAnnotation)
	if err := f.reconcileUntil(func(err error) bool { return err == nil && f.inVCenter().ExtraConfig["guestinfo.userdata"] == "" }); err != nil {
		return err
	}
	f.observe()
	f.attach("[" + vcenter.Datastore + "] volume.vmdk")
	if s.question {
		f.ask()
	}
	f.startDeletion()
	return f.reconcileUntil(func(err error) bool { return err == nil && len(f.newVMs()) == 0 })
}

// reconcileUntil returns a failure, or nil once done holds for the result of a reconcile.
func (f *fixture) reconcileUntil(done func(error) bool) (failure error) {
	f.T.Helper()
	f.Eventually(func(g Gomega) {
		err := f.reconcile()
		if o := outcome.Of(err, ""); o != nil && o.Failed {
			failure = err
			return
		}
		g.Expect(done(err)).To(BeTrue(), "the last reconcile returned: %v", err)
	}).WithPolling(50 * time.Millisecond).Should(Succeed())
	return failure
}

func TestTheDocumentedPrivilegesAreEnough(t *testing.T) {
	t.Parallel()
	for _, scenarios := range []map[string]scenario{features, otherFeatures} {
		for name, s := range scenarios {
			t.Run(name, func(t *testing.T) {
				f, listed := s.start(t)
				s.grant(f, listed, documented{})
				f.Expect(s.live(f)).To(Succeed())
			})
		}
	}
}

func TestEachPrivilegeThatIsAProblemIsNeeded(t *testing.T) {
	t.Parallel()
	for _, p := range readPrivileges(t) {
		if p.ifMissing != "Problem" {
			continue
		}
		t.Run(p.feature+"/"+p.id+" on the "+p.role, func(t *testing.T) {
			s := features[p.feature]
			f, listed := s.start(t)
			objects := s.grant(f, listed, p)
			f.Expect(objects).NotTo(BeEmpty())
			err := s.live(f)
			for _, vm := range slices.Concat(f.newVMs(), f.vc.Templates()) {
				if p.role == "VM folder" && (vm.Name == f.vm.Name || vm.ExtraConfig[record.ImageKey] != "") {
					objects = append(objects, vm.Ref.String()) // It inherits from the folder.
				}
			}
			f.Expect(err).To(MatchError(MatchRegexp(`the account lacks .*%s on (%s)[;)]`, regexp.QuoteMeta(p.id), strings.Join(objects, "|"))))
		})
	}
}

// A privilege is a warning either because only some VMs need it, or because VMware's documentation does not
// settle whether any does. The simulator demands none of the second kind, so these tests cannot settle it either.
func TestEachPrivilegeThatIsAWarningIsNeededSometimesOrIsUnsettled(t *testing.T) {
	t.Parallel()
	sometimes := map[string]struct {
		scenario
		message string
	}{
		"VirtualMachine.Interact.AnswerQuestion": {scenario{question: true}, "lacks VirtualMachine.Interact.AnswerQuestion on VirtualMachine:"},
		"System.Read":                            {features["storagePolicyName and cryptoProfile"], "there is no datastore that"},
		"Cryptographer.RegisterHost":             {features["encryption"], "lacks Cryptographer.RegisterHost on HostSystem:"},
		attachTag:                                {features["tags and tagIDs"], "attaching tags"},
	}
	for _, p := range readPrivileges(t) {
		// The fixture's vCenter is older than 9.0, so internal/vsphere has the test of Cryptographer.Access.
		// replica_test.go has those of fastClone, without which a VM is still made.
		if p.ifMissing == "Problem" || p.feature == "fastClone" || p.id == "Cryptographer.Access" {
			continue
		}
		t.Run(p.feature+"/"+p.id, func(t *testing.T) {
			s, want := features[p.feature], Succeed()
			if !strings.HasPrefix(p.ifMissing, "Warning: VMware does not say") {
				NewWithT(t).Expect(sometimes).To(HaveKey(p.id))
				s, want = sometimes[p.id].scenario, MatchError(ContainSubstring(sometimes[p.id].message))
			}
			f, listed := s.start(t)
			f.Expect(s.grant(f, listed, p)).NotTo(BeEmpty())
			f.Expect(s.live(f)).To(want)
		})
	}
}

func TestARefusedDeployNamesTheDatastoreAndTheNetwork(t *testing.T) {
	s := features["deploying an OVF item"]
	f, listed := s.start(t)
	s.grant(f, listed, documented{id: "Network.Assign", role: "network"})
	datastore := f.vc.Ref("Datastore", vcenter.Datastore)
	f.vc.Accounts.Deny(vcenter.Username, datastore, "Datastore.AllocateSpace")
	f.Expect(s.live(f)).To(MatchError(ContainSubstring("403 Forbidden (the account lacks Datastore.AllocateSpace on %s; Network.Assign on %s)", datastore, f.vc.Ref("Network", vcenter.Network))))
}
