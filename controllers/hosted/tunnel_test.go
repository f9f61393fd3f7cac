package hosted

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

func TestNoAdminCanKeepAnAPIServerFromTheTunnel(t *testing.T) {
	since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ready := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	for name, test := range map[string]struct {
		waited  time.Duration
		workers int32
		held    bool
	}{"agents may still start": {agentsGrace - time.Second, 1, true}, "they have had their time": {agentsGrace, 1, false}, "no worker": {0, 0, false}} {
		object, cluster := &controlPlane{}, &clusterv1.Cluster{Status: clusterv1.ClusterStatus{Workers: &clusterv1.WorkersStatus{Replicas: &test.workers}}}
		object.Status.Conditions = []metav1.Condition{{Type: infrav1.TunnelReadyCondition, Reason: infrav1.StartingAgentsReason, LastTransitionTime: metav1.NewTime(since)}}
		ctx := &objects.Context{Reconcile: &loop.Reconcile[*controlPlane]{Object: object, Cluster: cluster}, Clock: clocktesting.NewFakePassiveClock(since.Add(test.waited))}
		apiServer := &workload{changed: true, present: &appsv1.Deployment{}}
		holdForAgents(ctx, etcd.State{Pods: hosted.Pods{hosted.APIServer: {ready}}}, apiServer)
		NewWithT(t).Expect(apiServer.held).To(Equal(test.held), name)
	}
}

func TestAnAPIServerThatCannotBeUpdatedIsFencedInTheEnd(t *testing.T) {
	g, object, clock := NewWithT(t), &controlPlane{}, clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	ctx := &objects.Context{Reconcile: &loop.Reconcile[*controlPlane]{Object: object}, Clock: clock}
	direct := etcd.State{Pods: hosted.Pods{hosted.APIServer: {{}}}}
	g.Expect(mayDialDirectly(ctx, etcd.State{})).To(BeFalse())
	g.Expect(mayDialDirectly(ctx, direct)).To(BeTrue())

	object.Status.Conditions = []metav1.Condition{{Type: infrav1.TunnelReadyCondition, LastTransitionTime: metav1.NewTime(clock.Now())}}
	clock.Step(directGrace - time.Second)
	g.Expect(mayDialDirectly(ctx, direct)).To(BeTrue())
	clock.Step(time.Second)
	g.Expect(mayDialDirectly(ctx, direct)).To(BeFalse())
}
