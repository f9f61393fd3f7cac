package vsphere

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/units"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/wait"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ova"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

const (
	// ImportSnapshot is the snapshot of an imported template, from which clones can be linked.
	ImportSnapshot = "imported"
	// maxImportStem leaves room for a suffix within vCenter's 79 characters.
	maxImportStem = 70
	// pollInterval and stepTimeout are for vCenter's part of an import: its lease and its short tasks.
	pollInterval = 250 * time.Millisecond
	stepTimeout  = 10 * time.Minute
)

// Import is one attempt to turn an OVA into a template.
type Import struct {
	// Record must be stored before Run.
	Record record.Import
	// Lineage, unless it is empty, goes on the template.
	Lineage record.Lineage

	images  Images
	spec    infrav1.VSphereVMSpec
	archive atomic.Pointer[ova.Archive]
	// made is the lease's VM, once vCenter has named it.
	made client.Ref
}

// ImportAttempts are a site's earlier imports, so that the next one tries another host or datastore.
type ImportAttempts = inventory.Attempts

// PrepareImport names a new template in the folder of a spec. It changes nothing but to create that folder.
func (m Images) PrepareImport(ctx context.Context, site Site, spec infrav1.VSphereVMSpec, digest string) (*Import, error) {
	token, stem := strings.ToLower(rand.Text()), m.namespace+"-"+spec.ImageRef.Name
	// Nobody can take a random name first.
	return m.prepare(ctx, site, spec, record.Import{SHA256: digest, Token: token}, stem[:min(len(stem), maxImportStem)]+"-"+token[:8])
}

func (m Images) prepare(ctx context.Context, site Site, spec infrav1.VSphereVMSpec, planned record.Import, name string) (*Import, error) {
	folder, err := m.c.names.ImportFolder(ctx, spec)
	planned.Server, planned.Datacenter, planned.DatacenterPath = site.Server, site.Datacenter, site.Path
	planned.Folder, planned.Path = folder.Ref.Value, path.Join(folder.Path, name)
	return &Import{Record: planned, images: m, spec: spec}, err
}

// Progress may be called during Run. Its text changes some twenty times, since each change is a write for every waiting machine.
func (i *Import) Progress() string {
	archive := i.archive.Load()
	if archive == nil {
		return "reading the descriptor"
	}
	total := archive.Descriptor.FileBytes
	if total == 0 {
		const step = 256 * units.MB
		return fmt.Sprintf("%s so far", units.ByteSize(archive.BytesRead()/step*step))
	}
	return fmt.Sprintf("%d%% of %s", percent(archive)/5*5, units.ByteSize(total))
}

// percent never reaches 100, which vCenter takes for the end.
func percent(archive *ova.Archive) int32 {
	if archive.Descriptor.FileBytes == 0 {
		return 0
	}
	return int32(min(99, 100*archive.BytesRead()/archive.Descriptor.FileBytes)) //nolint:gosec // At most 99.
}

// Run streams an OVA to a host, and returns the record of the whole template. The VM becomes a template last,
// and only if the digest is right. After an error, Destroy removes what vCenter has not.
func (i *Import) Run(ctx context.Context, source io.Reader, earlier ImportAttempts) (record.Import, error) {
	c, done := i.images.c, i.Record
	archive, err := ova.Open(source)
	if err != nil {
		return done, err
	}
	i.archive.Store(archive)
	target, err := c.names.PlaceImport(ctx, i.spec, archive.Descriptor.UsedBytes, earlier)
	if err != nil {
		return done, err
	}
	earlier[inventory.Attempt{Datastore: target.Datastore.Value, Host: target.Host.Value}]++
	vm, err := i.transfer(ctx, archive, target)
	if err != nil {
		return done, c.names.InvalidateOn(fmt.Errorf("importing to %s: %w", target.Place, err))
	}
	if err := c.await(ctx, "taking a snapshot of "+done.Path, vm, func(ctx context.Context) (*object.Task, error) {
		return c.vm(vm).CreateSnapshot(ctx, ImportSnapshot, "Linked clones depend on this snapshot.", false, false)
	}); err != nil {
		return done, err
	}
	action := "marking " + done.Path + " as a template"
	if err := c.Change(ctx, action, vm, c.vm(vm).MarkAsTemplate); err != nil {
		return done, c.Failed(action, err)
	}
	done.VM, done.KubernetesVersion = vm.Value, archive.Descriptor.KubernetesVersion
	// A template that cannot be read back would otherwise be imported again without end.
	if _, err := c.names.Imported(ctx, done, done.Marker(i.images.namespace), ""); err != nil {
		return i.Record, err
	}
	return done, nil
}

