package etcd_test

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func ended(words string) OmegaMatcher {
	return HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Terminated", And(Not(BeNil()), HaveField("Message", ContainSubstring(words))))))
}

// setNodes holds until the test ends, so that must not run beside others.
func setNodes(t *testing.T, count int) {
	box.Pods.SetNodes(count)
	t.Cleanup(func() { box.Pods.SetNodes(5) })
}

func TestAnEmptyMemberStartsOnlyAsALearnerAndOnlyWithAQuorum(t *testing.T) {
	f := newServing(t, "empty", infrav1.HostedEtcd{Members: 3})
	verify, before, claim := f.keepWriting(), f.ids(), f.claim(member(1))
	f.wipe(member(1))
	f.Eventually(f.pod).WithArguments(member(1)).WithPolling(50 * time.Millisecond).Should(ended("couldn't find local name"))

	release := f.kill(member(2))
	f.object.Spec.Etcd.Members = 1
	f.Eventually(f.reconcile).Should(steps.BeWait(infrav1.VolumesLostReason, "a-etcd-1 has an empty volume, and no quorum"))
	f.Expect(f.changes).To(BeEmpty())

	f.object.Spec.Etcd.Members = 3
	release()
	f.settle(before[member(1)])
	f.Expect(f.changes).To(HaveExactElements(
		ContainSubstring("removing a-etcd-1"), ContainSubstring("adding a-etcd-1 to etcd as a learner"), ContainSubstring("promoting the learner a-etcd-1")))
	f.Expect(f.claim(member(1)).UID).To(Equal(claim.UID))
	verify()
}

func TestAMemberOnADeadNodeIsReplacedAfterAWhile(t *testing.T) {
	f := newServing(t, "dead-node", infrav1.HostedEtcd{Members: 3})
	verify, before := f.keepWriting(), f.ids()
	pod := f.pod(member(2))
	setFinalizers := func(list string) {
		f.Expect(box.Client.Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": `+list+`}}`)))).To(Succeed())
	}
	setFinalizers(`["example.com/dead-node"]`)
	f.delete(pod)
	changes := func() []string { _ = f.reconcile(); return f.changes }
	f.Consistently(changes, "3s").Should(BeEmpty())

	f.ahead = 10 * time.Minute
	f.Eventually(changes).Should(ContainElements(ContainSubstring("its node or its volume is gone"), ContainSubstring("deleting Pod a-etcd-2")))
	f.ahead = 0
	setFinalizers("null")
	f.settle(before[member(2)])
	verify()
}

func TestFiveMembersOutliveTheLossOfTwoAndThenOfAThird(t *testing.T) {
	f := newServing(t, "five", infrav1.HostedEtcd{Members: 5})
	verify, before := f.keepWriting(), f.ids()
	f.deleteVolume(member(0))
	f.deleteVolume(member(3))
	releases := []func(){f.kill(member(0)), f.kill(member(3))}
	f.Eventually(func() (map[string]uint64, error) {
		_ = f.reconcile()
		return f.voters()
	}).Should(HaveLen(3))

	f.deleteVolume(member(1))
	f.Eventually(func(g Gomega) {
		_ = f.reconcile()
		g.Expect(f.claim(member(1)).Annotations).To(ContainElement(ContainSubstring(`"lost":true`)))
		_, s, err := f.observe()
		g.Expect(s.MayBeEmpty(), err).To(BeFalse(), "most voters have the data, so the API server runs on")
	}).Should(Succeed())
	for _, release := range releases {
		release()
	}
	f.settle(before[member(0)], before[member(1)], before[member(3)])
	verify()
}

func TestMembersFollowTheSpecAndTheNodes(t *testing.T) {
	setNodes(t, 1)
	f := newFixture(t, "nodes", infrav1.HostedEtcd{Members: 3})
	f.Eventually(f.reconcile).Should(MatchError(ContainSubstring("each of etcd's 3 members needs a node of its own")))
	f.object.Spec.Etcd.Members = 1
	f.settle()
	f.recordServed()
	verify := f.keepWriting()

	box.Pods.SetNodes(2)
	f.object.Spec.Etcd.Members = 3
	f.Eventually(f.reconcile).Should(MatchError(ContainSubstring("each of etcd's 3 members needs a node of its own")))
	f.Consistently(func() []string { _ = f.reconcile(); return f.changes }, "2s").Should(BeEmpty(), "two members would fail sooner than one")

	box.Pods.SetNodes(3)
	f.settle()
	f.object.Spec.Etcd.Members = 1
	f.settle()
	f.Eventually(f.claim).WithArguments(member(1)).Should(HaveField("Name", BeEmpty()))
	verify()
}

// The StatefulSet is what 4481482 made for three members with volumes of 1Gi.
func TestAReleasedEtcdUpgradesInPlaceOnItsOneNode(t *testing.T) {
	setNodes(t, 1)
	f := newFixture(t, "released", infrav1.HostedEtcd{Members: 3, Storage: infrav1.HostedVolume{Size: new(resource.MustParse("1Gi"))}})
	set := &appsv1.StatefulSet{}
	text, err := os.ReadFile("testdata/statefulset-4481482.yaml")
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(yaml.UnmarshalStrict(text, set)).To(Succeed())
	f.create(hosted.EtcdService(f.plane))
	for _, name := range f.plane.Members(3) {
		claim := hosted.EtcdClaim(f.plane, name)
		claim.Annotations = map[string]string{infrav1.EtcdDataAnnotation: `{"members":3,"version":"v1.36.3"}`}
		f.create(claim)
	}
	ctx, _, err := f.observe()
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(ctx.Apply(set)).To(Succeed())
	f.Eventually(f.statefulSet).Should(HaveField("Status.ReadyReplicas", BeEquivalentTo(3)))
	verify, before := f.keepWriting(), f.ids()

	f.settle()
	f.Expect(f.ids()).To(Equal(before))
	f.Expect(f.status(member(0)).DbSizeQuota).To(BeEquivalentTo(1 << 30 / 3))
	f.Expect(box.Pods.Log("released", member(0))).To(ContainSubstring("initial corruption checking passed"))
	_, s, err := f.observe()
	f.Expect(etcd.NoteSharedNode(s), err).To(MatchError(ContainSubstring("shares Node")))
	f.Expect(f.pods()).To(HaveEach(HaveField("Spec.Affinity", Equal((*corev1.Affinity)(nil)))))
	verify()
}
