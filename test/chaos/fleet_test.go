package chaos_test

import (
	"fmt"
	"slices"

	"github.com/vmware/govmomi/object"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	clusterPrefix, machinePrefix = "cluster", "node"

	clusterCount = 3
	maxMachines  = 30
	// maxDeleting makes the driver slow down with the manager.
	maxDeleting = 30

	poolName, poolRange, poolSize = "addresses", "192.0.2.10-192.0.2.17", 8

	// claimSuffix makes a machine's name that of its only claim.
	claimSuffix = "-0-0"

	userData = "#cloud-config\nruncmd: [echo]\n"
)

type cluster struct {
	name        string
	objects     []client.Object
	account     *account
	provisioned bool
}

type machine struct {
	name    string
	cluster *cluster
	objects []client.Object

	pooled, zoned, removesData bool
	joined, moved, destroyed   bool
	volumes                    int32
	// fastDiskGiB is 0 without fastClone. With it, the machine is of the golden template, in oldestBuild or a later one.
	fastDiskGiB int32
	oldestBuild int
}

func infraRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

// fleet creates and deletes clusters and machines, and plays Cluster API for them.
type fleet struct {
	*driver

	accounts *accounts
	golden   *golden
	clusters []*cluster
	machines []*machine // that have not been deleted
}

// populate creates the namespace, a pool so small that its addresses are reused, a host group's zone, and the first clusters.
func (f *fleet) populate() {
	unscoped := metav1.ObjectMeta{Name: f.namespace}
	identity, secret := hostileIdentity(f.hostileNamespace())
	f.create(
		&corev1.Namespace{ObjectMeta: unscoped}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.hostileNamespace()}}, secret, identity,
		&infrav1.VSphereIPPool{ObjectMeta: f.named(poolName), Spec: infrav1.VSphereIPPoolSpec{Addresses: []string{poolRange}, Prefix: 24, Gateway: "192.0.2.1"}},
		&infrav1.VSphereFailureDomain{ObjectMeta: unscoped, Spec: infrav1.VSphereFailureDomainSpec{
			Region: infrav1.FailureDomain{Type: infrav1.ComputeClusterFailureDomain, TagCategory: vcenter.ZoneCategory, Name: vcenter.FirstClusterZone},
			Zone:   infrav1.FailureDomain{Type: infrav1.HostGroupFailureDomain, TagCategory: vcenter.ZoneCategory, Name: vcenter.HostGroupZone},
			Topology: infrav1.Topology{
				Datacenter: vcenter.Datacenter, ComputeCluster: vcenter.FirstCluster,
				Hosts: infrav1.FailureDomainHosts{HostGroupName: vcenter.HostGroup, VMGroupName: vcenter.VMGroup},
			},
		}},
		&infrav1.VSphereDeploymentZone{ObjectMeta: unscoped, Spec: infrav1.VSphereDeploymentZoneSpec{Server: infrav1.Server(f.vc.Server), FailureDomain: f.namespace}},
	)
	f.golden.replace()
	for range clusterCount {
		f.addCluster()
	}
	for range maxMachines / 3 {
		f.addMachine()
	}
}

func (f *fleet) addCluster() {
	c := &cluster{name: f.journal.newName(clusterPrefix)}
	if len(f.clusters) > 0 && f.dice.oneIn(3) {
		c.account = oneOf(f.dice, f.clusters...).account
	} else {
		c.account = f.accounts.newAccount()
	}
	f.journal.note("create %s as %s", c.name, c.account.name)
	secret := &corev1.Secret{ObjectMeta: f.named(c.name), StringData: map[string]string{"username": c.account.name, "password": c.account.password}}
	core := &clusterv1.Cluster{ObjectMeta: f.named(c.name), Spec: clusterv1.ClusterSpec{InfrastructureRef: infraRef("VSphereCluster", c.name)}}
	infra := &infrav1.VSphereCluster{ObjectMeta: f.named(c.name), Spec: infrav1.VSphereClusterSpec{
		Server: infrav1.Server(f.vc.Server), Thumbprint: infrav1.Thumbprint(f.vc.Thumbprint()),
		IdentityRef:          infrav1.VSphereIdentityReference{Kind: infrav1.SecretKind, Name: c.name},
		ControlPlaneEndpoint: infrav1.APIEndpoint{Host: "127.0.0.1"},
	}}
	f.create(secret)
	f.createOwned(core, "Cluster", infra)
	c.objects, c.account.secrets = []client.Object{secret, core, infra}, append(c.account.secrets, c.name)
	f.clusters = append(f.clusters, c)
}