// transfer returns a VM that has all of its disks, or else aborts the lease, with which vCenter removes the VM.
func (i *Import) transfer(ctx context.Context, archive *ova.Archive, target inventory.ImportTarget) (client.Ref, error) {
	c := i.images.c
	spec, files, err := i.importSpec(ctx, archive.Descriptor, target)
	if err != nil {
		return client.Ref{}, err
	}
	action := "creating " + i.Record.Path
	folder := client.Ref{Type: client.TypeFolder, Value: i.Record.Folder}
	ctx, change := c.Begin(ctx, action)
	started, err := methods.ImportVApp(ctx, c.VIM, &types.ImportVApp{This: target.Pool, Spec: spec, Folder: &folder, Host: &target.Host})
	if err != nil {
		change.End(client.Ref{}, "", err)
		return client.Ref{}, c.Failed(action, err)
	}
	l := &lease{c: c, ref: started.Returnval, vCenter: i.images.target}
	err = l.fill(ctx, archive, files, i.Record.SHA256)
	i.made = l.info.Entity
	if err != nil {
		l.abort(ctx)
	}
	change.End(i.made, "", err)
	return i.made, err
}

// importSpec has vCenter read the descriptor, and adds the marker to the result.
func (i *Import) importSpec(ctx context.Context, d ova.Descriptor, target inventory.ImportTarget) (*types.VirtualMachineImportSpec, []types.OvfFileItem, error) {
	c := i.images.c
	params := &types.OvfCreateImportSpecParams{
		EntityName: path.Base(i.Record.Path), HostSystem: &target.Host,
		DiskProvisioning: string(types.OvfCreateImportSpecParamsDiskProvisioningTypeThin),
	}
	for _, name := range d.Networks {
		if target.Network != (client.Ref{}) { // Which one does not matter, since a clone's NICs are replaced.
			params.NetworkMapping = append(params.NetworkMapping, types.OvfNetworkMapping{Name: name, Network: target.Network})
		}
	}
	res, err := methods.CreateImportSpec(ctx, c.VIM, &types.CreateImportSpec{
		This: *c.VIM.ServiceContent.OvfManager, OvfDescriptor: d.Text, ResourcePool: target.Pool, Datastore: target.Datastore, Cisp: params,
	})
	if err != nil {
		return nil, nil, c.Failed("having vCenter read the descriptor", err)
	}
	if faults := res.Returnval.Error; len(faults) > 0 {
		return nil, nil, fmt.Errorf("%w: vCenter refuses its descriptor: %s", ova.ErrInvalid, client.Describe(faults[0].Fault, faults[0].LocalizedMessage))
	}
	spec, ok := res.Returnval.ImportSpec.(*types.VirtualMachineImportSpec)
	if !ok {
		return nil, nil, fmt.Errorf("%w: vCenter takes it for a vApp, and not one VM", ova.ErrInvalid)
	}
	vmspec.MarkImport(&spec.ConfigSpec, i.Record.Marker(i.images.namespace), i.Lineage)
	return spec, res.Returnval.FileItem, nil
}

// await starts a task on a VM, and waits for it. It is for imports and orphans, which are rare: a machine's tasks go through the watcher.
func (c *connection) await(ctx context.Context, action string, vm client.Ref, start func(context.Context) (*object.Task, error)) error {
	ctx, change := c.Begin(ctx, action)
	task, err := start(ctx)
	if err != nil {
		change.End(vm, "", err)
		return c.Failed(action, err)
	}
	err = wait.PollUntilContextTimeout(ctx, pollInterval, stepTimeout, true, func(ctx context.Context) (bool, error) {
		props, err := c.Read(ctx, task.Reference(), client.PropTaskState, "info.error")
		return client.Get[types.TaskInfoState](props, client.PropTaskState) == types.TaskInfoStateSuccess, cmp.Or(err, faultIn(props, "info.error"))
	})
	change.End(vm, task.Reference().Value, err)
	return c.Failed(action, err)
}

// faultIn returns the fault that a property holds, or nil.
func faultIn(props client.Properties, name string) error {
	return asError(client.Get[types.LocalizedMethodFault](props, name))
}

func asError(failure types.LocalizedMethodFault) error {
	if failure.Fault == nil {
		return nil
	}
	fault := &soap.Fault{String: failure.LocalizedMessage}
	fault.Detail.Fault = failure.Fault
	return soap.WrapSoapFault(fault)
}
