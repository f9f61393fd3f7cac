package v1beta2

import "strings"

// The size of a VM whose spec gives none.
const (
	DefaultNumCPUs   = 2
	DefaultMemoryMiB = 2048
)

// CloneMode is how a VM's disks derive from its template's.
// +kubebuilder:validation:Enum=fullClone;linkedClone
type CloneMode string

const (
	// FullClone copies the disks.
	FullClone CloneMode = "fullClone"
	// LinkedClone shares the disks of one of the template's snapshots. They cannot grow.
	LinkedClone CloneMode = "linkedClone"
)

// VirtualMachinePowerOpMode is how a VM is stopped before it is destroyed.
// +kubebuilder:validation:Enum=hard;soft;trySoft
type VirtualMachinePowerOpMode string

const (
	// VirtualMachinePowerOpModeHard cuts the power.
	VirtualMachinePowerOpModeHard VirtualMachinePowerOpMode = "hard"
	// VirtualMachinePowerOpModeSoft asks the guest to shut down, and waits for as long as that takes.
	VirtualMachinePowerOpModeSoft VirtualMachinePowerOpMode = "soft"
	// VirtualMachinePowerOpModeTrySoft asks the guest to shut down, and cuts the power if it cannot or does not.
	VirtualMachinePowerOpModeTrySoft VirtualMachinePowerOpMode = "trySoft"
)

// OS is a guest's family of operating systems: Linux or Windows, in any letter case.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule=`self.matches(r'(?i)^\s*(linux|windows)?\s*$')`,message="must be Linux or Windows"
type OS string

const (
	// Linux is the default.
	Linux OS = "Linux"
	// Windows limits a VM's name to 15 characters.
	Windows OS = "Windows"
)

// IsWindows reports whether the value is Windows, however it is written.
func (os OS) IsWindows() bool {
	return strings.EqualFold(strings.TrimSpace(string(os)), string(Windows))
}

