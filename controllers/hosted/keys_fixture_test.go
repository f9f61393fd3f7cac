package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestMain(m *testing.M) { steps.Main(m) }

// keysFixture runs the steps up to the keys for the control plane of the Cluster a. It plays the API server's Deployment.
type keysFixture struct {
	*steps.Env

	cluster *clusterv1.Cluster
	plane   *controlPlane
	// These are the last reconcile's.
	ctx     *objects.Context
	state   etcd.State
	secrets *secrets
}

func newKeysFixture(t *testing.T) *keysFixture {
	f := &keysFixture{Env: steps.New(t)}
	f.createCluster()
	return f
}

func (f *keysFixture) createCluster() {
	f.cluster, f.plane = &clusterv1.Cluster{ObjectMeta: f.Meta("a")}, &controlPlane{ObjectMeta: f.Meta("a")}
	f.cluster.UID, f.plane.Spec.Version = uuid.NewUUID(), "v1.36.3"
	f.Create(f.plane)
}

// replaceCluster deletes all that has an owner, as the garbage collector does, and makes a new cluster of the same name.
func (f *keysFixture) replaceCluster() {
	var all corev1.SecretList
	f.Expect(f.Context.Client.List(f.T.Context(), &all, client.InNamespace(f.Namespace))).To(Succeed())
	for _, secret := range all.Items {
		if len(secret.OwnerReferences) > 0 {
			f.Delete(&secret)
		}
	}
	f.Edit(f.plane, func() { f.plane.Finalizers = nil })
	f.Delete(f.plane)
	f.createCluster()
}

func (f *keysFixture) trySync() (err error) {
	sync := func(current *loop.Reconcile[*controlPlane]) error {
		current.Cluster = f.cluster
		f.ctx = &objects.Context{Reconcile: current, Cached: f.Context.Client, Live: f.Context.Client, Clock: f.Clock, Applied: &objects.Applied{}}
		err = f.runSteps()
		return nil
	}
	l := loop.New(f.Context, infrav1.HostedControlPlaneFinalizer, sync, sync)
	l.ClusterName = loop.ClusterName
	f.Expect(l.Reconcile(f.T.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.plane)})).To(BeZero())
	f.Expect(f.Get(f.plane)).To(Succeed())
	return err
}

func (f *keysFixture) runSteps() error {
	network, err := hosted.NetworkOf(f.cluster)
	f.Expect(err).NotTo(HaveOccurred())
	f.state, err = etcd.Observe(f.ctx, hosted.Plane{Cluster: f.cluster, Spec: f.ctx.Object.Spec, Network: network})
	f.Expect(err).NotTo(HaveOccurred())
	var source *backup.Keys
	if f.state, source, err = prepareRestore(f.ctx, f.state); err != nil {
		return err
	}
	f.secrets, err = syncCertificates(f.ctx, f.state.Plane, f.state.IsNew())
	f.Expect(err).NotTo(HaveOccurred())
	f.state, err = syncKeys(f.ctx, f.state, f.secrets, source)
	return err
}

// sync returns the keys that are on record afterwards.
func (f *keysFixture) sync() backup.Keys {
	f.T.Helper()
	f.Expect(f.trySync()).To(Succeed())
	keys, err := backup.ParseKeys(f.keysSecret(f.state.Keys).Data[backup.KeysFile])
	f.Expect(err).NotTo(HaveOccurred())
	return keys
}

func (f *keysFixture) encryption() error { return syncEncryption(f.ctx, f.state, f.secrets, true) }

func (f *keysFixture) keysSecret(keys backup.Keys) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: f.Meta(keys.Series.KeysSecret())}
	f.Expect(f.Get(secret)).To(Succeed())
	return secret
}

// config names the Secret that the API server is now to have.
func (f *keysFixture) config() string {
	return hosted.APIServerDeployment(f.state.Plane).Spec.Template.Annotations[hosted.EncryptionAnnotation]
}

func (f *keysFixture) expectConfig(keys backup.Keys, writer string) {
	f.T.Helper()
	config := &corev1.Secret{ObjectMeta: f.Meta(f.config())}
	f.Expect(f.Get(config)).To(Succeed())
	readers, first, err := hosted.KeysIn(config)
	f.Expect(readers, err).To(ConsistOf(keys.Encryption))
	f.Expect(first).To(Equal(writer))
}

// startAPIServer gives the Deployment and one further pod a configuration.
func (f *keysFixture) startAPIServer(config string) *corev1.Pod {
	deployment := hosted.APIServerDeployment(f.state.Plane)
	deployment.Spec.Template.Annotations[hosted.EncryptionAnnotation] = config
	f.Expect(objects.ServerSideApply(f.T.Context(), f.Context.Client, deployment)).To(Succeed())
	f.setAPIServerStatus(appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1})
	return f.createPod(hosted.APIServer, deployment.Spec.Template.Annotations)
}

func (f *keysFixture) setAPIServerStatus(status appsv1.DeploymentStatus) {
	deployment := &appsv1.Deployment{ObjectMeta: f.Meta("a-apiserver")}
	f.Expect(f.Get(deployment)).To(Succeed())
	status.ObservedGeneration = deployment.Generation
	f.EditStatus(deployment, func() { deployment.Status = status })
}

func (f *keysFixture) createPod(c hosted.Component, annotations map[string]string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, GenerateName: "pod-", Labels: f.state.Labels(c), Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}},
	}
	f.Create(pod)
	return pod
}
