// Package v1beta1 holds the deprecated version of the infrastructure.cluster.x-k8s.io API, and its conversions.
// It has Vesper's own fields too, and uses v1beta2's types wherever shape and rules are the same.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
// +k8s:conversion-gen=github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2
package v1beta1
