package inspect

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/object"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
)

// scope is the kind of object that a privilege must be held on.
type scope string

const (
	onTemplate  scope = "template"
	onFolder    scope = "VM folder" // for the VMs too, which do not exist yet
	onPool      scope = "resource pool"
	onDatastore scope = "datastore"
	onNetwork   scope = "network"
	onCluster   scope = "compute cluster"
	onRoot      scope = "vCenter"
)

// sourceKind is what a VM is made from.
type sourceKind int

const (
	fromUnknown sourceKind = iota
	fromTemplate
	fromVM
	fromOVF
	fromImage
)

// templateUsage is what the manager would do with the template.
type templateUsage struct {
	entity                     inventory.Entity
	source                     sourceKind
	encryptedSource, growsDisk bool
	// linksToReplica means that the spec has fastClone, and nothing is known to rule that out.
	linksToReplica bool
}

// usage is what the manager would do for one spec.
type usage struct {
	templateUsage

	spec                        infrav1.VSphereVMSpec
	createsFolder, antiAffinity bool
}

// requirement is what one feature needs on one kind of object.
type requirement struct {
	feature string
	applies func(usage) bool
	on      scope
	ids     []string
	// caveat says why the manager may work without it.
	caveat string
}

func always(usage) bool     { return true }
func deploys(u usage) bool  { return u.source == fromOVF }
func imports(u usage) bool  { return u.source == fromImage }
func clones(u usage) bool   { return u.source != fromOVF }
func encrypts(u usage) bool { return !blank(u.spec.CryptoProfile) || !blank(u.spec.CryptoKeyID) }
func tagged(u usage) bool   { return len(u.spec.Tags)+len(u.spec.TagIDs) > 0 }

func encrypted(u usage) bool { return encrypts(u) || u.encryptedSource }
func recrypts(u usage) bool  { return u.encryptedSource && !blank(u.spec.CryptoKeyID) }

// unsettled starts the caveat of a privilege that VMware's documentation neither demands nor rules out.
const unsettled = "VMware does not say whether "

func vmConfig(names ...string) (ids []string) {
	for _, name := range names {
		ids = append(ids, "VirtualMachine.Config."+name)
	}
	return ids
}

// ReplicaPrivileges are needed on a VM folder to finish, clone and retire the replicas in it.
var ReplicaPrivileges = []string{
	"VirtualMachine.Config.Rename", "VirtualMachine.Provisioning.DeployTemplate", "VirtualMachine.Provisioning.MarkAsTemplate", "VirtualMachine.State.CreateSnapshot",
}

