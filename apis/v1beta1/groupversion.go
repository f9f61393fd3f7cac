package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1"}

// localSchemeBuilder is where the generated code registers the conversions.
var localSchemeBuilder runtime.SchemeBuilder

// AddToScheme registers this package's kinds, and their conversions to and from v1beta2.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&VSphereCluster{}, &VSphereClusterList{},
		&VSphereClusterTemplate{}, &VSphereClusterTemplateList{},
		&VSphereClusterIdentity{}, &VSphereClusterIdentityList{},
		&VSphereDeploymentZone{}, &VSphereDeploymentZoneList{},
		&VSphereFailureDomain{}, &VSphereFailureDomainList{},
		&VSphereMachine{}, &VSphereMachineList{},
		&VSphereMachineTemplate{}, &VSphereMachineTemplateList{},
		&VSphereVM{}, &VSphereVMList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return localSchemeBuilder.AddToScheme(scheme)
}