// VirtualMachineCloneSpec describes a VM and where it is placed.
// An inventory name is a name, a path, a pattern such as */Resources, or a managed object ID.
// ---
// These rules hold for new objects only. Their fields cannot change, and an object that CAPV let in must still take its UUID.
// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="oldSelf.hasValue() || self.?numCoresPerSocket.orValue(0) == 0 || self.?numCPUs.orValue(2) % self.numCoresPerSocket == 0",fieldPath=".numCoresPerSocket",message="must divide numCPUs, which is 2 if unset"
// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="oldSelf.hasValue() || has(self.template) && size(self.template.trim()) > 0 || has(self.imageRef) && has(self.imageRef.name) && size(self.imageRef.name) > 0",fieldPath=".template",message="must name a template, unless imageRef names a VSphereImage"
// +kubebuilder:validation:XValidation:rule="!(has(self.template) && size(self.template.trim()) > 0 && has(self.imageRef) && has(self.imageRef.name) && size(self.imageRef.name) > 0)",fieldPath=".imageRef",message="takes the place of template: set only one of them"
// +kubebuilder:validation:XValidation:rule="!self.?fastClone.orValue(false) || !has(self.cloneMode) || self.cloneMode != 'fullClone'",fieldPath=".fastClone",message="makes a linked clone, and cloneMode asks for a full one: set only one of them"
type VirtualMachineCloneSpec struct {
	// template is the inventory name or UUID of a template or VM, or else a
	// content library item: its name, library/name, or its ID. It is required unless imageRef is set.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Template string `json:"template,omitempty"`

	// imageRef names a VSphereImage, which takes the place of template.
	// +optional
	ImageRef VSphereImageReference `json:"imageRef,omitzero"`

	// cloneMode is the kind of clone. If unset, the clone is linked
	// when the template has a snapshot and no disk has to grow or be encrypted.
	// +optional
	CloneMode CloneMode `json:"cloneMode,omitempty"`

	// fastClone makes the VM a linked clone, with the disk sizes that it asks for, of a replica of the template that the manager keeps
	// on its datastore. Its disks are slower than a full clone's, so it is not for etcd. A VM that cannot be linked is a full clone, and says why.
	// +optional
	FastClone *bool `json:"fastClone,omitempty"`

	// snapshot names the template's snapshot to clone. A linked clone defaults to the current one, unless it is a fastClone.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Snapshot string `json:"snapshot,omitempty"`

	// server is the vCenter. A machine defaults to its cluster's server.
	// +optional
	Server Server `json:"server,omitempty"`

	// thumbprint pins the vCenter's certificate. On the cluster's own server, the cluster's thumbprints or caBundle override it.
	// +optional
	Thumbprint Thumbprint `json:"thumbprint,omitempty"`

	// datacenter is an inventory name. It defaults to the only datacenter.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Datacenter string `json:"datacenter,omitempty"`

	// folder is an inventory name. It defaults to the datacenter's VM folder.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Folder string `json:"folder,omitempty"`

	// createFolder creates the folder and its parents if they are missing. They are never removed.
	// +optional
	CreateFolder *bool `json:"createFolder,omitempty"`

	// datastore is the inventory name of a datastore or a datastore cluster.
	// It defaults to one that complies with the storage policy, or else to the template's datastore.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Datastore string `json:"datastore,omitempty"`

	// storagePolicyName names the storage policy of the VM and its disks.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	StoragePolicyName string `json:"storagePolicyName,omitempty"`

	// resourcePool is an inventory name. It defaults to the root pool of the only compute resource.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	ResourcePool string `json:"resourcePool,omitempty"`

	// network replaces the template's NICs.
	// +required
	Network NetworkSpec `json:"network,omitzero"`

	// numCPUs is the number of virtual processors. It defaults to 2.
	// +optional
	// +kubebuilder:validation:Minimum=2
	NumCPUs int32 `json:"numCPUs,omitempty"`

	// numCoresPerSocket defaults to the template's value, if that divides numCPUs. With 0, vSphere chooses.
	// +optional
	// +kubebuilder:validation:Minimum=0
	NumCoresPerSocket *int32 `json:"numCoresPerSocket,omitempty"`

	// memoryMiB is the size of the memory. It defaults to 2048.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:XValidation:rule="self % 4 == 0",message="vSphere takes only multiples of 4 MiB"
	MemoryMiB int64 `json:"memoryMiB,omitempty"`

	// diskGiB is the size that the boot disk of a full clone or a fastClone grows to. It defaults to the template's.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DiskGiB int32 `json:"diskGiB,omitempty"`

	// additionalDisksGiB are the sizes that the template's further disks grow to in a full clone or a fastClone, in order. 0 keeps a disk's size.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:Minimum=0
	AdditionalDisksGiB []int32 `json:"additionalDisksGiB,omitempty"`

	// dataDisks are new, empty disks. They are destroyed with the VM.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=29
	DataDisks []VSphereDisk `json:"dataDisks,omitempty"`

	// resources are the reservations, limits and shares of processor time and memory.
	// +optional
	Resources VirtualMachineResources `json:"resources,omitzero"`

	// pciDevices are passed through to the guest. They make the VM reserve all of its memory.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	PCIDevices []PCIDeviceSpec `json:"pciDevices,omitempty"`

	// hardwareVersion is the version that the VM is upgraded to before its first boot. It defaults to the template's version.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'(?i)^\s*(vmx-[1-9][0-9]?)?\s*$')`,message="must be vmx- and a number, such as vmx-21"
	HardwareVersion string `json:"hardwareVersion,omitempty"`

	// nestedHV lets the guest run VMs of its own. It defaults to the template's setting.
	// +optional
	NestedHV *bool `json:"nestedHV,omitempty"`

	// cryptoProfile names a storage policy that encrypts. The VM and its disks get it instead of storagePolicyName.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	CryptoProfile string `json:"cryptoProfile,omitempty"`

	// cryptoKeyID names the key provider that makes the VM's key.
	// It needs a storage policy that encrypts, unless the template is encrypted.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	CryptoKeyID string `json:"cryptoKeyID,omitempty"`

	// migrateEncryption says whether vMotion encrypts the VM's memory.
	// +optional
	MigrateEncryption MigrateEncryption `json:"migrateEncryption,omitempty"`

	// ftEncryptionMode says whether Fault Tolerance encrypts its traffic. It needs vCenter 7.0.2.
	// +optional
	FtEncryptionMode FtEncryptionMode `json:"ftEncryptionMode,omitempty"`

	// customVMXKeys are advanced settings (extraConfig). An empty value removes a key that the template has.
	// +optional
	// +kubebuilder:validation:MaxProperties=1024
	CustomVMXKeys map[string]string `json:"customVMXKeys,omitempty"`

	// tagIDs are the URNs of tags that the VM gets before its first boot.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:XValidation:rule=`self.matches(r'(?i)^\s*urn:')`,message="must be a tag's URN; to name a tag, put category/name in tags"
	TagIDs []string `json:"tagIDs,omitempty"`

	// tags are further tags, given by name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:XValidation:rule=`self.matches(r'\S.*/.*\S')`,message="must be category/name"
	Tags []string `json:"tags,omitempty"`

	// customAttributes are values for custom attributes that vCenter defines, by name. They are set before the first boot.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	CustomAttributes map[string]string `json:"customAttributes,omitempty"`

	// os is the guest's operating system. It defaults to Linux.
	// +optional
	OS OS `json:"os,omitempty"`

	// removeBootstrapData removes the bootstrap data, which can hold the cluster's keys, from the VM once its Node has joined.
	// It defaults to true for a VM that Vesper created.
	// +optional
	RemoveBootstrapData *bool `json:"removeBootstrapData,omitempty"`
}

// PowerOffSpec says how a VM is stopped before it is destroyed.
// +kubebuilder:validation:XValidation:rule="!has(self.guestSoftPowerOffTimeoutSeconds) || self.?powerOffMode.orValue('hard') == 'trySoft'",fieldPath=".guestSoftPowerOffTimeoutSeconds",message="needs powerOffMode trySoft"
type PowerOffSpec struct {
	// powerOffMode is how the VM is stopped before it is destroyed. It defaults to hard.
	// +optional
	PowerOffMode VirtualMachinePowerOpMode `json:"powerOffMode,omitempty"`

	// guestSoftPowerOffTimeoutSeconds is how long trySoft waits for the guest. It defaults to 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	GuestSoftPowerOffTimeoutSeconds int32 `json:"guestSoftPowerOffTimeoutSeconds,omitempty"`
}
