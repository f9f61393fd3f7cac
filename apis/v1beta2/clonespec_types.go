package v1beta2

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

// VirtualMachineCloneSpec describes a VM and where it is placed.
// An inventory name is a name, a path, a pattern such as */Resources, or a managed object ID.
// +kubebuilder:validation:XValidation:rule="self.?numCoresPerSocket.orValue(0) == 0 || self.?numCPUs.orValue(2) % self.numCoresPerSocket == 0",fieldPath=".numCoresPerSocket",message="must divide numCPUs, which is 2 if unset"
// +kubebuilder:validation:XValidation:rule="size(self.template.trim()) > 0",fieldPath=".template",message="must name a template"
type VirtualMachineCloneSpec struct {
	// template is the inventory name of the template or VM to clone.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	Template string `json:"template,omitempty"`

	// cloneMode is fullClone or linkedClone. If unset, the clone is linked
	// when the template has a snapshot and the disk keeps its size.
	// +optional
	CloneMode CloneMode `json:"cloneMode,omitempty"`

	// snapshot names the template's snapshot to clone. A linked clone defaults to the current one.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Snapshot string `json:"snapshot,omitempty"`

	// server is the vCenter. A machine defaults to its cluster's.
	// +optional
	Server Server `json:"server,omitempty"`

	// thumbprint pins the vCenter's certificate. A machine defaults to its cluster's.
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

	// datastore is an inventory name. It defaults to one that suits the storage policy, or else the template's.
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

	// network replaces the template's network cards.
	// +required
	Network NetworkSpec `json:"network,omitzero"`

	// numCPUs is the number of virtual processors. It defaults to 2.
	// +optional
	// +kubebuilder:validation:Minimum=2
	NumCPUs int32 `json:"numCPUs,omitempty"`

	// numCoresPerSocket defaults to the template's value, if that divides numCPUs. 0 leaves it to vSphere.
	// +optional
	// +kubebuilder:validation:Minimum=0
	NumCoresPerSocket *int32 `json:"numCoresPerSocket,omitempty"`

	// memoryMiB is the size of the memory. It defaults to 2048.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:XValidation:rule="self % 4 == 0",message="vSphere takes only multiples of 4 MiB"
	MemoryMiB int64 `json:"memoryMiB,omitempty"`

	// diskGiB is the size that the first disk of a full clone grows to. It defaults to the template's.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DiskGiB int32 `json:"diskGiB,omitempty"`
}

// PowerOffSpec says how a VM is stopped before it is destroyed.
// +kubebuilder:validation:XValidation:rule="!has(self.guestSoftPowerOffTimeoutSeconds) || self.?powerOffMode.orValue('hard') == 'trySoft'",fieldPath=".guestSoftPowerOffTimeoutSeconds",message="needs powerOffMode trySoft"
type PowerOffSpec struct {
	// powerOffMode is hard (the default), soft or trySoft.
	// +optional
	PowerOffMode VirtualMachinePowerOpMode `json:"powerOffMode,omitempty"`

	// guestSoftPowerOffTimeoutSeconds is how long trySoft waits for the guest. It defaults to 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	GuestSoftPowerOffTimeoutSeconds int32 `json:"guestSoftPowerOffTimeoutSeconds,omitempty"`
}
