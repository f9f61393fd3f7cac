package integration_test

import (
	"bytes"
	"net/netip"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// hostedBackup is what a backup has of a control plane, less what is made again.
type hostedBackup struct {
	cluster   *clusterv1.Cluster
	plane     *infrav1.VSphereHostedControlPlane
	caSecrets []*corev1.Secret
	keys      *corev1.Secret
	claims    []*corev1.PersistentVolumeClaim
}

// restoreHere creates copies in the running spec's namespace.
func restoreHere[T client.Object](saved ...T) (restored []T) {
	GinkgoHelper()
	for _, object := range saved {
		again, _ := object.DeepCopyObject().(T)
		again.SetNamespace(namespace)
		create(again)
		restored = append(restored, again)
	}
	return restored
}

// startHosted makes the control plane of the Cluster "prod". No controller makes its pods here.
func startHosted(members int32) (*clusterv1.Cluster, *infrav1.VSphereHostedControlPlane) {
	GinkgoHelper()
	cluster := &clusterv1.Cluster{ObjectMeta: named("prod"), Spec: clusterv1.ClusterSpec{ControlPlaneRef: infraRef("VSphereHostedControlPlane", "prod")}}
	plane := draftHosted()
	plane.ObjectMeta, plane.Spec.Etcd.Members = named("prod"), members
	plane.Labels[clusterv1.ClusterNameLabel] = cluster.Name
	door := netip.MustParseAddrPort(closedDoor().Listener.Addr().String())
	plane.Spec.ControlPlaneEndpoint = infrav1.HostedEndpoint{Host: door.Addr().String(), Port: int32(door.Port())}
	create(cluster, plane)
	Eventually(komega.Object(plane)).Should(haveCondition(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason))
	return cluster, plane
}

// runPod plays a workload's controller and the kubelet.
func runPod(name string, template corev1.PodTemplateSpec) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	pod.Namespace, pod.Name = namespace, name
	Eventually(func() error { return box.Client.Create(ctx, pod) }).Should(Succeed()) // The namespace's ServiceAccount may be yet to come.
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	Expect(box.Client.Status().Update(ctx, pod)).To(Succeed())
	return pod
}

