package v1beta2

import "slices"

// AddonsSpec says which account the cloud provider and CSI get. The rest of their settings follow from the cluster and its zones.
type AddonsSpec struct {
	// secretName names a Secret in the cluster's namespace, with the keys username and password. The workload cluster's
	// administrators can read that account, so it should not be the one that makes VMs.
	// +required
	SecretName SecretName `json:"secretName,omitempty"`

	// accounts take the place of secretName on some vCenters.
	// +optional
	// +listType=map
	// +listMapKey=server
	// +kubebuilder:validation:MaxItems=16
	Accounts []AddonsAccount `json:"accounts,omitempty"`

	// hostedCSI runs CSI's controller beside the cluster's VSphereHostedControlPlane, and gives the workload cluster no account at all.
	// It needs nodes.noCloudProvider.
	// +optional
	HostedCSI *bool `json:"hostedCSI,omitempty"`

	// virtualIPs are addresses or CIDRs that move between Nodes, such as kube-vip's. The cloud provider gives no Node one of them.
	// Unset, it keeps the exclusions that it has.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="size(self.trim()) == 0 || isIP(self.trim()) || isCIDR(self.trim())",message="must be one IP address or CIDR, such as 192.0.2.10 or 192.0.2.64/28"
	VirtualIPs []string `json:"virtualIPs,omitempty"`
}

// SecretName names a Secret in the namespace of the object that has it.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be the bare name of a Secret in the cluster's own namespace"
type SecretName string

// AddonsAccount is the add-ons' account on one vCenter.
type AddonsAccount struct {
	// server is the vCenter.
	// +required
	// +kubebuilder:validation:MinLength=1
	Server Server `json:"server,omitempty"`

	// secretName names a Secret in the cluster's namespace, with the keys username and password.
	// +required
	SecretName SecretName `json:"secretName,omitempty"`
}

// SecretNames lists the Secrets with the add-ons' accounts.
func (s AddonsSpec) SecretNames() []string {
	if s.SecretName == "" {
		return nil
	}
	names := []string{string(s.SecretName)}
	for _, account := range s.Accounts {
		names = append(names, string(account.SecretName))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Annotations on the pod templates of a workload cluster's add-ons. A new value restarts the pods.
const (
	// SettingsVersionAnnotation has the resourceVersions of the objects with the add-on's settings.
	SettingsVersionAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/settings-version"
	// TopologyCategoriesAnnotation has the tag categories with which CSI's node plug-in registers its Node.
	TopologyCategoriesAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/topology-categories"
)
