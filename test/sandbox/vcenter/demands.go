package vcenter

import (
	"cmp"
	"slices"

	pbmsim "github.com/vmware/govmomi/pbm/simulator"
	"github.com/vmware/govmomi/simulator"
	vapivcenter "github.com/vmware/govmomi/vapi/vcenter"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// What each call demands comes from vSphere's API reference and security guide, never from the manager's own list.
// Where they leave it open whether a privilege is needed, it is not demanded.

// onReceiver has the privilege that a method demands on the object that it is called on.
var onReceiver = map[string]string{
	"PowerOnVM_Task":      "VirtualMachine.Interact.PowerOn",
	"PowerOffVM_Task":     "VirtualMachine.Interact.PowerOff",
	"ShutdownGuest":       "VirtualMachine.Interact.PowerOff",
	"UpgradeVM_Task":      "VirtualMachine.Config.UpgradeVirtualHardware",
	AnswerVM:              "VirtualMachine.Interact.AnswerQuestion",
	"CreateSnapshot_Task": "VirtualMachine.State.CreateSnapshot",
	"MarkAsTemplate":      "VirtualMachine.Provisioning.MarkAsTemplate",
	"Rename_Task":         "VirtualMachine.Config.Rename",
	"CreateFolder":        "Folder.Create",
	EditCluster:           "Host.Inventory.EditCluster",
	PowerOnMulti:          systemView,
}

// forAnySession are the methods that demand nothing of the inventory. Some only leave out what the account cannot see.
var forAnySession = []string{
	"RetrieveServiceContent", "PbmRetrieveServiceContent", "Login", "Logout", "CurrentTime",
	"RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "FindAllByUuid", "FindByInventoryPath",
	"CreatePropertyCollector", "DestroyPropertyCollector", "CreateFilter", "DestroyPropertyFilter", "WaitForUpdatesEx", "CancelWaitForUpdates",
	"CreateListView", "DestroyView", "QueryConfigOptionDescriptor", "RecommendDatastores",
	"SetCollectorPageSize", "DestroyCollector",
	"CreateImportSpec", "HttpNfcLeaseProgress", "HttpNfcLeaseComplete", "HttpNfcLeaseAbort",
}

var policyReads = []string{"PbmQueryProfile", "PbmRetrieveContent", "PbmCheckRequirements", "PbmQueryIOFiltersFromProfileId"}

// authorize refuses a SOAP call for which the account lacks a privilege.
func authorize(v *VCenter, r *rights, method *simulator.Method) types.BaseMethodFault {
	if r == nil {
		return nil
	}
	d := newDemands(v)
	d.ofMethod(method)
	if missing := r.lacks(d.ctx, d.all...); len(missing) > 0 {
		return noPermission(v.majorVersion, missing...)
	}
	return nil
}

// demands collects those of one call.
type demands struct {
	vcenter *VCenter
	ctx     *simulator.Context
	all     []demand
}

func newDemands(v *VCenter) *demands { return &demands{vcenter: v, ctx: v.context()} }

func (d *demands) add(privilege string, objects ...moRef) {
	for _, on := range objects {
		d.all = append(d.all, demand{privilege, on})
	}
}

func (d *demands) ofMethod(method *simulator.Method) {
	if privilege, ok := onReceiver[method.Name]; ok {
		d.add(privilege, method.This)
	}
	switch req := method.Body.(type) {
	case *types.CloneVM_Task:
		d.ofClone(req)
	case *types.ReconfigVM_Task:
		d.ofReconfigure(req)
	case *types.ImportVApp:
		d.ofImport(req)
	case *types.Destroy_Task:
		d.ofDestroy(req.This)
	case *types.PowerOnMultiVM_Task:
		d.add("VirtualMachine.Interact.PowerOn", req.Vm...)
	case *types.SetField:
		d.add("Global.SetCustomField", req.Entity)
	case *types.HasPrivilegeOnEntities:
		d.add(systemRead, req.Entity...)
	case *types.CreateContainerView:
		d.add(systemView, req.Container)
	case *types.ModifyListView:
		d.add(systemView, req.Add...)
	case *types.CreateCollectorForTasks:
		d.add(systemView, ptr.Deref(req.Filter.Entity, types.TaskFilterSpecByEntity{}).Entity)
	case *types.FindChild:
		d.add(systemView, req.Entity)
	default:
		d.ofOther(method.Name)
	}
}

// ofOther makes up a privilege for a method that is not known here, so that no new call passes for one that needs none.
func (d *demands) ofOther(method string) {
	root := d.vcenter.model.ServiceContent.RootFolder
	if slices.Contains(policyReads, method) {
		d.add("StorageProfile.View", root)
	} else if onReceiver[method] == "" && !slices.Contains(forAnySession, method) {
		d.add("NotSimulated."+method, root)
	}
}

// ofDestroy is demanded of the object and of its folder.
func (d *demands) ofDestroy(ref moRef) {
	privilege := ref.Type + ".Delete"
	if ref.Type == "VirtualMachine" {
		privilege = "VirtualMachine.Inventory.Delete"
	}
	if parents := parentsOf(d.ctx, ref); len(parents) > 0 {
		d.add(privilege, ref, parents[0])
	}
}

func (d *demands) ofReconfigure(req *types.ReconfigVM_Task) {
	vm, ok := d.ctx.Map.Get(req.This).(*simulator.VirtualMachine)
	if !ok {
		return
	}
	config := configOf(d.ctx, vm)
	d.ofConfig(req.Spec, configTarget{on: req.This, datastore: d.homeOf(vm), devices: config.Hardware.Device, encrypted: config.KeyId != nil})
	if req.Spec.VAppConfigRemoved != nil {
		d.add("VApp.ApplicationConfig", req.This)
	}
}

// ofClone holds the settings of a clone to a reconfigure's demands, on the folder that the new VM will inherit from.
func (d *demands) ofClone(req *types.CloneVM_Task) {
	vm, ok := d.ctx.Map.Get(req.This).(*simulator.VirtualMachine)
	if !ok {
		return
	}
	source, where := configOf(d.ctx, vm), req.Spec.Location
	folder, datastore := ptr.Deref(where.Folder, req.Folder), ptr.Deref(where.Datastore, d.homeOf(vm))
	if source.Template {
		d.add("VirtualMachine.Provisioning.DeployTemplate", req.This)
		d.add("VirtualMachine.Config.AddNewDisk", folder) // The guide has it among the privileges for common tasks.
	} else {
		d.add("VirtualMachine.Provisioning.Clone", req.This)
	}
	d.add("VirtualMachine.Inventory.CreateFromExisting", folder)
	d.add("Resource.AssignVMToPool", ptr.Deref(where.Pool, moRef{}))
	d.add("Datastore.AllocateSpace", datastore)
	for _, disk := range where.Disk {
		d.add("Datastore.AllocateSpace", disk.Datastore)
	}
	encrypted := source.KeyId != nil || encrypts(where)
	if encrypted {
		d.ofEncryptedClone(req, folder, source.KeyId != nil)
	}
	d.ofConfig(ptr.Deref(req.Spec.Config, types.VirtualMachineConfigSpec{}), configTarget{on: folder, datastore: datastore, devices: source.Hardware.Device, encrypted: encrypted})
}

func (d *demands) homeOf(vm *simulator.VirtualMachine) moRef {
	return d.vcenter.Ref("Datastore", describe(d.ctx, vm).Datastore)
}

// encrypts holds if a clone is given a key, or a storage policy that encrypts.
func encrypts(where types.VirtualMachineRelocateSpec) bool {
	_, newKey := where.CryptoSpec.(*types.CryptoSpecEncrypt)
	return newKey || slices.ContainsFunc(where.Profile, func(spec types.BaseVirtualMachineProfileSpec) bool {
		policy, ok := spec.(*types.VirtualMachineDefinedProfileSpec)
		return ok && policy.ProfileId == pbmsim.DefaultEncryptionProfileID
	})
}

// ofEncryptedClone takes it that no host is in encryption mode yet.
func (d *demands) ofEncryptedClone(req *types.CloneVM_Task, folder moRef, encryptedSource bool) {
	where := req.Spec.Location
	if encryptedSource {
		d.add("Cryptographer.Clone", req.This)
	} else {
		d.add("Cryptographer.EncryptNew", folder)
		d.add("Cryptographer.Encrypt", folder)
	}
	if encryptedSource && d.vcenter.majorVersion >= 9 {
		d.add("Cryptographer.Access", req.This)
	}
	if _, recrypts := where.CryptoSpec.(*types.CryptoSpecShallowRecrypt); recrypts {
		d.add("Cryptographer.Recrypt", folder)
	}
	if where.Host != nil {
		d.add("Cryptographer.RegisterHost", *where.Host)
	} else if pool := ptr.Deref(where.Pool, moRef{}); d.ctx.Map.Get(pool) != nil {
		d.add("Cryptographer.RegisterHost", computeOf(d.ctx, pool).hosts...)
	}
}

// ofDeploy is for an OVF item with a disk. The reference does not say where AddNewDisk is needed, so it is on both targets.
func (d *demands) ofDeploy(req vapivcenter.Deploy) {
	targets := []moRef{{Type: "Folder", Value: req.FolderID}, {Type: "ResourcePool", Value: req.ResourcePoolID}}
	d.add("VApp.Import", targets...)
	d.add("VirtualMachine.Config.AddNewDisk", targets...)
	d.add(systemRead, moRef{Type: "HostSystem", Value: req.HostID})
	d.add("Datastore.AllocateSpace", moRef{Type: "Datastore", Value: cmp.Or(req.DefaultDatastoreID, d.vcenter.Ref("Datastore", Datastore).Value)})
	for _, mapping := range req.NetworkMappings {
		d.add("Network.Assign", moRef{Type: "Network", Value: mapping.Value}, moRef{Type: "DistributedVirtualPortgroup", Value: mapping.Value})
	}
}

// ofImport holds the VM's settings to a reconfigure's demands, as ofClone does, but for those that every new VM has.
func (d *demands) ofImport(req *types.ImportVApp) {
	folder := ptr.Deref(req.Folder, moRef{})
	d.add("VApp.Import", req.This, folder)
	d.add("VirtualMachine.Config.AddNewDisk", req.This)
	if spec, ok := req.Spec.(*types.VirtualMachineImportSpec); ok {
		config := types.VirtualMachineConfigSpec{ExtraConfig: spec.ConfigSpec.ExtraConfig, DeviceChange: spec.ConfigSpec.DeviceChange}
		d.ofConfig(config, configTarget{on: folder, datastore: d.vcenter.Ref("Datastore", datastoreIn(spec.ConfigSpec.Files.VmPathName))})
	}
}