// requirements is every privilege that the manager needs, beyond reading what it is given. docs/reference/privileges.md has the same table.
var requirements = []requirement{
	{feature: "every VM", applies: always, on: onFolder, ids: append(
		vmConfig("AddNewDisk", "AddRemoveDevice", "AdvancedConfig", "CPUCount", "Memory", "RemoveDisk", "Settings"),
		"VirtualMachine.Interact.PowerOff", "VirtualMachine.Interact.PowerOn", "VirtualMachine.Inventory.Delete")},
	{feature: "every VM", applies: always, on: onFolder, ids: append(vmConfig("EditDevice"), "VirtualMachine.Interact.DeviceConnection"),
		caveat: unsettled + "adding a NIC needs it"},
	{feature: "every VM", applies: always, on: onFolder, ids: []string{"VirtualMachine.Interact.AnswerQuestion"},
		caveat: "only deleting a VM that has a question needs it"},
	{feature: "every VM", applies: always, on: onCluster, ids: []string{client.SystemRead},
		caveat: "without it, the manager cannot choose a host, or a datastore by its policy"},
	{feature: "every VM", applies: always, on: onPool, ids: []string{"Resource.AssignVMToPool"}},
	{feature: "every VM", applies: always, on: onDatastore, ids: []string{"Datastore.AllocateSpace"}},
	{feature: "every VM", applies: always, on: onNetwork, ids: []string{"Network.Assign"}},

	{feature: "cloning", applies: clones, on: onFolder, ids: []string{"VirtualMachine.Inventory.CreateFromExisting"}},
	{feature: "cloning", applies: clones, on: onFolder, ids: []string{"VApp.ApplicationConfig"},
		caveat: unsettled + "a clone that removes vApp settings needs it"},
	{feature: "cloning a template", applies: func(u usage) bool { return u.source == fromTemplate }, on: onTemplate, ids: []string{"VirtualMachine.Provisioning.DeployTemplate"}},
	{feature: "cloning a VM", applies: func(u usage) bool { return u.source == fromVM }, on: onTemplate, ids: []string{"VirtualMachine.Provisioning.Clone"}},
	{feature: "deploying an OVF item", applies: deploys, on: onFolder, ids: []string{"VApp.ApplicationConfig", "VApp.Import"}},
	{feature: "deploying an OVF item", applies: deploys, on: onPool, ids: append(vmConfig("AddNewDisk"), "VApp.Import")},
	{feature: "deploying an OVF item", applies: deploys, on: onPool, ids: vmConfig("AdvancedConfig"), caveat: unsettled + "an item with advanced settings needs it"},
	{feature: "importing an image", applies: imports, on: onFolder, ids: []string{
		"VApp.Import", "VirtualMachine.Provisioning.DeployTemplate", "VirtualMachine.Provisioning.MarkAsTemplate", "VirtualMachine.State.CreateSnapshot",
	}},
	{feature: "importing an image", applies: imports, on: onPool, ids: append(vmConfig("AddNewDisk"), "VApp.Import")},
	{feature: "importing an image", applies: imports, on: onPool, ids: vmConfig("AdvancedConfig"), caveat: unsettled + "the pool needs it too"},

	{feature: "fastClone", applies: func(u usage) bool { return u.linksToReplica }, on: onFolder, ids: ReplicaPrivileges,
		caveat: "without it, each VM is a full clone"},

	{feature: "growing a disk", applies: func(u usage) bool { return u.growsDisk }, on: onFolder, ids: vmConfig("DiskExtend", "EditDevice")},
	{feature: "resources and pciDevices", on: onFolder, ids: vmConfig("Resource"),
		applies: func(u usage) bool {
			return u.spec.Resources != infrav1.VirtualMachineResources{} || len(u.spec.PCIDevices) > 0
		}},
	{feature: "hardwareVersion", applies: func(u usage) bool { return !blank(u.spec.HardwareVersion) }, on: onFolder, ids: vmConfig("UpgradeVirtualHardware")},
	{feature: "createFolder", applies: func(u usage) bool { return u.createsFolder }, on: onFolder, ids: []string{"Folder.Create"}},
	{feature: "storagePolicyName and cryptoProfile", on: onRoot, ids: []string{"StorageProfile.View"},
		applies: func(u usage) bool { return !blank(u.spec.StoragePolicyName) || !blank(u.spec.CryptoProfile) }},

	{feature: "encryption", applies: encrypts, on: onFolder, ids: []string{"Cryptographer.Encrypt", "Cryptographer.EncryptNew"}},
	{feature: "encryption", applies: encrypted, on: onCluster, ids: []string{"Cryptographer.RegisterHost"},
		caveat: "only a host that is not in encryption mode yet needs it"},
	{feature: "an encrypted template", applies: func(u usage) bool { return u.encryptedSource }, on: onTemplate, ids: []string{"Cryptographer.Clone"}},
	{feature: "an encrypted template", applies: func(u usage) bool { return u.encryptedSource }, on: onTemplate, ids: []string{"Cryptographer.Access"},
		caveat: "only vCenter 9.0 and later need it"},
	{feature: "cryptoKeyID with an encrypted template", applies: recrypts, on: onFolder, ids: []string{"Cryptographer.Recrypt"}},
	{feature: "cryptoKeyID with an encrypted template", applies: recrypts, on: onTemplate, ids: []string{"Cryptographer.Recrypt"},
		caveat: unsettled + "the source needs it too"},
	{feature: "dataDisks of an encrypted VM", on: onFolder, ids: []string{"Cryptographer.AddDisk"},
		applies: func(u usage) bool { return encrypted(u) && len(u.spec.DataDisks) > 0 }},

	{feature: "tags and tagIDs", applies: tagged, on: onFolder, ids: []string{"InventoryService.Tagging.ObjectAttachable"}},
	{feature: "tags and tagIDs", applies: tagged, on: onRoot, ids: []string{"InventoryService.Tagging.AttachTag"},
		caveat: "it is needed on the tag, where it cannot be checked, and a global permission is the usual way to give it"},
	{feature: "customAttributes", applies: func(u usage) bool { return len(u.spec.CustomAttributes) > 0 }, on: onFolder, ids: []string{"Global.SetCustomField"}},
	{feature: "a zone's VM group", applies: func(u usage) bool { return !blank(u.spec.Hosts.VMGroupName) }, on: onCluster, ids: []string{"Host.Inventory.EditCluster"}},
	{feature: "anti-affinity", applies: func(u usage) bool { return u.antiAffinity }, on: onCluster, ids: []string{"Host.Inventory.EditCluster"},
		caveat: unsettled + "cluster modules need it, and machines run without them"},
}

