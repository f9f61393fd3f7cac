package e2e_test

import (
	"context"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/addons"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

var _ = Describe("Two hosted control planes that the last release runs, with one slot for updates", Label("hosted", "released"), SpecPriority(340), Ordered, func() {
	const (
		// large has three members and a worker, and small one member and none.
		large, small hostedCluster = "large", "small"
		password                   = "open sesame"
	)
	var (
		// apis keep the kubeconfigs from before the upgrade, as kubelets do.
		apis     = map[hostedCluster]client.Client{}
		replaced = map[hostedCluster]func(context.Context) []hosted.Component{}
		lasting  string
	)
	// identities are those of what an upgrade in place must not make again.
	identities := func(ctx context.Context) (string, error) {
		return box.Run(ctx, "", nil, "kubectl", "get", "--namespace", namespace, "-o", "jsonpath={.items[*].metadata.uid}", "machines,services,statefulsets,persistentvolumeclaims")
	}
	expectData := func(ctx context.Context, h hostedCluster) {
		GinkgoHelper()
		Eventually(ctx, fetch[corev1.Secret](apis[h], metav1.NamespaceDefault, "old")).Should(HaveField("Data", HaveKeyWithValue("password", []byte(password))))
	}
	policy := func(ctx context.Context) (*networkingv1.NetworkPolicy, error) {
		return fetch[networkingv1.NetworkPolicy](box.Client, namespace, large.name(hosted.APIServer))(ctx)
	}

	BeforeAll(func(ctx context.Context) {
		box = untilContainerEnds(sandbox.StartHosting(ctx))
		box.Variables["EXP_HOSTED_CONTROL_PLANE"], box.Variables["VSPHERE_MAX_CONCURRENT_HOSTED_UPDATES"] = "true", "1"
		host, port, err := net.SplitHostPort(box.VCenter.Server)
		Expect(err).NotTo(HaveOccurred())
		// Only its templates need these.
		maps.Copy(box.Variables, map[string]string{
			"VSPHERE_SERVER_HOST": host, "VSPHERE_SERVER_PORT": port, "CPI_IMAGE_K8S_VERSION": "v1.36.0", "VSPHERE_SSH_AUTHORIZED_KEY": "", "VSPHERE_STORAGE_POLICY": "",
		})
		Expect(box.UseReleased(true)).To(Succeed())
		Expect(box.Init(ctx)).To(Succeed())
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		useNamespace(ctx, "hosted")
		apply(ctx, large.manifest(ctx, 1, nil))
		apply(ctx, small.manifest(ctx, 0, map[string]string{"ETCD_MEMBER_COUNT": "1"}))
		for _, h := range []hostedCluster{large, small} {
			h.expectSettled(ctx)
			apis[h], replaced[h] = workloadClient(ctx, string(h)), h.noteServers(ctx)
			Expect(apis[h].Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "old"}, StringData: map[string]string{"password": password},
			})).To(Succeed())
		}
		nodesOf(ctx, string(large), 1)
		small.runJob(ctx, hosted.Snapshots, "before")
		store(ctx, apis[small], "later")
		lasting, err = identities(ctx)
		Expect(err).NotTo(HaveOccurred())
	})

	It("are updated one at a time after clusterctl upgrade, and ask for the new role", func(ctx context.Context) {
		var running corev1.PodList
		Expect(box.Client.List(ctx, &running, client.InNamespace(namespace))).To(Succeed())
		withhold(func(pod *corev1.Pod) bool {
			return !slices.ContainsFunc(running.Items, func(old corev1.Pod) bool { return old.UID == pod.UID })
		})
		Expect(box.UseReleased(false)).To(Succeed())
		Expect(box.UpgradeToVesper(ctx)).To(Succeed())

		var all infrav1.VSphereHostedControlPlaneList
		Eventually(ctx, func() ([]infrav1.VSphereHostedControlPlane, error) {
			err := box.Client.List(ctx, &all, client.InNamespace(namespace))
			return all.Items, err
		}).Should(ConsistOf(
			HaveField("Annotations", HaveKey(infrav1.UpdateAdmittedAnnotation)),
			HaveField("Status.Conditions", ContainElement(HaveField("Reason", infrav1.WaitingForUpdateSlotReason)))))
		untouched := func(ctx context.Context) [][]hosted.Component {
			return [][]hosted.Component{replaced[large](ctx), replaced[small](ctx)}
		}
		Eventually(ctx, untouched).Should(ConsistOf(BeEmpty(), ContainElement(hosted.Etcd)))
		Consistently(ctx, untouched, "3s").Should(ContainElement(BeEmpty()))
		Expect(large.plane(ctx)).To(reports(infrav1.NetworkPoliciesReadyCondition, metav1.ConditionFalse, infrav1.RoleOutdatedReason, "hosted-control-plane-role.yaml"))
	})

	It("get the tunnel after their agents, and are fenced once they have it", func(ctx context.Context) {
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		Eventually(ctx, policy).Should(HaveField("Spec.Egress", ConsistOf(BeZero())), "the old API server still dials directly")
		Eventually(ctx, large.plane).Should(And(
			reports(infrav1.EtcdReadyCondition, metav1.ConditionTrue, clusterv1.ReadyReason),
			reports(infrav1.TunnelReadyCondition, metav1.ConditionFalse, infrav1.StartingAgentsReason)))
		Expect(replaced[large](ctx)).NotTo(ContainElement(hosted.APIServer))
		store(ctx, apis[large], "meanwhile")

		DeferCleanup(box.Pods.StartWorkload(apis[large], addons.AgentLabels()).Stop)
		Eventually(ctx, large.plane).Should(tunnelWorks)
		Eventually(ctx, policy).Should(HaveField("Spec.Egress", BeEmpty()))
		Expect(large.service(ctx)).To(HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "Cluster"))))
	})

	It("keep their data, volumes, endpoints and worker, and encrypt the Secrets that they had", func(ctx context.Context) {
		kubectl(ctx, "wait", "vspherehostedcontrolplanes", "--all", "--for", "condition="+infrav1.SecretsEncryptedCondition, "--timeout", "4m")
		for _, h := range []hostedCluster{large, small} {
			h.expectSettled(ctx)
			expectData(ctx, h)
			db, err := os.ReadFile(filepath.Clean(filepath.Join(volume(ctx, hosted.ClaimName(h.name(hosted.Etcd)+"-0")), "original/member/snap/db")))
			Expect(err).NotTo(HaveOccurred())
			Expect(regexp.MustCompile(`(?s)/registry/secrets/default/old.{1,24}k8s:enc:secretbox`).Match(db)).To(BeTrue())
		}
		Expect(stored(apis[large], "meanwhile")(ctx)).To(Succeed())
		Expect(identities(ctx)).To(Equal(lasting))
	})

	It("restore a snapshot that it took", func(ctx context.Context) {
		small.takeSnapshot(ctx, "after")
		Expect(small.plane(ctx)).To(HaveField("Status.Snapshots", ContainElement(HaveField("File", "snapshot-0.db"))))
		small.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore = infrav1.EtcdRestore{ID: "old", Snapshot: "snapshot-0.db"} })
		Eventually(ctx, small.plane).Should(HaveField("Status.Restored", "old"))
		expectData(ctx, small)
		Expect(stored(apis[small], "later")(ctx)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