var _ = Describe("Hosted control planes, with the feature gate off", Label("hosted"), Ordered, func() {
	var backup hostedBackup
	secret := func(suffix string) *corev1.Secret { return &corev1.Secret{ObjectMeta: named("prod-" + suffix)} }
	etcd := func() *appsv1.StatefulSet { return &appsv1.StatefulSet{ObjectMeta: named("prod-etcd")} }
	apiServer := func() *appsv1.Deployment { return &appsv1.Deployment{ObjectMeta: named("prod-apiserver")} }
	all := func(list client.ObjectList) func() (client.ObjectList, error) {
		return komega.ObjectList(list, client.InNamespace(namespace))
	}
	state := func(value string) OmegaMatcher {
		return HaveField("Data", HaveKeyWithValue("initial-cluster-state", BeEquivalentTo(value)))
	}
	replicas := func(n int) OmegaMatcher { return HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(n))) }
	expectStopped := func(plane client.Object, words string, claims int) {
		GinkgoHelper()
		Eventually(komega.Object(plane)).Should(haveCondition(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.VolumesLostReason, words))
		Expect(komega.Object(etcd())()).To(replicas(0))
		Expect(komega.Object(apiServer())()).To(replicas(0))
		Expect(komega.Object(secret("etcd-state"))()).To(state("existing"))
		Expect(all(&corev1.PersistentVolumeClaimList{})()).To(HaveField("Items", HaveLen(claims)))
	}

	It("get a warning while the role is missing, and none once it is granted", func() {
		warnings := func() (string, error) {
			var text bytes.Buffer
			config := rest.CopyConfig(box.Config)
			config.WarningHandler = rest.NewWarningWriter(&text, rest.WarningWriterOptions{})
			api, err := client.New(config, client.Options{Scheme: box.Client.Scheme(), Mapper: box.Client.RESTMapper()})
			if err == nil {
				err = api.Create(ctx, draftHosted(), client.DryRunAll)
			}
			return text.String(), err
		}
		Expect(warnings()).To(ContainSubstring("hosted-control-plane-role.yaml"))
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		Eventually(warnings).Should(BeEmpty())
		crashManager() // It would take a minute to notice.
	})

	It("may found an etcd only until they have served, and keep nothing foreign in their kubeconfig", func() {
		cluster, plane := startHosted(3)
		set, deployment := etcd(), apiServer()
		Expect(komega.Object(secret("etcd-state"))()).To(state("new"))
		Expect(komega.Get(set)()).To(Succeed())
		Expect(komega.Get(deployment)()).To(Succeed())
		runPod("apiserver", deployment.Spec.Template)
		Eventually(komega.Object(secret("etcd-state"))).Should(state("existing"))
		Eventually(komega.Object(plane)).Should(HaveField("Annotations", HaveKeyWithValue(infrav1.EtcdDataAnnotation, ContainSubstring("v1.35.4"))))
		Expect(komega.Object(etcd())()).To(HaveField("Generation", set.Generation), "no member is replaced for that")

		kubeconfig := secret("kubeconfig")
		edit(kubeconfig, func() {
			config, err := clientcmd.Load(kubeconfig.Data["value"])
			Expect(err).NotTo(HaveOccurred())
			kubeconfig.Data["value"] = withTraps(config)
		})
		Eventually(komega.Object(kubeconfig)).Should(HaveField("Data", ConsistOf(Not(MatchRegexp("tokenFile|proxy-url")))))
		Consistently(komega.Object(kubeconfig), "500ms").Should(HaveField("ResourceVersion", kubeconfig.ResourceVersion))

		keys := &corev1.Secret{ObjectMeta: named(hosted.Plane{Cluster: cluster}.NewSeries().KeysSecret())}
		backup = hostedBackup{cluster: backUp(cluster), plane: backUp(plane), keys: backUp(keys)}
		for _, suffix := range []string{"ca", "etcd", "proxy", "sa"} {
			backup.caSecrets = append(backup.caSecrets, backUp(secret(suffix)))
		}
		for _, name := range []string{"data-prod-etcd-0", "data-prod-etcd-1", "data-prod-etcd-2", "prod-snapshots"} {
			backup.claims = append(backup.claims, backUp(&corev1.PersistentVolumeClaim{ObjectMeta: named(name)}))
		}
	})

	It("wait for their CAs, their keys and each claim when they are restored first, and get their owners back", func() {
		plane, cluster := restoreHere(backup.plane)[0], restoreHere(backup.cluster)[0]
		Eventually(komega.Object(plane)).Should(haveCondition(infrav1.CertificatesReadyCondition, metav1.ConditionFalse, clusterv1.NotReadyReason, "prod-ca is gone"))
		Expect(all(&corev1.SecretList{})()).To(HaveField("Items", BeEmpty()))

		caSecrets := restoreHere(backup.caSecrets...)
		Eventually(komega.Object(plane)).Should(haveCondition(infrav1.CertificatesReadyCondition, metav1.ConditionFalse, infrav1.KeysMissingReason, backup.keys.Name))
		restoreHere(backup.keys)
		expectStopped(plane, "none of its volumes", 0)
		restoreHere(backup.claims[0])
		expectStopped(plane, "1 of its 3 claims", 1)
		restoreHere(backup.claims[1:3]...)
		Eventually(komega.Object(apiServer())).Should(replicas(2))
		restoreHere(backup.claims[3])

		Expect(komega.Object(etcd())()).To(And(replicas(3), HaveField("OwnerReferences", ConsistOf(HaveField("UID", plane.UID)))))
		Expect(komega.Object(secret("etcd-state"))()).To(state("existing"))
		Expect(komega.Object(plane)()).To(HaveField("Spec.ControlPlaneEndpoint", backup.plane.Spec.ControlPlaneEndpoint))
		for i, ca := range caSecrets {
			Expect(komega.Object(ca)()).To(And(HaveField("Data", backup.caSecrets[i].Data), HaveField("OwnerReferences", ConsistOf(HaveField("UID", cluster.UID)))))
		}
	})

	It("serve nothing when only their CAs and keys come back", func() {
		restoreHere(backup.caSecrets...)
		restoreHere(backup.keys)
		restoreHere(backup.cluster)
		written := backup.plane.DeepCopy()
		written.Annotations, written.Finalizers = nil, nil
		expectStopped(restoreHere(written)[0], "none of its volumes", 0)
	})

	It("serve nothing from a backup without volumes that is older than the record", func() {
		old := []client.Object{backup.cluster, backup.plane, backup.caSecrets[0], backup.caSecrets[1], backup.caSecrets[2], backup.caSecrets[3]}
		for _, object := range old {
			delete(object.GetAnnotations(), infrav1.EtcdDataAnnotation)
		}
		expectStopped(restoreHere(old...)[1], "none of its volumes", 0)
	})
})
