package v1beta2

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VSphereVMSpec describes one VM. It carries its own identity and trust settings,
// so that the VM can be destroyed after its cluster is gone.
type VSphereVMSpec struct {
	VirtualMachineCloneSpec `json:",inline"`
	PowerOffSpec            `json:",inline"`

	// bootstrapRef names the Secret with the guest's user data.
	// +optional
	BootstrapRef VSphereVMBootstrapReference `json:"bootstrapRef,omitzero"`

	// biosUUID is the VM's BIOS UUID. The manager sets it once the VM is ready for its first boot.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})?$')",message="must be a UUID"
	BiosUUID string `json:"biosUUID,omitempty"`

	// identityRef names the credentials. It defaults to the cluster's, or else the manager's credentials file.
	// +optional
	IdentityRef VSphereIdentityReference `json:"identityRef,omitzero"`

	// thumbprints pin further certificates of the vCenter.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Thumbprints []Thumbprint `json:"thumbprints,omitempty"`

	// caBundle holds the CA certificates that verify vCenter.
	// +optional
	CABundle CABundle `json:"caBundle,omitempty"`

	// insecureSkipTLSVerify accepts any certificate, if there is no thumbprint and no caBundle.
	// +optional
	InsecureSkipTLSVerify *bool `json:"insecureSkipTLSVerify,omitempty"`

	// serverFromZone names the VSphereDeploymentZone that the server, identityRef and certificate settings come from, in place of the cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServerFromZone string `json:"serverFromZone,omitempty"`

	// computeCluster is the inventory name of the compute cluster that resourcePool must be in. It comes from the machine's zone.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	ComputeCluster string `json:"computeCluster,omitempty"`

	// hosts names the host group that the VM is cloned to, and the VM group that it joins. It comes from the machine's zone.
	// +optional
	Hosts FailureDomainHosts `json:"hosts,omitzero"`
}

// VSphereVMBootstrapReference names a Secret in the same namespace, with the keys value and format.
type VSphereVMBootstrapReference struct {
	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
}

// VSphereVMStatus is what was last seen of a VM.
type VSphereVMStatus struct {
	// conditions are Ready, VirtualMachineProvisioned, VCenterAvailable, IPAddressClaimsFulfilled,
	// GuestSoftPowerOffSucceeded, PCIDevicesDetached, HardwareUnchanged, HostAvailable, FastCloned and Paused.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ready becomes true when the VM first runs with its addresses, and stays true.
	// The Ready condition gives the present state.
	// +optional
	Ready *bool `json:"ready,omitempty"`

	// addresses are the node's own addresses.
	// +optional
	// +listType=atomic
	Addresses []string `json:"addresses,omitempty"`

	// network has one entry for each NIC.
	// +optional
	// +listType=atomic
	Network []NetworkStatus `json:"network,omitempty"`

	// powerState is one of poweredOn, poweredOff or suspended.
	// +optional
	PowerState string `json:"powerState,omitempty"`

	// host is the name of the ESXi host that has the VM.
	// +optional
	Host string `json:"host,omitempty"`

	ObservedVM `json:",inline"`

	// cloneMode is the kind of clone that was made.
	// +optional
	CloneMode CloneMode `json:"cloneMode,omitempty"`

	// snapshot is the managed object ID of the snapshot that was cloned.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// taskRef is the managed object ID of the task that the VM waits for.
	// +optional
	TaskRef string `json:"taskRef,omitempty"`

	// retryAfter is when a task that has failed is tried again, unless something changes sooner.
	// +optional
	RetryAfter metav1.Time `json:"retryAfter,omitzero"`

	// vmRef is the VM's managed object reference.
	// +optional
	VMRef string `json:"vmRef,omitempty"`

	// moduleUUID is the cluster module that the VM has joined.
	// +optional
	ModuleUUID string `json:"moduleUUID,omitempty"`

	// deprecated holds the status for v1beta1 clients.
	// +optional
	Deprecated DeprecatedMachineStatus `json:"deprecated,omitzero"`
}

// ObservedVM is what a VM really is, whatever its spec asks for.
type ObservedVM struct {
	// numCPUs is the number of virtual CPUs that the VM has.
	// +optional
	NumCPUs int32 `json:"numCPUs,omitempty"`

	// memoryMiB is the memory that the VM has.
	// +optional
	MemoryMiB int64 `json:"memoryMiB,omitempty"`

	// datastore is the name of the datastore with the VM's configuration file.
	// +optional
	Datastore string `json:"datastore,omitempty"`

	// template is the template or library item that the VM was made from, unless that is an image.
	// +optional
	Template string `json:"template,omitempty"`

	// image is the VSphereImage that the VM was made from.
	// +optional
	Image string `json:"image,omitempty"`

	// replica is the name of the replica whose disks the VM was linked to, for fastClone.
	// +optional
	Replica string `json:"replica,omitempty"`
}

// VSphereVM is one VM in vCenter.
// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:resource:path=vspherevms,scope=Namespaced,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Power",type=string,JSONPath=`.status.powerState`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.addresses[0]`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="VirtualMachineProvisioned")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Paused",type=string,JSONPath=`.status.conditions[?(@.type=="Paused")].status`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type VSphereVM struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec VSphereVMSpec `json:"spec,omitzero"`
	// +optional
	Status VSphereVMStatus `json:"status,omitzero"`
}

// ProviderIDPrefix and a VM's BIOS UUID make its provider ID.
const ProviderIDPrefix = "vsphere://"

// ProviderID returns the provider ID of a VSphereVM that has a BIOS UUID.
func ProviderID(vm *VSphereVM) string {
	return ProviderIDPrefix + strings.ToLower(vm.Spec.BiosUUID)
}

// GetConditions returns the conditions.
func (v *VSphereVM) GetConditions() []metav1.Condition { return v.Status.Conditions }

// SetConditions replaces the conditions.
func (v *VSphereVM) SetConditions(conditions []metav1.Condition) { v.Status.Conditions = conditions }

// VSphereVMList is a list of VSphereVMs.
// +kubebuilder:object:root=true
type VSphereVMList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VSphereVM `json:"items"`
}
