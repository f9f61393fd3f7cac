package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// clone checks all that it can first, so that a machine that cannot boot costs no VM.
func (p *vmPass) clone() error {
	vm := p.VSphereVM
	if _, err := p.wantedNICs(); err != nil {
		return err
	}
	if _, err := p.userData(); err != nil {
		return err
	}
	plan, err := p.tracker.PlanClone(p, vm.Spec.VirtualMachineCloneSpec)
	if err != nil {
		return err
	}
	if !p.record.clonedByUs() {
		for _, warning := range plan.Warnings {
			loop.Warn(p.Recorder, vm, "SettingNotApplied", warning)
		}
	}
	p.record = vmRecord{
		InstanceUUID: cmp.Or(p.record.InstanceUUID, string(vm.UID)),
		Template:     plan.Template, Folder: plan.Folder, ComputeCluster: plan.ComputeCluster,
		Snapshot: plan.Snapshot, CloneMode: plan.Mode, Disks: plan.Disks, Cards: cardsDigest(vm),
	}
	if err := p.saveRecord(); err != nil {
		return err
	}
	p.reportVM()
	return p.await(p.tracker.Clone(p, plan, vm.Namespace, vm.Name, p.record.InstanceUUID))
}

// userData is empty for a VSphereVM with no bootstrapRef.
func (p *vmPass) userData() (guest.Info, error) {
	name := p.VSphereVM.Spec.BootstrapRef.Name
	if name == "" {
		return guest.Info{}, nil
	}
	secret := &corev1.Secret{}
	if err := p.APIReader.Get(p, sibling(p.VSphereVM, name), secret); err != nil {
		return nil, outcome.Fail(clusterv1.WaitingForBootstrapDataReason, fmt.Errorf("reading the bootstrap data: %w", err))
	}
	info, err := guest.UserData(string(secret.Data["format"]), secret.Data["value"])
	if err != nil {
		return nil, fmt.Errorf("bootstrap Secret %s cannot be used: %w", name, err)
	}
	return info, nil
}

// configure writes the guestinfo, which had to wait for the MAC addresses that vCenter assigns.
func (p *vmPass) configure() error {
	nics, err := p.wantedNICs()
	if err != nil {
		return err
	}
	info, err := p.userData()
	if err != nil {
		return err
	}
	if err := p.readHardware(); err != nil {
		return err
	}
	metadata, err := guest.Metadata(p.VSphereVM.Name, nics, p.hardware.MACs)
	if err != nil {
		return err
	}
	maps.Copy(info, metadata)
	return p.await(p.tracker.Configure(p, info))
}

// recordVM pins the VM and its disks down before anything can be attached to it.
// From here on its guestinfo is never written again, and it is never cloned again.
func (p *vmPass) recordVM() error {
	if p.hardware == nil {
		if err := p.readHardware(); err != nil {
			return err
		}
	}
	for i, own := range p.record.Disks {
		if at := slices.IndexFunc(p.hardware.Disks, func(d vsphere.Disk) bool { return d.Key == own.Key }); at >= 0 {
			p.record.Disks[i] = p.hardware.Disks[at]
		}
	}
	p.VSphereVM.Spec.BiosUUID = p.seen.VM.BIOSUUID
	if err := p.saveRecord(); err != nil {
		return err
	}
	return p.take(nextStep(vmFacts{vm: p.seen.VM, recorded: true}))
}

func (p *vmPass) powerOn() error {
	// DRS places a VM as it starts, but anti-affinity is no reason to keep a node down.
	if o := p.joinModule(); o != nil && !p.hasBooted() {
		return o
	}
	task, err := p.tracker.PowerOn(p)
	if err != nil && vCenterOutcome(err) == nil {
		return outcome.Fail(infrav1.PoweringOnReason, err)
	}
	if err == nil && task.LastFailure == "" && p.hasBooted() {
		loop.Warn(p.Recorder, p.VSphereVM, "FoundPoweredOff", fmt.Sprintf("the VM was found %s, and is being powered on", p.seen.VM.Power))
	}
	return p.await(task, err)
}

// joinModule returns nil when the VM is in its cluster module, or needs none.
func (p *vmPass) joinModule() *outcome.Outcome {
	cluster, status := p.VSphereCluster, &p.VSphereVM.Status
	if !p.NodeAntiAffinity || cluster == nil {
		return nil
	}
	key, belongs := moduleKeyOf(p.VSphereVM, cluster)
	if !belongs || !keepsModules(cluster) {
		status.ModuleUUID = ""
		return nil
	}
	switch module := recordedModule(cluster, key); module {
	case "":
		o := outcome.Wait(infrav1.WaitingForClusterModuleReason, "waiting for VSphereCluster %s to create the cluster module", cluster.Name)
		if trouble := conditions.GetMessage(cluster, infrav1.ClusterModulesReadyCondition); trouble != "" {
			o.Message += ": " + trouble
		}
		return o
	case status.ModuleUUID:
	default:
		if err := p.tracker.JoinModule(p, module); err != nil {
			return outcome.Fail(infrav1.ClusterModuleJoinFailedReason, err)
		}
		status.ModuleUUID = module
	}
	return nil
}

func keepsModules(cluster *infrav1.VSphereCluster) bool {
	return supportsModules(cluster) && !ptr.Deref(cluster.Spec.DisableClusterModule, false) &&
		cluster.DeletionTimestamp.IsZero() && !annotations.IsExternallyManaged(cluster)
}