func (f *fleet) deleteCluster(c *cluster) {
	f.journal.note("delete %s", c.name)
	for _, m := range f.machinesOf(c) {
		f.deleteMachine(m)
	}
	f.remove(c.objects...)
	f.clusters = slices.DeleteFunc(f.clusters, func(other *cluster) bool { return other == c })
}

func (f *fleet) replaceCluster() {
	f.deleteCluster(oneOf(f.dice, f.clusters...))
	f.addCluster()
}

func (f *fleet) machinesWhere(fits func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(f.machines), func(m *machine) bool { return !fits(m) })
}

func (f *fleet) machinesOf(c *cluster) []*machine {
	return f.machinesWhere(func(m *machine) bool { return m.cluster == c })
}

func (f *fleet) addMachine() { f.addMachineTo(oneOf(f.dice, f.clusters...)) }

func (f *fleet) addMachineTo(c *cluster) {
	if f.check.unfinishedDeletions(len(f.machines)) < maxDeleting {
		f.submit(f.journal.newName(machinePrefix), c)
	}
}

func (f *fleet) dropMachine() {
	if len(f.machines) > 0 {
		f.deleteMachine(oneOf(f.dice, f.machines...))
	}
}

func (f *fleet) scale() {
	c, size := oneOf(f.dice, f.clusters...), f.dice.IntN(maxMachines/2)
	present := f.machinesOf(c)
	f.journal.note("scale %s from %d to %d", c.name, len(present), size)
	for _, m := range present[min(size, len(present)):] {
		f.deleteMachine(m)
	}
	for range size - len(present) {
		f.addMachineTo(c)
	}
}

func (f *fleet) submit(name string, c *cluster) *machine {
	return f.submitWith(name, c, oneOf[int32](f.dice, 0, 0, 0, usualDiskGiB))
}

// submitWith creates a machine, in the place of the oldest if there are enough.
func (f *fleet) submitWith(name string, c *cluster, fastDiskGiB int32) *machine {
	if len(f.machines) >= maxMachines {
		f.deleteMachine(f.machines[0])
	}
	m := &machine{name: name, cluster: c, zoned: f.dice.oneIn(4), removesData: f.dice.oneIn(2), fastDiskGiB: fastDiskGiB, oldestBuild: f.golden.build}
	// A new machine may have to wait for the address of one that is being deleted, but never for ever.
	m.pooled = f.dice.oneIn(2) && len(f.machinesWhere(func(m *machine) bool { return m.pooled })) < poolSize
	bootstrap := &corev1.Secret{ObjectMeta: f.named(name), StringData: map[string]string{"value": userData}}
	core := &clusterv1.Machine{ObjectMeta: f.named(name), Spec: clusterv1.MachineSpec{
		ClusterName: c.name, Bootstrap: clusterv1.Bootstrap{DataSecretName: &name}, InfrastructureRef: infraRef("VSphereMachine", name),
	}}
	if m.zoned {
		core.Spec.FailureDomain = f.namespace
	}
	// Each of these groups gets a cluster module.
	core.Labels[oneOf(f.dice, clusterv1.MachineControlPlaneLabel, clusterv1.MachineDeploymentNameLabel)] = oneOf(f.dice, "blue", "green")
	infra := &infrav1.VSphereMachine{ObjectMeta: f.named(name), Spec: f.drawSpec(m)}
	infra.Labels[clusterv1.ClusterNameLabel] = c.name
	f.journal.note("create %s in %s from %s (%s, pooled %t, zoned %t, removes bootstrap data %t)", name, c.name, infra.Spec.Template, infra.Spec.PowerOffMode, m.pooled, m.zoned, m.removesData)
	f.check.expect(name, m.zoned)
	f.create(bootstrap)
	f.createOwned(core, "Machine", infra)
	m.objects, f.machines = []client.Object{bootstrap, core, infra}, append(f.machines, m)
	return m
}

