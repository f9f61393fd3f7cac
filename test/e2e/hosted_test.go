package e2e_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/addons"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vpa"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/pods"
)

// nearItsEnd signs a certificate of the cluster's CA again, with a month left.
func (h hostedCluster) nearItsEnd(ctx context.Context, pem []byte) []byte {
	GinkgoHelper()
	secret, err := h.secret("ca")(ctx)
	Expect(err).NotTo(HaveOccurred())
	ca, err := hosted.ParseCA(certs.KeyPair{Cert: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]})
	Expect(err).NotTo(HaveOccurred())
	cert, err := certs.DecodeCertPEM(pem)
	Expect(err).NotTo(HaveOccurred())
	cert.NotAfter = time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, cert, ca.Cert, cert.PublicKey, ca.Key)
	Expect(err).NotTo(HaveOccurred())
	return certs.EncodeCertPEM(&x509.Certificate{Raw: der})
}

func lastsAYear() OmegaMatcher {
	return WithTransform(certs.DecodeCertPEM, HaveField("NotAfter", BeTemporally("~", time.Now().AddDate(1, 0, 0), 48*time.Hour)))
}

var _ = Describe("A cluster with a hosted control plane", Label("hosted"), SpecPriority(260), Ordered, func() {
	const (
		h                  hostedCluster = "lean"
		oldVersion, newest               = "v1.35.4", "v1.36.3"
	)
	var (
		api    client.Client
		agents *pods.Node
	)
	variables := map[string]string{"KUBERNETES_VERSION": oldVersion, "ETCD_MEMBER_COUNT": "1", "REGISTRY_K8S_IO_MIRROR": "mirror.example/k8s"}
	cluster := func(ctx context.Context) (*clusterv1.Cluster, error) {
		return fetch[clusterv1.Cluster](box.Client, namespace, string(h))(ctx)
	}
	runs := func(image string) OmegaMatcher {
		return HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "mirror.example/k8s/"+image)))
	}
	kubeProxy := func(ctx context.Context) (*appsv1.DaemonSet, error) {
		return fetch[appsv1.DaemonSet](api, metav1.NamespaceSystem, "kube-proxy")(ctx)
	}

	BeforeAll(func(ctx context.Context) {
		startHosting(ctx, map[string]string{"REGISTRY_K8S_IO_MIRROR": variables["REGISTRY_K8S_IO_MIRROR"]})
		kubectl(ctx, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
		DeferCleanup(func() {
			if agents != nil {
				agents.Stop()
			}
		})
	})

	It("is warned of the missing role, and has its VSphereCluster provisioned without an endpoint", func(ctx context.Context) {
		_, err := box.Run(ctx, h.manifest(ctx, 2, variables), nil, "kubectl", "apply", "--warnings-as-errors", "-f", "-")
		Expect(err).To(MatchError(ContainSubstring("hosted-control-plane-role.yaml")))
		Eventually(ctx, cluster).Should(HaveField("Status.Initialization.InfrastructureProvisioned", HaveValue(BeTrue())))
		Expect(cluster(ctx)).To(HaveField("Spec.ControlPlaneEndpoint", BeZero()))
	})

	It("initialises once the role is granted, and its two workers are its only VMs", func(ctx context.Context) {
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		h.expectSettled(ctx)
		expectRunning(ctx, string(h), 2)
		kubectl(ctx, "wait", "machines,clusters", "--all", "--for", "condition=Available", "--timeout", "4m")
		plane, err := h.plane(ctx)
		Expect(plane, err).To(HaveField("Status", And(
			HaveField("ExternalManagedControlPlane", HaveValue(BeTrue())), HaveField("ReadyReplicas", HaveValue(BeEquivalentTo(1))),
			HaveField("Versions", ConsistOf(clusterv1.StatusVersion{Version: oldVersion, Replicas: 1})))))
		Expect(cluster(ctx)).To(HaveField("Spec.ControlPlaneEndpoint", BeEquivalentTo(plane.Spec.ControlPlaneEndpoint)))
		api, variables["CONTROL_PLANE_ENDPOINT_PORT"] = workloadClient(ctx, string(h)), fmt.Sprint(plane.Spec.ControlPlaneEndpoint.Port)
		agents = box.Pods.StartWorkload(api, addons.AgentLabels())
	})

	It("calls a webhook and a kubelet through its agents, and dials neither without them", func(ctx context.Context) {
		server := startWorkerServer()
		admit, logs := server.asWebhook(ctx, api), server.asKubelet(ctx, h, api)
		Eventually(ctx, admit).Should(MatchError(ContainSubstring("the webhook has answered")))
		Eventually(ctx, logs).Should(BeEquivalentTo("a line of the log"))

		DeferCleanup(agents.Withhold(everyPod))
		Eventually(ctx, admit).Should(MatchError(ContainSubstring("No agent available")))
		before := server.requests.Load()
		_, err := logs(ctx)
		Expect(err).To(HaveOccurred())
		Expect(admit(ctx)).To(MatchError(ContainSubstring("No agent available")))
		Expect(server.requests.Load()).To(Equal(before))
		kubectl(ctx, "annotate", "vspherehostedcontrolplane", string(h), "example.com/look=again")
		Eventually(ctx, h.plane).Should(reports(infrav1.TunnelReadyCondition, metav1.ConditionFalse, infrav1.NoAgentReason))
	})

	It("takes no agent without the agents' certificate, not even its own admin", func(ctx context.Context) {
		own, err := h.secret("konnectivity-agent-certs")(ctx)
		Expect(err).NotTo(HaveOccurred())
		admin := workloadConfig(ctx, string(h))
		Expect(h.connectAsAgent(ctx, own.Data["client.crt"], own.Data["client.key"])).To(Succeed())
		Expect(h.connectAsAgent(ctx, nil, nil)).To(MatchError(ContainSubstring("certificate required")))
		Expect(h.connectAsAgent(ctx, admin.CertData, admin.KeyData)).To(MatchError(ContainSubstring("unknown certificate authority")))
	})

	It("has kube-proxy, CoreDNS and CSI's plug-in but no vCenter account on its workers, and a way from its pods to the API server", func(ctx context.Context) {
		on := func(app string) OmegaMatcher {
			return And(HaveField("Name", HavePrefix(app)), HaveField("Spec.NodeName", HavePrefix(string(h)+"-md-0")))
		}
		Eventually(ctx, func() ([]corev1.Pod, error) {
			var all corev1.PodList
			err := api.List(ctx, &all)
			return all.Items, err
		}).Should(ContainElements(on("kube-proxy"), on("kube-proxy"), on("coredns"), on("coredns"), on("vsphere-csi-node")))
		h.expectCSIBeside(ctx, api)
		Expect(kubeProxy(ctx)).To(runs("kube-proxy:" + oldVersion))
		Expect(fetch[corev1.Service](api, metav1.NamespaceSystem, "kube-dns")(ctx)).To(HaveField("Spec.ClusterIP", "10.96.0.10"))
		Expect(fetch[discoveryv1.EndpointSlice](api, metav1.NamespaceDefault, "kubernetes")(ctx)).
			To(HaveField("Endpoints", ConsistOf(HaveField("Addresses", ConsistOf(pods.SecondIngress)))))
	})

	It("has a worker drained before it is deleted", func(ctx context.Context) {
		_, workers := machinesByRole(ctx, Default, string(h))
		guarded := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "guarded", Finalizers: []string{"example.com/hold"}}
		pod := &corev1.Pod{ObjectMeta: guarded, Spec: corev1.PodSpec{NodeName: workers[0].Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		Expect(api.Create(ctx, pod)).To(Succeed())
		kubectl(ctx, "annotate", "machine", workers[0].Name, clusterv1.DeleteMachineAnnotation+"=true")
		kubectl(ctx, "scale", "machinedeployment", string(h)+"-md-0", "--replicas", "1")

		Eventually(ctx, fetch[clusterv1.Machine](box.Client, namespace, workers[0].Name)).
			Should(reports(clusterv1.MachineDeletingCondition, metav1.ConditionTrue, clusterv1.MachineDeletingDrainingNodeReason, pod.Name))
		change(ctx, api, fetch[corev1.Pod](api, pod.Namespace, pod.Name), func(p *corev1.Pod) { p.Finalizers = nil })
		expectRunning(ctx, string(h), 1)
	})

	It("repairs drift, and then writes nothing", func(ctx context.Context) {
		budget := fetch[policyv1.PodDisruptionBudget](box.Client, namespace, h.name(hosted.APIServer))
		change(ctx, box.Client, budget, func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.FromInt32(0)) })
		kubectl(ctx, "set", "image", "deployment/"+h.name(hosted.Scheduler), "scheduler=other")
		kubectl(ctx, "delete", "cronjob", h.name(hosted.Snapshots))

		Eventually(ctx, budget).Should(HaveField("Status.DisruptionsAllowed", BeEquivalentTo(1)), "a single replica blocks no drain")
		Eventually(ctx, h.deployment(hosted.Scheduler)).Should(runs("kube-scheduler:" + oldVersion))
		kubectl(ctx, "wait", "cronjob", h.name(hosted.Snapshots), "--for", "create", "--timeout", "4m")
		h.expectSettled(ctx)
		versions := func(ctx context.Context) (string, error) {
			return box.Run(ctx, "", nil, "kubectl", "get", "--namespace", namespace, "-o", "jsonpath={.items[*].metadata.resourceVersion}",
				"vspherehostedcontrolplanes,statefulsets,deployments,services,secrets,persistentvolumeclaims,cronjobs")
		}
		Eventually(ctx, func(g Gomega) {
			settled, err := versions(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			g.Consistently(ctx, versions, "4s", "1s").Should(Equal(settled))
		}, "1m").Should(Succeed())
	})

	It("reaches an OIDC issuer only through its agents, lets its token log in, and rolls only the API server for that", func(ctx context.Context) {
		issuer, startAgents := startIssuer(), agents.Withhold(everyPod)
		DeferCleanup(startAgents)
		h.expectRolled(ctx, func() {
			h.edit(ctx, func(s *hostedSpec) {
				s.APIServer.OIDC = &infrav1.HostedOIDC{
					IssuerURL: issuer.URL + "\n", ClientID: "kubectl", CABundle: infrav1.CABundle("\ufeff" + strings.ReplaceAll(string(issuer.caBundle()), "\n", "\r\n  ")),
					UsernameClaim: "login", UsernamePrefix: "$$corp:", GroupsClaim: "teams", GroupsPrefix: "team:", RequiredClaims: map[string]string{"tenant": "a"},
				}
			})
		}, hosted.APIServer)

		config := rest.AnonymousClientConfig(workloadConfig(ctx, string(h)))
		logIn := func(ctx context.Context, token string) (*authenticationv1.SelfSubjectReview, error) {
			config.BearerToken = token
			return kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		}
		_, err := logIn(ctx, issuer.token("kubectl", "a"))
		Expect(err).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		startAgents()
		Eventually(ctx, logIn).WithArguments(issuer.token("kubectl", "a")).
			Should(HaveField("Status.UserInfo", And(HaveField("Username", "$$corp:ada"), HaveField("Groups", ContainElement("team:ops")))))
		for _, token := range []string{issuer.token("other", "a"), issuer.token("kubectl", "b")} {
			_, err := logIn(ctx, token)
			Expect(err).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		}
	})

	It("names a Secret that is missing or not its own, and rolls only the pods that mount it when it comes or changes", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) { s.Scheduler.ExtraSecrets = []string{"lean-profiles"} })
		Eventually(ctx, h.plane).Should(reports(infrav1.SchedulerReadyCondition, metav1.ConditionFalse, clusterv1.NotReadyReason, "lean-profiles", "not found"))
		kubectl(ctx, "create", "secret", "generic", "lean-profiles", "--from-literal", "a=1")
		label := clusterv1.ClusterNameLabel + "=" + string(h)
		Eventually(ctx, h.plane).Should(reports(infrav1.SchedulerReadyCondition, metav1.ConditionFalse, infrav1.NotAllowedReason, "lean-profiles", label))
		h.expectRolled(ctx, func() { kubectl(ctx, "label", "secret", "lean-profiles", label) }, hosted.Scheduler)
		h.expectRolled(ctx, func() {
			change(ctx, box.Client, h.secret("profiles"), func(s *corev1.Secret) { s.Data["a"] = []byte("2") })
		}, hosted.Scheduler)
	})

	It("keeps its old pod through a flag that the program refuses, and shows the program's words", func(ctx context.Context) {
		h.edit(ctx, func(s *hostedSpec) {
			s.Scheduler.ExtraArgs = []infrav1.HostedArg{{Name: "kube-api-qps", Value: "many"}}
		})
		Eventually(ctx, h.plane).Should(And(
			reports(clusterv1.ReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, `invalid argument "many"`),
			reports(clusterv1.AvailableCondition, metav1.ConditionTrue, clusterv1.AvailableReason)))
		h.edit(ctx, func(s *hostedSpec) { s.Scheduler.ExtraArgs = nil })
		h.expectSettled(ctx)
	})

	It("renews a component's certificate and the kubeconfig before they end", func(ctx context.Context) {
		certificates := h.secret("controller-manager-certs")
		h.expectRolled(ctx, func() {
			change(ctx, box.Client, certificates, func(s *corev1.Secret) { s.Data["client.crt"] = h.nearItsEnd(ctx, s.Data["client.crt"]) })
		}, hosted.ControllerManager)
		Expect(certificates(ctx)).To(HaveField("Data", HaveKeyWithValue("client.crt", lastsAYear())))

		change(ctx, box.Client, h.secret("kubeconfig"), func(s *corev1.Secret) {
			config, err := clientcmd.Load(s.Data["value"])
			Expect(err).NotTo(HaveOccurred())
			for _, user := range config.AuthInfos {
				user.ClientCertificateData = h.nearItsEnd(ctx, user.ClientCertificateData)
			}
			s.Data["value"], err = clientcmd.Write(*config)
			Expect(err).NotTo(HaveOccurred())
		})
		Eventually(ctx, workloadConfig).WithArguments(string(h)).Should(HaveField("TLSClientConfig.CertData", lastsAYear()))
	})

	It("gets autoscalers once their kind exists, and loses them when they are turned off", func(ctx context.Context) {
		autoscalers := func(ctx context.Context) ([]vpa.VerticalPodAutoscaler, error) {
			var all vpa.VerticalPodAutoscalerList
			err := box.Client.List(ctx, &all, client.InNamespace(namespace))
			return all.Items, err
		}
		h.edit(ctx, func(s *hostedSpec) { s.VerticalPodAutoscaling = new(true) })
		Eventually(ctx, h.plane).Should(reports(infrav1.AutoscalersReadyCondition, metav1.ConditionFalse, infrav1.KindMissingReason))
		h.expectSettled(ctx)

		crd := standInCRD("verticalpodautoscalers."+vpa.Kind.Group, vpa.Kind.Version, vpa.Kind.Kind)
		crd.Spec.Scope, crd.Annotations = apiextensionsv1.NamespaceScoped, map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a stand-in"}
		Expect(box.Client.Create(ctx, crd)).To(Succeed())
		Eventually(ctx, autoscalers).Should(And(HaveLen(len(hostedServers)),
			ContainElement(HaveField("Spec.TargetRef", And(HaveField("Kind", "StatefulSet"), HaveField("Name", h.name(hosted.Etcd)))))))

		h.edit(ctx, func(s *hostedSpec) { s.VerticalPodAutoscaling = nil })
		Eventually(ctx, autoscalers).Should(BeEmpty())
		Eventually(ctx, h.plane).Should(lacksCondition(infrav1.AutoscalersReadyCondition))
	})

	It("upgrades its API server before anything else, and never goes back", func(ctx context.Context) {
		release := withhold(func(pod *corev1.Pod) bool {
			return pod.Spec.Containers[0].Image == "mirror.example/k8s/kube-apiserver:"+newest
		})
		replaced := h.noteServers(ctx)
		h.edit(ctx, func(s *hostedSpec) { s.Version = newest })
		Eventually(ctx, h.plane).Should(reports(infrav1.APIServerReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, "ImagePullBackOff"))
		Consistently(ctx, replaced, "3s").Should(ConsistOf(hosted.APIServer))
		Expect(kubeProxy(ctx)).To(runs("kube-proxy:" + oldVersion))

		release()
		Eventually(ctx, h.plane).Should(HaveField("Status.Versions", ConsistOf(clusterv1.StatusVersion{Version: newest, Replicas: 1})))
		h.expectSettled(ctx)
		Expect(replaced(ctx)).To(ConsistOf(hosted.APIServer, hosted.ControllerManager, hosted.Scheduler))
		Expect(h.deployment(hosted.ControllerManager)(ctx)).To(runs("kube-controller-manager:" + newest))
		Eventually(ctx, kubeProxy).Should(runs("kube-proxy:" + newest))
		_, err := box.Apply(ctx, h.manifest(ctx, 1, variables))
		Expect(err).To(MatchError(ContainSubstring("cannot be downgraded")))
	})

	It("founds no etcd on a volume that a backup brings back empty, is restored from a snapshot, and its worker stays", func(ctx context.Context) {
		workers := func(ctx context.Context) (string, error) {
			return box.Run(ctx, "", nil, "kubectl", "get", "machines", "--namespace", namespace, "-o", "name")
		}
		before, err := workers(ctx)
		Expect(err).NotTo(HaveOccurred())
		snapshot := h.takeSnapshot(ctx, "now")
		store(ctx, api, "later")

		// The sandbox gives each new claim an empty folder. The finalizer would keep the old one for its Pod.
		claim, err := fetch[corev1.PersistentVolumeClaim](box.Client, namespace, hosted.ClaimName(h.name(hosted.Etcd)+"-0"))(ctx)
		Expect(err).NotTo(HaveOccurred())
		release := withhold(named(h.name(hosted.Etcd) + "-0"))
		kubectl(ctx, "annotate", "vspherehostedcontrolplane", string(h), clusterv1.PausedAnnotation+"=true")
		Eventually(ctx, h.plane).Should(reports(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason))
		kubectl(ctx, "delete", "pvc", claim.Name, "--wait=false")
		kubectl(ctx, "patch", "pvc", claim.Name, "--type", "merge", "--patch", `{"metadata": {"finalizers": null}}`)
		claim.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: claim.Name, Labels: claim.Labels, Annotations: claim.Annotations}
		Expect(box.Client.Create(ctx, claim)).To(Succeed())
		kubectl(ctx, "annotate", "vspherehostedcontrolplane", string(h), clusterv1.PausedAnnotation+"-")
		release()
		Eventually(ctx, h.plane).Should(reports(infrav1.EtcdReadyCondition, metav1.ConditionFalse, infrav1.VolumesLostReason, "has an empty volume"))

		for _, folder := range []string{"restore-stale", "original"} {
			Expect(os.MkdirAll(filepath.Join(volume(ctx, claim.Name), folder), 0o700)).To(Succeed())
		}
		h.edit(ctx, func(s *hostedSpec) { s.Etcd.Restore = infrav1.EtcdRestore{ID: "first", Snapshot: snapshot} })
		Eventually(ctx, h.plane).Should(HaveField("Status.Restored", "first"))
		h.expectSettled(ctx)
		Eventually(ctx, stored(api, "later")).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		kubectl(ctx, "wait", "machines,clusters", "--all", "--for", "condition=Available", "--timeout", "4m")
		Expect(workers(ctx)).To(Equal(before))
		Expect(filepath.Join(volume(ctx, claim.Name), "restore-stale")).NotTo(BeADirectory())
	})

	It("keeps its data and its Service when only the control plane is deleted, and refuses an older version for that data", func(ctx context.Context) {
		store(ctx, api, "kept")
		service, err := h.service(ctx)
		Expect(err).NotTo(HaveOccurred())
		kubectl(ctx, "delete", "vspherehostedcontrolplane", string(h), "--cascade=foreground", "--timeout", "4m")
		Expect(h.pods(ctx, hosted.Etcd)).To(BeEmpty())

		apply(ctx, h.manifest(ctx, 1, variables))
		Eventually(ctx, h.plane).Should(And(
			reports(clusterv1.ReadyCondition, metav1.ConditionFalse, infrav1.VersionRefusedReason),
			HaveField("Status.Versions", ConsistOf(HaveField("Version", newest)))))
		h.edit(ctx, func(s *hostedSpec) { s.Version = newest })
		h.expectSettled(ctx)
		Expect(stored(api, "kept")(ctx)).To(Succeed())
		Expect(h.service(ctx)).To(HaveField("UID", service.UID))
		expectRunning(ctx, string(h), 1)
	})

	It("is deleted, and leaves nothing behind", func(ctx context.Context) {
		kubectl(ctx, "delete", "cluster", string(h), "--timeout", "4m")
		kubectl(ctx, "delete", "secret", "lean-profiles", "--ignore-not-found")
		expectNothingLeft(ctx, string(h))
		expectNoParts(ctx)
	})
})