// Privilege is one that a feature needs on an object.
type Privilege struct {
	ID, Feature string
	// Object is the object's path, and Role says what it is to the VM.
	Object, Role string
	Ref          client.Ref
	// Caveat says why the manager may work without it.
	Caveat string
}

// PrivilegeOn is a privilege on a folder, for Lacks.
func PrivilegeOn(folder *object.Folder, id string) Privilege {
	return Privilege{ID: id, Object: folder.InventoryPath, Ref: folder.Reference()}
}

// privileges leaves out the objects that were not found.
func (u usage) privileges(objects map[scope][]inventory.Entity) (all []Privilege) {
	for _, r := range lists.Filter(requirements, func(r requirement) bool { return r.applies(u) }) {
		for _, object := range lists.Filter(objects[r.on], func(e inventory.Entity) bool { return e.Ref != client.Ref{} }) {
			for _, id := range r.ids {
				all = append(all, Privilege{ID: id, Feature: r.feature, Object: object.Path, Role: string(r.on), Caveat: r.caveat, Ref: object.Ref})
			}
		}
	}
	return all
}

// Lacks returns the privileges that the account does not have. An object that it may not read comes once, with System.Read.
func (i *Inspector) Lacks(ctx context.Context, wanted []Privilege) (lacking []Privilege, _ error) {
	var asked []client.Permission
	for _, p := range wanted {
		asked = append(asked, client.Permission{Privilege: p.ID, On: p.Ref})
	}
	missing, err := i.vc.Lacks(ctx, asked)
	if err != nil {
		return nil, client.Explain("asking for the account's privileges", err)
	}
	for _, p := range wanted {
		switch {
		case !slices.Contains(missing, client.Permission{Privilege: client.SystemRead, On: p.Ref}):
			if slices.Contains(missing, client.Permission{Privilege: p.ID, On: p.Ref}) {
				lacking = append(lacking, p)
			}
		case !slices.ContainsFunc(lacking, func(reported Privilege) bool { return reported.Ref == p.Ref }):
			lacking = append(lacking, unreadable(lists.Filter(wanted, func(other Privilege) bool { return other.Ref == p.Ref })))
		}
	}
	return lacking, nil
}

// unreadable stands for all that is wanted on one object, and is as grave as the gravest of them.
func unreadable(wanted []Privilege) Privilege {
	p := wanted[max(0, slices.IndexFunc(wanted, func(p Privilege) bool { return p.Caveat == "" }))]
	if p.Caveat != "" && p.ID != client.SystemRead {
		p.Caveat = "without it, " + p.ID + " cannot be checked"
	}
	p.ID = client.SystemRead
	return p
}
