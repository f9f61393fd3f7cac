package hosted

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// syncCSI runs CSI's controller for as long as the add-ons' controller offers it settings, and sets its own condition.
// Its pods leave Ready true, since they fail for what the workload cluster or vCenter lacks.
func syncCSI(ctx *objects.Context, s etcd.State, secrets *secrets) error {
	const condition = infrav1.CSIControllerReadyCondition
	settings := &corev1.Secret{}
	err := ctx.Cached.Get(ctx, loop.KeyInNamespace(ctx.Object, s.Name(hosted.CSISettings)), settings)
	if apierrors.IsNotFound(err) || err == nil && settings.Labels[clusterv1.ClusterNameLabel] != ctx.Cluster.Name {
		conditions.Delete(ctx.Object, condition)
		return deleteCSI(ctx, s.Plane)
	}
	deployment := hosted.CSIDeployment(s.Plane)
	if err == nil {
		err = applyCSI(ctx, s.Plane, secrets, settings, deployment)
	}
	if err != nil {
		setCondition(ctx.Object, condition, err)
		return err
	}
	err = checkReady(s, &workload{component: hosted.CSIController, size: *deployment.Spec.Replicas, present: deployment})
	setCondition(ctx.Object, condition, err)
	if err != nil {
		return outcome.Of(err, clusterv1.NotReadyReason).WithStatus(metav1.ConditionTrue)
	}
	return nil
}

func applyCSI(ctx *objects.Context, plane hosted.Plane, secrets *secrets, settings *corev1.Secret, deployment *appsv1.Deployment) error {
	if err := plane.CheckAllowed(hosted.CSIController); err != nil {
		return objects.NotAllowed(err)
	}
	config, err := cloudconfig.ParseCSI(settings.Data[cloudconfig.CSIFile])
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", settings.Name, err)
	}
	certificates, err := applyCSICertificates(ctx, plane, secrets)
	if err != nil {
		return err
	}
	var policyErr error
	if conditions.GetReason(ctx.Object, infrav1.NetworkPoliciesReadyCondition) != infrav1.RoleOutdatedReason {
		policyErr = ctx.Apply(hosted.CSIPolicy(plane, config.Ports()))
	}
	deployment.Spec.Template.Annotations[hosted.MountsAnnotation] = hosted.DigestOf(certificates.Data)
	deployment.Spec.Template.Annotations[infrav1.SettingsVersionAnnotation] = settings.ResourceVersion
	return cmp.Or(ctx.Apply(deployment), policyErr)
}

func applyCSICertificates(ctx *objects.Context, plane hosted.Plane, secrets *secrets) (*corev1.Secret, error) {
	ca, err := hosted.ParseCA(certs.KeyPair{Cert: secrets.clusterCA.Data[corev1.TLSCertKey], Key: secrets.clusterCA.Data[corev1.TLSPrivateKeyKey]})
	if err != nil {
		return nil, err
	}
	bundle, err := hosted.CSIBundle(plane, ca)
	if err != nil {
		return nil, err
	}
	err = secrets.apply(ctx, bundle.Secret, bundle.Issue)
	return secrets.byName[bundle.Secret.Name], err
}

func deleteCSI(ctx *objects.Context, plane hosted.Plane) error {
	deployment := &appsv1.Deployment{}
	if err := ctx.Cached.Get(ctx, loop.KeyInNamespace(ctx.Object, plane.Name(hosted.CSIController)), deployment); err != nil {
		return client.IgnoreNotFound(err)
	}
	return ctx.Delete(deployment)
}
