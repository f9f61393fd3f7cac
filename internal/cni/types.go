// Package cni has the kinds through which network plug-ins take egress ranges. The types have
// only the fields that Vesper uses, so an existing object must be patched, never updated.
// +kubebuilder:object:generate=true
package cni

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The CRDs by which a plug-in is recognised.
const (
	OpenShiftSDNCRD  = "hostsubnets.network.openshift.io"
	AntreaCRD        = "externalippools.crd.antrea.io"
	OVNKubernetesCRD = "egressips.k8s.ovn.org"
)

// CRDs lists those three.
var CRDs = []string{OpenShiftSDNCRD, AntreaCRD, OVNKubernetesCRD}

// AddToScheme adds the kinds.
func AddToScheme(scheme *runtime.Scheme) {
	openShift := schema.GroupVersion{Group: "network.openshift.io", Version: "v1"}
	scheme.AddKnownTypes(openShift, &HostSubnet{}, &HostSubnetList{})
	metav1.AddToGroupVersion(scheme, openShift)

	antrea := schema.GroupVersion{Group: "crd.antrea.io", Version: "v1beta1"}
	scheme.AddKnownTypes(antrea, &ExternalIPPool{}, &ExternalIPPoolList{}, &Egress{}, &EgressList{})
	metav1.AddToGroupVersion(scheme, antrea)
}

// HostSubnet is OpenShift SDN's record of the Node with the same name.
// +kubebuilder:object:root=true
type HostSubnet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// EgressCIDRs takes IPv4 only.
	EgressCIDRs []string `json:"egressCIDRs,omitempty"`
}

// HostSubnetList is a list of HostSubnets.
// +kubebuilder:object:root=true
type HostSubnetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostSubnet `json:"items"`
}

// ExternalIPPool has the addresses that Antrea may put on some Nodes.
// +kubebuilder:object:root=true
type ExternalIPPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ExternalIPPoolSpec   `json:"spec"`
	Status ExternalIPPoolStatus `json:"status,omitzero"`
}

// ExternalIPPoolSpec may gain ranges, but not lose any, and none may overlap another pool's.
type ExternalIPPoolSpec struct {
	IPRanges     []IPRange            `json:"ipRanges"`
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
}

// IPRange has either CIDR, or Start and End.
type IPRange struct {
	CIDR  string `json:"cidr,omitempty"`
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
}

// ExternalIPPoolStatus is written by Antrea.
type ExternalIPPoolStatus struct {
	Usage PoolUsage `json:"usage"`
}

// PoolUsage counts the addresses that Egresses and Services have.
type PoolUsage struct {
	Used int64 `json:"used"`
}

// ExternalIPPoolList is a list of ExternalIPPools.
// +kubebuilder:object:root=true
type ExternalIPPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ExternalIPPool `json:"items"`
}

// Egress has Antrea send some pods' traffic from an address of a pool.
// +kubebuilder:object:root=true
type Egress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EgressSpec `json:"spec"`
}

// EgressSpec names one pool or several.
type EgressSpec struct {
	ExternalIPPool  string   `json:"externalIPPool,omitempty"`
	ExternalIPPools []string `json:"externalIPPools,omitempty"`
}

// EgressList is a list of Egresses.
// +kubebuilder:object:root=true
type EgressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Egress `json:"items"`
}
