package e2e_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

// runJob runs a CronJob now, as the manual says to, and returns what it has printed.
func (h hostedCluster) runJob(ctx context.Context, c hosted.Component, name string) string {
	GinkgoHelper()
	kubectl(ctx, "create", "job", name, "--from", "cronjob/"+h.name(c))
	Eventually(ctx, fetch[batchv1.Job](box.Client, namespace, name)).Should(HaveField("Status.Succeeded", BeEquivalentTo(1)))
	var pod corev1.Pod
	Expect(h.pods(ctx, c)).To(ContainElement(And(HaveField("Name", HavePrefix(name)), HaveField("Status.Phase", corev1.PodSucceeded)), &pod))
	log, err := box.Pods.Log(namespace, pod.Name)
	Expect(err).NotTo(HaveOccurred())
	return log
}

var _ = Describe("A hosted etcd of three members", Label("hosted"), SpecPriority(360), Ordered, func() {
	const h hostedCluster = "sturdy"
	const defragmented = "Finished defragmenting"
	var api client.Client
	var diagnostics string
	cronJob := func(c hosted.Component) func(context.Context) (*batchv1.CronJob, error) {
		return fetch[batchv1.CronJob](box.Client, namespace, h.name(c))
	}
	lastMember := func(ctx context.Context) (*corev1.Pod, error) {
		return fetch[corev1.Pod](box.Client, namespace, h.name(hosted.Etcd)+"-2")(ctx)
	}
	readyMembers := func(ctx context.Context) (uids []types.UID) {
		pods, err := h.pods(ctx, hosted.Etcd)
		Expect(err).NotTo(HaveOccurred())
		for _, pod := range pods {
			if slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready }) {
				uids = append(uids, pod.UID)
			}
		}
		return uids
	}
	// before and after name snapshots by what has been stored.
	var before, after string

	BeforeAll(func(ctx context.Context) {
		startHosting(ctx, nil)
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		Expect(box.Client.Create(ctx, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, Provisioner: "example.com/fast", AllowVolumeExpansion: new(true)})).To(Succeed())
		apply(ctx, strings.Replace(h.manifest(ctx, 0, nil), "    snapshots: {}", "    snapshots: {keep: 2}\n    storage: {storageClassName: fast, size: 1Gi}", 1))
		h.expectSettled(ctx)
		api = workloadClient(ctx, string(h))
	})

	It("is defragmented member by member on a schedule", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.DefragmentationSchedule = "0 3 29 2 *" })
		Eventually(ctx, cronJob(hosted.Defragmentation)).Should(HaveField("Spec.Schedule", "0 3 29 2 *"))
		Expect(strings.Count(h.runJob(ctx, hosted.Defragmentation, "all"), defragmented)).To(Equal(3))
	})

	It("serves with one member down, defragments the others, and holds back a larger quota until it is up", func(ctx context.Context) {
		down := h.name(hosted.Etcd) + "-0"
		release := withhold(named(down))
		Eventually(ctx, h.plane).Should(And(
			reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, "2 of 3", down),
			reports(clusterv1.AvailableCondition, metav1.ConditionTrue, clusterv1.AvailableReason)))
		store(ctx, api, "before")
		Expect(cronJob(hosted.Defragmentation)(ctx)).To(HaveField("Spec.JobTemplate.Spec.Template.Spec.Containers",
			ConsistOf(HaveField("Args", Not(ContainElement(ContainSubstring(down)))))))
		Expect(strings.Count(h.runJob(ctx, hosted.Defragmentation, "others"), defragmented)).To(Equal(2))

		others := readyMembers(ctx)
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Storage.Size = new(resource.MustParse("3Gi")) })
		Eventually(ctx, h.plane).Should(reports(clusterv1.RollingOutCondition, metav1.ConditionTrue, infrav1.WaitingForEtcdReason, down))
		Consistently(ctx, readyMembers, "3s").Should(And(HaveLen(2), Equal(others)))
		h.expectRolled(ctx, release, hosted.Etcd)
		Expect(readyMembers(ctx)).NotTo(ContainElement(BeElementOf(others)))
		Expect(box.Run(ctx, "", nil, "kubectl", "get", "pvc", "--namespace", namespace, "--selector", hosted.ComponentLabel+"=etcd",
			"-o", "jsonpath={.items[*].spec.resources.requests.storage}")).To(Equal("3Gi 3Gi 3Gi"))
	})

	It("gives a bad flag to one member only, and is repaired through the spec even when all have it", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.ExtraArgs = []infrav1.HostedArg{{Name: "log-level", Value: "loud"}} })
		Eventually(ctx, h.plane).Should(reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, "has ended"))
		Consistently(ctx, readyMembers, "3s").Should(HaveLen(2))

		kubectl(ctx, "delete", "pods", "--selector", hosted.ComponentLabel+"=etcd")
		Eventually(ctx, h.plane).Should(reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, "0 of 3", "has ended"))
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.ExtraArgs = nil })
		h.expectSettled(ctx)
		Eventually(ctx, stored(api, "before")).Should(Succeed())
	})

	It("keeps its newest snapshots, taken from the last member too when the quorum is lost", func(ctx context.Context) {
		h.takeSnapshot(ctx, "take-1")
		before = h.takeSnapshot(ctx, "take-2")
		store(ctx, api, "after")
		Consistently(ctx, readyMembers, "1s").Should(HaveLen(3), "each has had the time to apply that")

		last := h.name(hosted.Etcd) + "-2"
		release := withhold(func(pod *corev1.Pod) bool {
			return pod.Labels[hosted.ComponentLabel] == string(hosted.Etcd) && pod.Name != last
		})
		Eventually(ctx, cronJob(hosted.Snapshots)).Should(HaveField("Spec.JobTemplate.Spec.Template.Spec.Containers",
			ConsistOf(HaveField("Args", ContainElement(ContainSubstring(last))))))
		Expect(cronJob(hosted.Snapshots)(ctx)).To(HaveField("Spec.Suspend", HaveValue(BeTrue())))
		after = h.takeSnapshot(ctx, "take-3")
		Expect(h.plane(ctx)).To(HaveField("Status.Snapshots", HaveExactElements(HaveField("File", after), HaveField("File", before))))
		release()
		h.expectSettled(ctx)
	})

	It("stops nothing for a snapshot that is not there", func(ctx context.Context) {
		replaced := h.noteServers(ctx)
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore = infrav1.EtcdRestore{ID: "typo", Snapshot: "snapshot-9.db"} })
		Eventually(ctx, h.plane).Should(reports(clusterv1.ReadyCondition, metav1.ConditionFalse, infrav1.JobFailedReason, "snapshot-9.db", "no such file"))
		Expect(replaced(ctx)).To(BeEmpty())
	})

	It("replaces a member that has lost its volume, through a crash of the manager, and no other pod", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore = infrav1.EtcdRestore{} })
		member := h.name(hosted.Etcd) + "-0"
		h.expectRolled(ctx, func() {
			release := withhold(named(member))
			kubectl(ctx, "delete", "pvc/"+hosted.ClaimName(member), "pod/"+member, "--wait=false")
			Eventually(ctx, h.plane).Should(And(
				reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.ChangingMembersReason, "waiting for "+member),
				reports(clusterv1.AvailableCondition, metav1.ConditionTrue, clusterv1.AvailableReason)))
			store(ctx, api, "meanwhile")
			var err error
			diagnostics, err = box.Manager.ExposeMetrics(ctx)
			Expect(err).NotTo(HaveOccurred())
			release()
		}, hosted.Etcd)
		Expect(box.Run(ctx, "", nil, "kubectl", "get", "events", "--namespace", namespace, "--field-selector", "reason="+infrav1.EtcdChangedReason)).
			To(ContainSubstring("removing " + member))
		Eventually(ctx, stored(api, "meanwhile")).Should(Succeed())
	})

	It("has the metrics for its alerts", func(ctx context.Context) {
		kubectl(ctx, "create", "serviceaccount", "scraper")
		kubectl(ctx, "create", "clusterrolebinding", "scraper", "--clusterrole", "cluster-admin", "--serviceaccount", namespace+":scraper")
		token, err := box.Run(ctx, "", nil, "kubectl", "create", "token", "scraper", "--namespace", namespace)
		Expect(err).NotTo(HaveOccurred())
		Eventually(ctx, func(g Gomega) {
			plane, planeErr := h.plane(ctx)
			scraped, err := sandbox.Scrape(ctx, "https://"+diagnostics+"/metrics", strings.TrimSpace(token))
			g.Expect(errors.Join(planeErr, err)).To(Succeed())
			gauge := func(name string) float64 { return scraped.Sum("vesper_hosted_"+name, "control_plane="+plane.Name) }
			g.Expect(gauge("etcd_has_quorum")).To(BeEquivalentTo(1))
			g.Expect(gauge("etcd_quota_bytes")).To(BeEquivalentTo(1<<30), "a third of the volume")
			g.Expect(gauge("etcd_size_bytes")).To(BeNumerically(">", 0))
			g.Expect(gauge("snapshot_timestamp_seconds")).To(BeEquivalentTo(plane.Status.Snapshots[0].Time.Unix()))
			g.Expect(gauge("snapshot_max_age_seconds")).To(BeNumerically(">", 0))
			g.Expect(time.Unix(int64(gauge("certificate_expiry_timestamp_seconds")), 0)).To(BeTemporally("~", time.Now().AddDate(1, 0, 0), 48*time.Hour))
		}).Should(Succeed())
	})

	It("serves nothing once most members have lost theirs, and keeps its snapshots from them", func(ctx context.Context) {
		first, second := h.name(hosted.Etcd)+"-0", h.name(hosted.Etcd)+"-1"
		withhold(func(pod *corev1.Pod) bool { return pod.Name == first || pod.Name == second })
		Eventually(ctx, readyMembers).Should(BeEmpty())
		kubectl(ctx, "delete", "pvc/"+hosted.ClaimName(first), "pvc/"+hosted.ClaimName(second), "pod/"+first, "pod/"+second, "--wait=false")
		Eventually(ctx, h.plane).Should(reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.VolumesLostReason, second+" have lost their volumes"))
		Eventually(ctx, h.pods).WithArguments(hosted.APIServer).Should(BeEmpty())
		Expect(cronJob(hosted.Snapshots)(ctx)).To(HaveField("Spec", And(HaveField("Suspend", HaveValue(BeTrue())),
			HaveField("JobTemplate.Spec.Template.Spec.Containers", ConsistOf(HaveField("Args", ContainElement(ContainSubstring(h.name(hosted.Etcd)+"-2"))))))))
	})

	It("is restored from a snapshot, those members included", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore = infrav1.EtcdRestore{ID: "first", Snapshot: before} })
		Eventually(ctx, h.plane).Should(HaveField("Status.Restored", "first"))
		h.expectSettled(ctx)
		Eventually(ctx, stored(api, "before")).Should(Succeed())
		Expect(stored(api, "after")(ctx)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(cronJob(hosted.Snapshots)(ctx)).To(HaveField("Spec.Suspend", HaveValue(BeFalse())))
	})

	It("runs on while a pod that never ends holds up a restore", func(ctx context.Context) {
		change(ctx, box.Client, lastMember, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/dead-node"} })
		h.edit(ctx, func(s *hostedSpec) {
			s.Etcd.Members, s.Etcd.Restore = 1, infrav1.EtcdRestore{ID: "second", Snapshot: after}
		})
		Eventually(ctx, h.plane).Should(And(
			reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.RestoringReason, "etcd-2 does not end"),
			reports(clusterv1.AvailableCondition, metav1.ConditionTrue, clusterv1.AvailableReason)))
	})

	It("becomes one member through that restore, which a missing Secret does not hold up", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Scheduler.ExtraSecrets = []string{"missing"} })
		change(ctx, box.Client, lastMember, func(pod *corev1.Pod) { pod.Finalizers = nil })
		Eventually(ctx, h.plane).Should(HaveField("Status.Restored", "second"))
		h.edit(ctx, func(s *hostedSpec) { s.Scheduler.ExtraSecrets = nil })
		h.expectSettled(ctx)
		Expect(h.pods(ctx, hosted.Etcd)).To(HaveLen(1))
		Eventually(ctx, stored(api, "after")).Should(Succeed())
	})

	It("stops when its volumes are lost, and keeps its snapshots for the restore that brings it back", func(ctx context.Context) {
		kubectl(ctx, "delete", "pvc", "--selector", hosted.ComponentLabel+"=etcd", "--wait=false")
		Eventually(ctx, h.plane).Should(reports(clusterv1.ReadyCondition, metav1.ConditionFalse, infrav1.VolumesLostReason, "is being deleted"))
		kubectl(ctx, "delete", "pods", "--selector", hosted.ComponentLabel+"=etcd")
		Eventually(ctx, h.plane).Should(reports(clusterv1.ReadyCondition, metav1.ConditionFalse, infrav1.VolumesLostReason, "spec.etcd.restore"))
		Eventually(ctx, h.pods).WithArguments(hosted.APIServer).Should(BeEmpty())
		Expect(cronJob(hosted.Snapshots)(ctx)).To(HaveField("Spec.Suspend", HaveValue(BeTrue())))

		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore.ID = "third" })
		Eventually(ctx, h.plane).Should(HaveField("Status.Restored", "third"))
		h.expectSettled(ctx)
		Eventually(ctx, stored(api, "after")).Should(Succeed())
	})

	It("goes with its cluster, but for its snapshots and keys", func(ctx context.Context) {
		kubectl(ctx, "delete", "cluster", string(h), "--timeout", "4m")
		expectNoParts(ctx)
	})
})
