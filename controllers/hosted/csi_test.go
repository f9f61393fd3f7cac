package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestCSIsControllerFollowsItsSettings(t *testing.T) {
	e := steps.New(t)
	object, cluster := &controlPlane{ObjectMeta: e.Meta("a")}, &clusterv1.Cluster{ObjectMeta: e.Meta("a")}
	object.UID = types.UID(e.Namespace)
	ctx := &objects.Context{
		Reconcile: &loop.Reconcile[*controlPlane]{Context: t.Context(), Object: object, Cluster: cluster},
		Cached:    e.Context.Client, Live: e.Context.Client, Clock: e.Clock, Applied: &objects.Applied{},
	}
	ca := &secret.Certificate{Purpose: secret.ClusterCA}
	e.Expect(ca.Generate()).To(Succeed())
	own := &secrets{clusterCA: &corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: ca.KeyPair.Cert, corev1.TLSPrivateKeyKey: ca.KeyPair.Key}}, byName: map[string]*corev1.Secret{}}
	state := etcd.State{Plane: hosted.Plane{Cluster: cluster}}
	settings := &corev1.Secret{ObjectMeta: e.Meta("a-csi-settings"), Data: map[string][]byte{cloudconfig.CSIFile: []byte(`[VirtualCenter "vcenter.example"]`)}}
	settings.Labels = state.Labels(hosted.CSISettings)
	e.Create(settings)
	controller := &appsv1.Deployment{ObjectMeta: e.Meta("a-csi-controller")}

	for _, topology := range []string{"false", "true"} {
		e.Edit(settings, func() { settings.Data[cloudconfig.CSITopologyKey] = []byte(topology) })
		e.Expect(syncCSI(ctx, state, own)).To(And(steps.BeWait(infrav1.WaitingForPodsReason), HaveField("Status", BeEquivalentTo("True"))))
		e.Expect(e.Get(controller)).To(Succeed())
		e.Expect(controller.Spec.Template.Annotations).To(HaveKeyWithValue(infrav1.SettingsVersionAnnotation, settings.ResourceVersion))
	}
	e.Expect(own.get(ctx, settings.Name)).Error().To(steps.BeFailure(infrav1.NotAllowedReason, "has a vCenter account"))

	state.Spec.ImageRepository = "other.example"
	e.Expect(syncCSI(ctx, state, own)).To(steps.BeFailure(infrav1.NotAllowedReason, "other.example"))

	e.Delete(settings)
	e.Expect(syncCSI(ctx, state, own)).To(Succeed())
	e.Expect(e.Get(controller)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	e.Expect(object.Status.Conditions).To(BeEmpty())
}
