package hosted

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// blockMove holds up clusterctl move, which leaves the volumes behind, until the control plane has stopped and all of its data is in S3.
func blockMove(object *controlPlane) {
	snapshots := object.Spec.Etcd.Snapshots
	if ptr.Deref(object.Spec.Replicas, 1) == 0 && object.Status.FinalSnapshot != "" && snapshots != nil && snapshots.S3 != nil {
		delete(object.Annotations, clusterctlv1.BlockMoveAnnotation)
		return
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, clusterctlv1.BlockMoveAnnotation, "true")
}

// checkScale says why a control plane without replicas is not ready.
func checkScale(s etcd.State) error {
	if ptr.Deref(s.Spec.Replicas, 1) > 0 {
		return nil
	}
	return outcome.Wait(infrav1.ScaledToZeroReason, "spec.replicas is 0, so only etcd runs")
}

// apiServersGone means that none runs, and none can start.
func apiServersGone(s etcd.State, w *workload) bool {
	deployment, exists := w.present.(*appsv1.Deployment)
	return exists && ptr.Deref(deployment.Spec.Replicas, 1) == 0 && deployment.Status.ObservedGeneration == deployment.Generation &&
		deployment.Status.Replicas == 0 && !slices.ContainsFunc(s.Pods[hosted.APIServer], hosted.IsLive)
}