func (f *fleet) drawSpec(m *machine) (spec infrav1.VSphereMachineSpec) {
	spec.Folder, spec.ResourcePool = vcenter.Folder, vcenter.ResourcePool
	if !m.removesData {
		spec.RemoveBootstrapData = new(false)
	}
	if f.dice.oneIn(4) && !m.zoned {
		spec.ResourcePool = vcenter.SecondPool
	}
	spec.Template = oneOf(f.dice, vcenter.Template, vcenter.Template, vcenter.Template, vcenter.TwoDiskTemplate, vcenter.LibraryOVF)
	spec.CloneMode = infrav1.FullClone
	if spec.Template == vcenter.Template {
		spec.CloneMode = oneOf(f.dice, infrav1.LinkedClone, infrav1.FullClone)
	}
	if m.fastDiskGiB > 0 {
		spec.Template, spec.CloneMode, spec.FastClone, spec.DiskGiB = f.golden.name(), "", new(true), m.fastDiskGiB
	}
	if f.dice.oneIn(3) {
		spec.DataDisks = []infrav1.VSphereDisk{{Name: "data", SizeGiB: 1}}
	}
	spec.PowerOffMode = oneOf(f.dice, infrav1.VirtualMachinePowerOpModeHard, infrav1.VirtualMachinePowerOpModeSoft, infrav1.VirtualMachinePowerOpModeTrySoft)
	device := infrav1.NetworkDeviceSpec{NetworkName: oneOf(f.dice, vcenter.Network, vcenter.PortGroup), DHCP4: new(!m.pooled)}
	if m.pooled {
		device.AddressesFromPools = []infrav1.IPPoolReference{{APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.VSphereIPPoolKind, Name: poolName}}
	}
	spec.Network.Devices = []infrav1.NetworkDeviceSpec{device}
	return spec
}

func (f *fleet) deleteMachine(m *machine) {
	f.journal.note("delete %s", m.name)
	f.check.doom(m.name)
	f.remove(m.objects...)
	f.machines = slices.DeleteFunc(f.machines, func(other *machine) bool { return other == m })
}

// playClusterAPI marks clusters as provisioned, and gives ready machines their Nodes.
func (f *fleet) playClusterAPI() {
	setStatus := func(object client.Object, status string) {
		f.insist(func() error {
			return f.box.Client.Status().Patch(f.ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))
		})
	}
	for _, c := range f.clusters {
		if !c.provisioned && f.check.isProvisioned(c.name) {
			c.provisioned = true
			setStatus(&clusterv1.Cluster{ObjectMeta: f.named(c.name)}, `{"initialization":{"infrastructureProvisioned":true}}`)
		}
	}
	for _, m := range f.machines {
		if !m.joined && f.check.isHealthy(m.name) {
			m.joined = true
			setStatus(&clusterv1.Machine{ObjectMeta: f.named(m.name)}, fmt.Sprintf(`{"nodeRef":{"name":%q}}`, m.name))
		}
	}
}

func (f *fleet) deleteEverything() {
	for len(f.clusters) > 0 {
		f.deleteCluster(f.clusters[0])
	}
	unscoped := metav1.ObjectMeta{Name: f.namespace}
	f.remove(&infrav1.VSphereIPPool{ObjectMeta: f.named(poolName)}, &infrav1.VSphereDeploymentZone{ObjectMeta: unscoped}, &infrav1.VSphereFailureDomain{ObjectMeta: unscoped})
}

// withVM gives act a machine that fits, is not being deleted and has a VM, if there is one.
func (f *fleet) withVM(fits func(*machine) bool, act func(*machine, *object.VirtualMachine)) {
	candidates := f.machinesWhere(func(m *machine) bool {
		_, made := f.check.vmOf(m.name)
		return made && !m.destroyed && fits(m)
	})
	if len(candidates) > 0 {
		m := oneOf(f.dice, candidates...)
		vm, _ := f.check.vmOf(m.name)
		act(m, object.NewVirtualMachine(f.vc.Admin.Client, vm.Ref))
	}
}
