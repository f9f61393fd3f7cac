// Package etcd_test runs the steps that keep a hosted etcd against real members, a real API server and the real StatefulSet controller.
package etcd_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

const (
	version      = "v1.36.3"
	storageClass = "growing"
)

var (
	box      *sandbox.Sandbox
	patience = flag.Duration("patience", 4*time.Minute, "how long to wait for each state")
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	var err error
	if box, err = sandbox.StartHosting(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_, err = envtest.InstallCRDs(box.Config, envtest.CRDInstallOptions{
		Paths: []string{"../../config/crd/bases/infrastructure.cluster.x-k8s.io_vspherehostedcontrolplanes.yaml"}, MaxTime: time.Minute,
	})
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: storageClass}, Provisioner: "example.com/folders", AllowVolumeExpansion: new(true)}
	err = errors.Join(err, box.Client.Create(context.Background(), class))
	passed := err == nil && m.Run() == 0
	box.Stop()
	if err = errors.Join(err, box.Discard(passed)); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	if err != nil || !passed {
		os.Exit(1)
	}
}

// fixture is the etcd of the Cluster a. It changes only while the test calls reconcile, and nothing is remembered between calls,
// as if the manager crashed after each.
type fixture struct {
	*WithT

	t      *testing.T
	object *infrav1.VSphereHostedControlPlane
	plane  hosted.Plane
	ca     *corev1.Secret
	// credentials are those of etcd's clients.
	credentials map[string][]byte
	// ahead is how far the manager's clock is ahead.
	ahead time.Duration
	// changes are the Events so far.
	changes []string
}

// newFixture has its certificates, and no pods yet.
func newFixture(t *testing.T, namespace string, spec infrav1.HostedEtcd) *fixture {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: "a"}
	f := &fixture{WithT: NewWithT(t), t: t, object: &infrav1.VSphereHostedControlPlane{ObjectMeta: meta}}
	f.SetDefaultEventuallyTimeout(*patience)
	f.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	f.SetDefaultConsistentlyPollingInterval(250 * time.Millisecond)
	spec.Storage.StorageClassName = storageClass
	f.object.Spec.Version, f.object.Spec.Etcd = version, spec
	f.ca = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a-ca"}}
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, f.object, f.ca)
	t.Cleanup(func() {
		f.Expect(box.Client.Delete(context.Background(), f.object)).To(Succeed())
		t.Log(strings.Join(f.changes, "\n"))
	})

	f.plane = hosted.Plane{Cluster: &clusterv1.Cluster{ObjectMeta: meta}, Spec: f.object.Spec}
	generated := &secret.Certificate{Purpose: secret.EtcdCA}
	f.Expect(generated.Generate()).To(Succeed())
	ca, err := hosted.ParseCA(*generated.KeyPair)
	f.Expect(err).NotTo(HaveOccurred())
	bundles, err := hosted.Bundles(f.plane, hosted.CAs{Cluster: ca, Etcd: ca, FrontProxy: ca})
	f.Expect(err).NotTo(HaveOccurred())
	for _, bundle := range bundles {
		issued, err := bundle.Issue(nil, time.Now())
		f.Expect(err).NotTo(HaveOccurred())
		f.create(issued)
		if issued.Name == f.plane.EtcdClientSecret() {
			f.credentials = issued.Data
		}
	}
	return f
}

// newServing runs beside other tests, and is on record as having served.
func newServing(t *testing.T, namespace string, spec infrav1.HostedEtcd) *fixture {
	t.Parallel()
	f := newFixture(t, namespace, spec)
	f.settle()
	f.recordServed()
	return f
}

func (f *fixture) create(objects ...client.Object) {
	f.t.Helper()
	for _, object := range objects {
		f.Expect(box.Client.Create(f.t.Context(), object)).To(Succeed())
	}
}

func (f *fixture) get(name string, object client.Object) error {
	return box.Client.Get(f.t.Context(), client.ObjectKey{Namespace: f.object.Namespace, Name: name}, object)
}

func (f *fixture) observe() (*objects.Context, etcd.State, error) {
	ctx := &objects.Context{
		Reconcile: &loop.Reconcile[*infrav1.VSphereHostedControlPlane]{Context: f.t.Context(), Object: f.object, Cluster: f.plane.Cluster},
		Cached:    box.Client, Live: box.Client, Clock: clocktesting.NewFakePassiveClock(time.Now().Add(f.ahead)), Applied: &objects.Applied{},
	}
	s, err := etcd.Observe(ctx, hosted.Plane{Cluster: f.plane.Cluster, Spec: f.object.Spec})
	if err != nil {
		return nil, s, err
	}
	return ctx, etcd.Probe(ctx, s, f.credentials), nil
}

// recordServed does what the first ready API server causes.
func (f *fixture) recordServed() {
	f.Eventually(func() error {
		ctx, s, err := f.observe()
		if err != nil {
			return err
		}
		s.Pods[hosted.APIServer] = []*corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hosted.VersionAnnotation: version}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}}
		_, err = etcd.RecordVersion(ctx, s, f.ca)
		return err
	}).Should(Succeed())
}

// reconcile takes etcd's steps in the controller's order. It returns nil once etcd is as the spec says.
func (f *fixture) reconcile() error {
	ctx, s, err := f.observe()
	if err != nil {
		return err
	}
	s, volumesErr := etcd.SyncVolumes(ctx, s, f.ca)
	recorder := events.NewFakeRecorder(1)
	s, healErr := etcd.Heal(ctx, s, f.ca, recorder)
	if len(recorder.Events) > 0 {
		f.changes = append(f.changes, <-recorder.Events)
		healErr = cmp.Or(healErr, errors.New("it has just been changed"))
	}
	set, err := etcd.StatefulSet(ctx, s, false)
	if err := cmp.Or(err, ctx.Apply(set)); err != nil {
		return err
	}
	_, replaceErr := etcd.ReplaceMember(ctx, s, set)
	return cmp.Or(volumesErr, replaceErr, etcd.CheckNodes(s), healErr, etcd.CheckVolumes(s), isRolledOut(s, set))
}

func isRolledOut(s etcd.State, set *appsv1.StatefulSet) error {
	wanted, status := s.Spec.Etcd.Members, set.Status
	if status.ObservedGeneration != set.Generation || status.Replicas != wanted || status.UpdatedReplicas != wanted || len(s.Pods.Ready(hosted.Etcd)) != int(wanted) {
		return fmt.Errorf("%d of %d pods are ready, and %d are up to date", len(s.Pods.Ready(hosted.Etcd)), status.Replicas, status.UpdatedReplicas)
	}
	return nil
}

// settle reconciles until etcd has the spec's number of members, all of them voters, and none of the given IDs.
func (f *fixture) settle(gone ...uint64) {
	f.t.Helper()
	f.Eventually(func(g Gomega) {
		g.Expect(f.reconcile()).To(Succeed())
		voters, err := f.voters()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(voters).To(And(HaveLen(int(f.object.Spec.Etcd.Members)), Not(ContainElement(BeElementOf(gone)))))
	}).Should(Succeed())
}

func (f *fixture) statefulSet() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{}
	f.Expect(f.get("a-etcd", set)).To(Succeed())
	return set
}
