package doctor

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// searchesAtOnce is a small share of what vCenter serves, since CAPV is using it too.
const searchesAtOnce = 8

// search is the result of looking for the VM of a VSphereVM.
type search struct {
	vm    *infrav1.VSphereVM
	found vsphere.Recognition
	err   error
}

// checkVMs looks for each VM that CAPV made, as Vesper would.
func (v vCenterCheck) checkVMs(ctx context.Context, vms []*infrav1.VSphereVM) {
	clusters := map[client.ObjectKey]*infrav1.VSphereCluster{}
	for _, c := range manifest.All[*clusterv1.Cluster](v.manifest) {
		clusters[client.ObjectKeyFromObject(c)] = v.clusterNamed(c.Namespace, c.Name)
	}
	var searches []*search
	var running errgroup.Group
	running.SetLimit(searchesAtOnce)
	rivalOf := rivalsAmong(vms)
	for _, vm := range vms {
		stored, err := record.Read(vm)
		if err != nil {
			v.add(Problem, CheckVM, manifest.Name(vm), "%v", err)
			continue
		}
		cluster := clusters[client.ObjectKey{Namespace: vm.Namespace, Name: vm.Labels[clusterv1.ClusterNameLabel]}]
		session := v.sessionFor(ctx, vm, access.OfVM(vm.Spec, cluster))
		id := vsphere.IdentityOf(vm, stored)
		id.Rival = func(found *watch.VM) (string, error) { return rivalOf(vm, found), nil }
		switch {
		case stored.MadeByUs() || id.Blank():
		case session == nil:
			v.add(Unchecked, CheckVM, manifest.Name(vm), "its VM was not looked for: there is no session with its vCenter")
		default:
			one := &search{vm: vm}
			searches = append(searches, one)
			running.Go(func() error {
				one.found, one.err = session.Recognize(ctx, id)
				return nil
			})
		}
	}
	_ = running.Wait() // Each search keeps its own error.
	for _, one := range searches {
		v.reportSearch(one)
	}
}

// rivalsAmong indexes VSphereVMs by their vsphere.Holds.
func rivalsAmong(objects []*infrav1.VSphereVM) func(*infrav1.VSphereVM, *watch.VM) string {
	holders := map[string][]infrav1.VSphereVM{}
	for _, object := range objects {
		for _, hold := range vsphere.Holds(object) {
			holders[hold] = append(holders[hold], *object)
		}
	}
	return func(object *infrav1.VSphereVM, vm *watch.VM) string {
		var others []infrav1.VSphereVM
		for _, hold := range vsphere.HoldsOn(vm) {
			others = append(others, holders[hold]...)
		}
		return vsphere.Rival(object, vm, others)
	}
}

func (v vCenterCheck) reportSearch(one *search) {
	say := func(status Status, message string) { v.add(status, CheckVM, manifest.Name(one.vm), "%s", message) }
	switch found := one.found; {
	case one.err != nil:
		say(Unchecked, one.err.Error())
	case found.Refusal != nil:
		say(Problem, found.Refusal.Error()+"\nif the VM is this object's, set its extraConfig key vesper.vspherevm to the object's namespace/name; if not, delete the object once Vesper runs")
	case found.Ambiguous:
		say(Problem, "Vesper cannot tell its VM from a copy with the same BIOS UUID, so it touches neither, and the machine turns Unknown\n"+
			"remove the copy from the inventory, or replace the machine")
	case found.Namesake:
		say(Problem, "a VM in its folder has its name but not its UID. CAPV takes a VM by name, and Vesper does not: its clone fails, and that VM is left behind\n"+
			"let CAPV set spec.biosUUID, or remove that VM")
	case one.vm.Spec.BiosUUID == "":
		say(Warning, "its VM has not booted yet, so Vesper would finish making it, with its own guest metadata\nto have CAPV do that, wait until the machine is ready")
	case !found.Found:
		say(Warning, "no VM has its BIOS UUID, and Vesper does not clone it again\ndelete the Machine to replace it")
	default:
		say(OK, "its VM is found by its UUIDs")
	}
	if one.found.LeavesDisks {
		say(Warning, "its VM has disks that its template and dataDisks do not account for. CAPV destroys them with the VM, and Vesper leaves them on the datastore\n"+
			"delete their files once the machine has been replaced")
	}
	if one.found.HasBootstrapData && one.vm.Spec.BiosUUID != "" {
		say(Warning, "its VM still has its bootstrap data, which shows the cluster's keys or a join token to whoever can read the VM in vCenter\n"+
			"once Vesper runs: kubectl annotate vsphereclusters --all --all-namespaces "+infrav1.RemoveBootstrapDataAnnotation+"=")
	}
	if one.found.SnapshotHolds {
		say(Warning, "a snapshot of its VM holds a disk that Vesper would keep, so the machine's deletion waits\ndelete the snapshot")
	}
	if strings.Contains(one.vm.Name, ".") {
		say(Warning, "its name has dots. Its guest keeps its host name, but Vesper's machines get dashes for dots in theirs, and so in their Nodes' names\n"+
			"check what relies on those names")
	}
}
