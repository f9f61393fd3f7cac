package e2e_test

import (
	"context"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

type hostedSpec = infrav1.VSphereHostedControlPlaneSpec

var hostedServers = []hosted.Component{hosted.Etcd, hosted.APIServer, hosted.ControllerManager, hosted.Scheduler}

// startHosting makes a management cluster that runs Pods current until the container ends. It has the gate on, but not the role.
func startHosting(ctx context.Context, variables map[string]string) {
	GinkgoHelper()
	box = untilContainerEnds(sandbox.StartHosting(ctx))
	box.Variables["EXP_HOSTED_CONTROL_PLANE"] = "true"
	maps.Copy(box.Variables, variables)
	Expect(box.Init(ctx)).To(Succeed())
	useNamespace(ctx, "hosted")
}

// hostedCluster is named as its Cluster and its control plane are.
type hostedCluster string

func (h hostedCluster) manifest(ctx context.Context, workers int, variables map[string]string) string {
	GinkgoHelper()
	manifest, err := box.GenerateFlavour(ctx, namespace, string(h), workers, "hosted", variables)
	Expect(err).NotTo(HaveOccurred())
	return manifest
}

func (h hostedCluster) plane(ctx context.Context) (*infrav1.VSphereHostedControlPlane, error) {
	var all infrav1.VSphereHostedControlPlaneList
	if err := box.Client.List(ctx, &all, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: string(h)}); err != nil || len(all.Items) == 0 {
		return fetch[infrav1.VSphereHostedControlPlane](box.Client, namespace, string(h))(ctx)
	}
	return &all.Items[0], nil
}

func (h hostedCluster) edit(ctx context.Context, edit func(*hostedSpec)) {
	GinkgoHelper()
	change(ctx, box.Client, h.plane, func(c *infrav1.VSphereHostedControlPlane) { edit(&c.Spec) })
}

func (h hostedCluster) name(c hosted.Component) string { return string(h) + "-" + string(c) }

func (h hostedCluster) deployment(c hosted.Component) func(context.Context) (*appsv1.Deployment, error) {
	return fetch[appsv1.Deployment](box.Client, namespace, h.name(c))
}

func (h hostedCluster) secret(suffix string) func(context.Context) (*corev1.Secret, error) {
	return fetch[corev1.Secret](box.Client, namespace, string(h)+"-"+suffix)
}

func (h hostedCluster) pods(ctx context.Context, c hosted.Component) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := box.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: string(h), hosted.ComponentLabel: string(c)})
	return pods.Items, err
}

// expectSettled waits until the control plane is ready and as its spec says, with no Pod on its way out.
func (h hostedCluster) expectSettled(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		plane, err := h.plane(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(conditions.Get(plane, clusterv1.ReadyCondition)).To(And(
			Not(BeNil()), HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", plane.Generation)))
		g.Expect(plane).To(reports(clusterv1.RollingOutCondition, metav1.ConditionFalse, clusterv1.NotRollingOutReason))
		for _, c := range hostedServers {
			g.Expect(h.pods(ctx, c)).To(HaveEach(HaveField("DeletionTimestamp", BeNil())))
		}
	}).Should(Succeed())
}

// noteServers returns a function that says which components have had a Pod replaced since.
func (h hostedCluster) noteServers(ctx context.Context) (replaced func(context.Context) []hosted.Component) {
	GinkgoHelper()
	uids := func(ctx context.Context, c hosted.Component) (all []types.UID) {
		pods, err := h.pods(ctx, c)
		Expect(err).NotTo(HaveOccurred())
		for _, pod := range pods {
			all = append(all, pod.UID)
		}
		return all
	}
	before := map[hosted.Component][]types.UID{}
	for _, c := range hostedServers {
		before[c] = uids(ctx, c)
	}
	return func(ctx context.Context) []hosted.Component {
		return slices.DeleteFunc(slices.Clone(hostedServers), func(c hosted.Component) bool { return slices.Equal(uids(ctx, c), before[c]) })
	}
}

// expectRolled makes a change, and waits until it has replaced the Pods of those components and no others.
func (h hostedCluster) expectRolled(ctx context.Context, act func(), components ...hosted.Component) {
	GinkgoHelper()
	replaced := h.noteServers(ctx)
	act()
	Eventually(ctx, replaced).Should(ContainElements(components))
	h.expectSettled(ctx)
	Expect(replaced(ctx)).To(ConsistOf(components))
}

// withhold keeps the matching Pods from running, until the spec ends at the latest.
func withhold(match func(*corev1.Pod) bool) (release func()) {
	release = box.Pods.Withhold(match)
	DeferCleanup(release)
	return release
}

func named(name string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Name == name }
}

// store writes a ConfigMap to a workload cluster, through any election in its etcd.
func store(ctx context.Context, api client.Client, name string) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		return client.IgnoreAlreadyExists(api.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}))
	}).Should(Succeed())
}

func stored(api client.Client, name string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := fetch[corev1.ConfigMap](api, metav1.NamespaceDefault, name)(ctx)
		return err
	}
}

// expectNoParts looks for all that hosted control planes have had in the namespace. Only snapshots and keys may be left.
func expectNoParts(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func() (string, error) {
		return box.Run(ctx, "", nil, "kubectl", "get", "--namespace", namespace, "-o", "name", "--selector", clusterv1.ClusterNameLabel,
			"vspherehostedcontrolplanes,statefulsets,deployments,replicasets,pods,services,secrets,configmaps,persistentvolumeclaims,cronjobs,jobs,poddisruptionbudgets,networkpolicies")
	}).Should(MatchRegexp(`^(secret/.*-keys\n|persistentvolumeclaim/.*-snapshots\n)*$`))
}
