package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestMain(m *testing.M) { steps.Main(m) }

const (
	version = "v1.36.3"
	series  = backup.Series("a-1a2b3c4d")
)

var members = []string{"a-etcd-0", "a-etcd-1", "a-etcd-2"}

// fixture is the control plane of the Cluster a, with three members and snapshots. Neither object is stored, since no step reads them.
type fixture struct {
	*steps.Env

	ctx *objects.Context
	ca  *corev1.Secret
}

func newFixture(t *testing.T) *fixture {
	e := steps.New(t)
	object := &infrav1.VSphereHostedControlPlane{ObjectMeta: e.Meta("a")}
	object.UID = types.UID(e.Namespace)
	volume := infrav1.HostedVolume{Size: new(resource.MustParse("1Gi"))}
	object.Spec.Etcd = infrav1.HostedEtcd{Members: 3, Storage: volume, Snapshots: &infrav1.EtcdSnapshots{Keep: 3, Storage: volume}}
	f := &fixture{Env: e, ca: &corev1.Secret{ObjectMeta: e.Meta("a-ca")}, ctx: &objects.Context{
		Reconcile: &loop.Reconcile[*infrav1.VSphereHostedControlPlane]{Context: t.Context(), Object: object, Cluster: &clusterv1.Cluster{ObjectMeta: e.Meta("a")}},
		Cached:    e.Context.Client, Live: e.Context.Client, Clock: e.Clock, Applied: &objects.Applied{},
	}}
	keys := &corev1.Secret{ObjectMeta: e.Meta(series.KeysSecret())}
	keys.Labels = hosted.Selector("a")
	setRecord(&object.ObjectMeta, hosted.Data{Series: series})
	e.Create(f.ca, keys)
	return f
}

// newServed has its volumes, and has served from them. It has no pods.
func newServed(t *testing.T) *fixture {
	f := newFixture(t)
	s := f.syncVolumes()
	s.Pods[hosted.APIServer] = []*corev1.Pod{ready(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hosted.VersionAnnotation: version}}})}
	f.Expect(RecordVersion(f.ctx, s, f.ca)).Error().NotTo(HaveOccurred())
	return f
}

func (f *fixture) observe() State {
	f.T.Helper()
	s, err := Observe(f.ctx, hosted.Plane{Cluster: f.ctx.Cluster, Spec: f.ctx.Object.Spec, ManagerImage: hosted.ManagerImage{Name: "vesper"}})
	f.Expect(err).NotTo(HaveOccurred())
	return s
}

func (f *fixture) syncVolumes() State {
	f.T.Helper()
	s, err := SyncVolumes(f.ctx, f.observe(), f.ca)
	f.Expect(err).NotTo(HaveOccurred())
	return s
}

func (f *fixture) claim(member string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: f.Meta(hosted.ClaimName(member))}
}

// loseVolumes removes claims, as Kubernetes does once no pod uses them.
func (f *fixture) loseVolumes(members ...string) {
	for _, member := range members {
		claim := f.claim(member)
		f.Edit(claim, func() { claim.Finalizers = nil })
		f.Delete(claim)
	}
}

// clusterState is what a member that starts now is told.
func (f *fixture) clusterState() string {
	secret := &corev1.Secret{ObjectMeta: f.Meta("a-etcd-state")}
	f.Expect(f.Get(secret)).To(Succeed())
	return string(secret.Data["initial-cluster-state"])
}

func (f *fixture) readyMembers() (pods []*corev1.Pod) {
	for _, member := range members {
		pods = append(pods, ready(&corev1.Pod{ObjectMeta: f.Meta(member)}))
	}
	return pods
}

func ready(pod *corev1.Pod) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}
