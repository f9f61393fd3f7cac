package manager

import (
	stdcontext "context"
	"fmt"

	"sigs.k8s.io/cluster-api/controllers/crdmigrator"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;patch,resourceNames=vsphereclusteridentities.infrastructure.cluster.x-k8s.io;vsphereclusters.infrastructure.cluster.x-k8s.io;vsphereclustertemplates.infrastructure.cluster.x-k8s.io;vspheredeploymentzones.infrastructure.cluster.x-k8s.io;vspherefailuredomains.infrastructure.cluster.x-k8s.io;vsphereippools.infrastructure.cluster.x-k8s.io;vspheremachines.infrastructure.cluster.x-k8s.io;vspheremachinetemplates.infrastructure.cluster.x-k8s.io;vspherevms.infrastructure.cluster.x-k8s.io
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions/status,verbs=patch,resourceNames=vsphereclusteridentities.infrastructure.cluster.x-k8s.io;vsphereclusters.infrastructure.cluster.x-k8s.io;vsphereclustertemplates.infrastructure.cluster.x-k8s.io;vspheredeploymentzones.infrastructure.cluster.x-k8s.io;vspherefailuredomains.infrastructure.cluster.x-k8s.io;vsphereippools.infrastructure.cluster.x-k8s.io;vspheremachines.infrastructure.cluster.x-k8s.io;vspheremachinetemplates.infrastructure.cluster.x-k8s.io;vspherevms.infrastructure.cluster.x-k8s.io
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vsphereclustertemplates;vspheremachinetemplates,verbs=get;list;patch

// addMigrator adds Cluster API's CRD migrator. It must not read objects from the cache, which has no managedFields,
// and under --namespace only some of the objects that a CRD's storedVersions speak for.
func (o *Options) addMigrator(ctx stdcontext.Context, mgr manager.Manager) error {
	throughStatus := crdmigrator.ByObjectConfig{UseStatusForStorageVersionMigration: true} // No admission webhook stands in its way.
	migrator := &crdmigrator.CRDMigrator{
		Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(),
		Config: map[client.Object]crdmigrator.ByObjectConfig{
			&infrav1.VSphereCluster{}: throughStatus, &infrav1.VSphereClusterIdentity{}: throughStatus, &infrav1.VSphereClusterTemplate{}: {},
			&infrav1.VSphereMachine{}: throughStatus, &infrav1.VSphereMachineTemplate{}: throughStatus, &infrav1.VSphereVM{}: throughStatus,
			&infrav1.VSphereDeploymentZone{}: throughStatus, &infrav1.VSphereFailureDomain{}: {}, &infrav1.VSphereIPPool{}: throughStatus,
		},
	}
	for _, phase := range o.skipMigrationPhases {
		migrator.SkipCRDMigrationPhases = append(migrator.SkipCRDMigrationPhases, crdmigrator.Phase(phase))
	}
	if err := migrator.SetupWithManager(ctx, mgr, controller.Options{}); err != nil {
		return fmt.Errorf("adding the CRD migrator, of which --skip-crd-migration-phases can skip %s and %s: %w",
			crdmigrator.StorageVersionMigrationPhase, crdmigrator.CleanupManagedFieldsPhase, err)
	}
	return nil
}
