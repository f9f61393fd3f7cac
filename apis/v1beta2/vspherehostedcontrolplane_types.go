package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// VSphereHostedControlPlaneSpec describes a control plane that runs as pods in the management cluster.
type VSphereHostedControlPlaneSpec struct {
	// version is the Kubernetes version, from v1.31.0 on. It may rise by one minor version at a time.
	// It may fall only to take back a version that was never ready.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?1[.](3[1-9]|[4-9][0-9])[.](0|[1-9][0-9]{0,3})([-+][0-9A-Za-z.+-]+)?$')",message="must be a full Kubernetes version from v1.31.0 on, such as v1.36.3"
	Version string `json:"version,omitempty"`

	// replicas is the number of API servers, of controller managers, and of schedulers.
	// 0 stops them, and takes a final snapshot.
	// +optional
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=32
	Replicas *int32 `json:"replicas,omitempty"`

	HostedSettings `json:",inline"`
}

// VSphereHostedControlPlaneStatus is what was last seen of the pods.
type VSphereHostedControlPlaneStatus struct {
	// conditions are Ready, Available, RollingOut and Paused, and one for each part.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// initialization is read by Cluster API.
	// +optional
	Initialization HostedInitializationStatus `json:"initialization,omitzero"`

	// externalManagedControlPlane is always true. Without it, Cluster API would not drain the workers of a cluster that has no control-plane Machine.
	// +optional
	ExternalManagedControlPlane *bool `json:"externalManagedControlPlane,omitempty"`

	// versions lists the versions of the ready API servers, oldest first.
	// An entry without replicas belongs to a controller manager or scheduler that is behind.
	// +optional
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MaxItems=32
	Versions []clusterv1.StatusVersion `json:"versions,omitempty"`

	// selector picks the API server's pods.
	// +optional
	Selector string `json:"selector,omitempty"`

	// replicas is the number of API servers.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// readyReplicas is the number of ready API servers.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`

	// availableReplicas is the number of available API servers.
	// +optional
	AvailableReplicas *int32 `json:"availableReplicas,omitempty"`

	// upToDateReplicas is the number of API servers that match the spec.
	// +optional
	UpToDateReplicas *int32 `json:"upToDateReplicas,omitempty"`

	// snapshots lists the newest 25 snapshots on the volume, newest first.
	// +optional
	// +listType=atomic
	Snapshots []EtcdSnapshot `json:"snapshots,omitempty"`

	// finalSnapshot names the snapshot that was taken after replicas became 0, and the last API server had ended.
	// +optional
	FinalSnapshot string `json:"finalSnapshot,omitempty"`

	// restored is the id of the restore that etcd's data comes from.
	// +optional
	Restored string `json:"restored,omitempty"`
}

// HostedInitializationStatus tells Cluster API that a control plane has come up.
type HostedInitializationStatus struct {
	// controlPlaneInitialized becomes true once workers can join, and stays true.
	// +optional
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// EtcdSnapshot is one file on the snapshot volume.
type EtcdSnapshot struct {
	// file is the name to give in etcd.restore.snapshot.
	// +required
	File string `json:"file"`

	// time is when the snapshot was taken.
	// +required
	Time metav1.Time `json:"time"`

	// inS3 is true if the latest snapshot Job has seen this one's archive in the bucket.
	// +optional
	InS3 bool `json:"inS3,omitempty"`
}

// VSphereHostedControlPlane is the control plane of a Cluster whose only VMs are its workers.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=vspherehostedcontrolplanes,scope=Namespaced,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.versions[0].version`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.controlPlaneEndpoint.host`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.conditions[?(@.type=="RollingOut")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type VSphereHostedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self.service.type != 'NodePort' || self.?controlPlaneEndpoint.?host.orValue('') != ''",fieldPath=".controlPlaneEndpoint.host",message="must be set for a NodePort: an address or name that always leads to a node of the management cluster"
	// +kubebuilder:validation:XValidation:rule="oldSelf.?controlPlaneEndpoint.?host.orValue('') in ['', self.?controlPlaneEndpoint.?host.orValue('')]",fieldPath=".controlPlaneEndpoint.host",message="cannot change once it is set, since every kubelet has it"
	// +kubebuilder:validation:XValidation:rule="oldSelf.?controlPlaneEndpoint.?host.orValue('') == '' || oldSelf.?controlPlaneEndpoint.?port.orValue(0) in [0, self.?controlPlaneEndpoint.?port.orValue(0)]",fieldPath=".controlPlaneEndpoint.port",message="cannot change once there is an endpoint, since every kubelet has it"
	// +kubebuilder:validation:XValidation:rule="self.service.type == oldSelf.service.type || oldSelf.?controlPlaneEndpoint.?host.orValue('') == '' || oldSelf.?controlPlaneEndpoint.?port.orValue(0) == 0",fieldPath=".service.type",message="cannot change once there is an endpoint"
	// +kubebuilder:validation:XValidation:rule="!has(self.etcd.restore) || !has(oldSelf.etcd.restore) || self.etcd.restore == oldSelf.etcd.restore || self.etcd.restore.id != oldSelf.etcd.restore.id",fieldPath=".etcd.restore.id",message="must be a new one for another snapshot"
	Spec VSphereHostedControlPlaneSpec `json:"spec,omitzero"`
	// +optional
	Status VSphereHostedControlPlaneStatus `json:"status,omitzero"`
}

// GetConditions returns the conditions.
func (c *VSphereHostedControlPlane) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces the conditions.
func (c *VSphereHostedControlPlane) SetConditions(conditions []metav1.Condition) {
	c.Status.Conditions = conditions
}

// VSphereHostedControlPlaneList is a list of VSphereHostedControlPlanes.
// +kubebuilder:object:root=true
type VSphereHostedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VSphereHostedControlPlane `json:"items"`
}
