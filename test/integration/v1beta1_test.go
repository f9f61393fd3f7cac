package integration_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
	"sigs.k8s.io/yaml"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// olderAPI speaks v1beta1, and collects the API server's warnings.
type olderAPI struct {
	client.Client
	warnings []string
}

func (a *olderAPI) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	a.warnings = append(a.warnings, text)
}

func newOlderAPI() *olderAPI {
	GinkgoHelper()
	api, config, scheme := &olderAPI{}, rest.CopyConfig(box.Config), runtime.NewScheme()
	config.WarningHandlerWithContext = api
	Expect(infrav1beta1.AddToScheme(scheme)).To(Succeed())
	typed, err := client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	api.Client = client.WithFieldValidation(typed, metav1.FieldValidationStrict)
	return api
}

// read fills in a v1beta1 object from the one of that name.
func (a *olderAPI) read(like, into client.Object) func() (client.Object, error) {
	return func() (client.Object, error) { return into, a.Get(ctx, client.ObjectKeyFromObject(like), into) }
}

// writtenInV1Beta1 is unstructured, since a Go type would drop what is blank. A template gets spec as that of its objects.
func writtenInV1Beta1(kind string, meta metav1.ObjectMeta, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	var fields map[string]any
	Expect(yaml.Unmarshal([]byte(spec), &fields)).To(Succeed())
	if strings.HasSuffix(kind, "Template") {
		fields = map[string]any{"template": map[string]any{"spec": fields}}
	}
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&meta)
	Expect(err).NotTo(HaveOccurred())
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": infrav1beta1.GroupVersion.String(), "kind": kind, "metadata": metadata, "spec": fields}}
}

// leastMachine is the start of a machine's spec, to which a line can be added.
const leastMachine = "template: ubuntu\nnetwork: {devices: [{networkName: VM Network}]}\n"

func olderDomain(more string) string {
	return fmt.Sprintf("region: {name: a, tagCategory: b, type: Datacenter}\nzone: {name: a, tagCategory: b, type: Datacenter, %s}\ntopology: {datacenter: DC0}\n", more)
}

func haveOldCondition(name string, status corev1.ConditionStatus, severity clusterv1.ConditionSeverity, reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo(name)), HaveField("Status", status), HaveField("Severity", severity), HaveField("Reason", reason))))
}

var _ = Describe("v1beta1", func() {
	var api *olderAPI
	BeforeEach(func() { api = newOlderAPI() })

	mergePatch := func(object client.Object, patch string) error {
		return api.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	serverSide := func(object *unstructured.Unstructured, options ...client.ApplyOption) (*unstructured.Unstructured, error) {
		object = object.DeepCopy()
		return object, api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), append(options, client.FieldOwner("gitops"))...)
	}

	It("gives a working cluster and machine, with the status that its readers know", func() {
		finish, c := holdTask(clone), draftCluster()
		create(c.secret, c.core)
		c.infra.OwnerReferences = ownedBy(c.core, "Cluster")
		Expect(api.Create(ctx, writtenInV1Beta1("VSphereCluster", c.infra.ObjectMeta, fmt.Sprintf(
			`{server: %q, thumbprint: %q, identityRef: {kind: Secret, name: %s}, controlPlaneEndpoint: {host: 127.0.0.1, port: 0}}`, vc.Server, vc.Thumbprint(), c.secret.Name)))).To(Succeed())
		m := c.provision().draftMachine()
		Expect(api.read(c.infra, &infrav1beta1.VSphereCluster{})()).To(And(HaveField("Status.Ready", new(true)),
			HaveField("Spec.ControlPlaneEndpoint.Port", int32(6443)), haveOldCondition("VCenterAvailable", corev1.ConditionTrue, "", "")))

		create(m.bootstrap, m.core)
		m.infra.OwnerReferences = ownedBy(m.core, "Machine")
		habits := strings.NewReplacer("numCPUs: 2", "numCPUs: 1", "linkedClone", "FullClone").Replace(fmt.Sprintf(capvMachine, vc.Server, ""))
		Expect(api.Create(ctx, writtenInV1Beta1("VSphereMachine", m.infra.ObjectMeta, habits+"guestSoftPowerOffTimeout: 5m\nfailureDomain: east"))).To(Succeed())
		machine := api.read(m.infra, &infrav1beta1.VSphereMachine{})
		Eventually(machine).Should(And(
			haveOldCondition("VMProvisioned", corev1.ConditionFalse, clusterv1.ConditionSeverityInfo, infrav1.WaitingForCloneReason),
			haveOldCondition("Ready", corev1.ConditionFalse, clusterv1.ConditionSeverityInfo, infrav1.WaitingForCloneReason)))
		finish()

		Expect(m.ready().inVCenter().CPUs).To(BeEquivalentTo(2))
		Expect(machine()).To(And(
			HaveField("Status.Ready", new(true)), haveOldCondition("Ready", corev1.ConditionTrue, "", ""), HaveField("Status.V1Beta2.Conditions", m.infra.Status.Conditions),
			HaveField("Spec", And(HaveField("ProviderID", HavePrefix("vsphere://")), HaveField("NumCPUs", int32(1)), HaveField("GuestSoftPowerOffTimeout", "5m"), HaveField("FailureDomain", "east")))))
		Expect(api.read(m.vm, &infrav1beta1.VSphereVM{})()).To(And(HaveField("Status.CloneMode", infrav1.FullClone),
			HaveField("Spec.BootstrapRef", corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: m.name})))
	})

	DescribeTable("refuses bad input, naming the field", func(kind, spec string, words ...string) {
		Expect(api.Create(ctx, writtenInV1Beta1(kind, unwatched(), spec))).To(beRefused(words...))
	},
		Entry("no server", "VSphereCluster", `thumbprint: ""`, "spec.server"),
		Entry("port", "VSphereCluster", `{server: a, controlPlaneEndpoint: {host: a, port: 70000}}`, "spec.controlPlaneEndpoint.port"),
		Entry("no duration", "VSphereMachine", leastMachine+"powerOffMode: trySoft\nguestSoftPowerOffTimeout: five", "spec.guestSoftPowerOffTimeout", "such as 90s"),
		Entry("no time", "VSphereMachine", leastMachine+"powerOffMode: trySoft\nguestSoftPowerOffTimeout: 0s", "spec.guestSoftPowerOffTimeout", "above zero"),
		Entry("timeout", "VSphereVM", leastMachine+"guestSoftPowerOffTimeout: 1m", "spec.guestSoftPowerOffTimeout", "trySoft"),
		Entry("cores", "VSphereMachineTemplate", leastMachine+"numCPUs: 1\nnumCoresPerSocket: 4", "spec.template.spec.numCoresPerSocket"),
		Entry("negative size", "VSphereMachine", leastMachine+"diskGiB: -1", "spec.diskGiB"),
		Entry("bare address", "VSphereMachine", "{template: a, network: {devices: [{networkName: a, ipAddrs: [192.0.2.10]}]}}", "ipAddrs[0]", "prefix length"),
		Entry("what the webhook checks", "VSphereMachine", leastMachine+"resources: {limits: {cpu: 2}}", "spec.resources.limits.cpu", "hertz"),
		Entry("another namespace's Secret", "VSphereVM", leastMachine+"bootstrapRef: {kind: Secret, namespace: other, name: a}", "spec.bootstrapRef.namespace"),
		Entry("no hosts", "VSphereFailureDomain", strings.Replace(olderDomain(""), "Datacenter, }", "HostGroup}", 1), "spec.topology.hosts"),
	)

	DescribeTable("warns of what has no effect, or another", func(kind, spec, words string) {
		Expect(api.Create(ctx, writtenInV1Beta1(kind, unwatched(), spec), client.DryRunAll)).To(Succeed())
		Expect(api.warnings).To(ConsistOf(ContainSubstring("is deprecated; use "+infrav1.GroupVersion.String()), ContainSubstring(words)))
	},
		Entry(nil, "VSphereMachineTemplate", leastMachine+"failureDomain: east", "spec.template.spec.failureDomain has no effect"),
		Entry(nil, "VSphereMachine", "{template: a, network: {preferredAPIServerCidr: 192.0.2.0/24, devices: [{networkName: a}]}}", "preferredAPIServerCidr has no effect"),
		Entry(nil, "VSphereVM", leastMachine+"cloneMode: full", `"full" is taken as fullClone`),
		Entry(nil, "VSphereMachine", leastMachine+"numCPUs: 1", "at least 2"),
		Entry(nil, "VSphereFailureDomain", olderDomain("autoConfigure: true"), "spec.zone.autoConfigure has no effect"),
	)

	It("keeps what cannot change, and takes its own default for no change", func() {
		template := draftTemplate()
		template.Spec.Template.Spec.Tags = []string{"team/a"}
		create(template)
		old := &infrav1beta1.VSphereMachineTemplate{ObjectMeta: unwatched()}
		Expect(mergePatch(old, `{"metadata": {"labels": {"may": "change"}}}`)).To(Succeed())
		Expect(old.Spec.Template.Spec.PowerOffMode).To(Equal(infrav1.VirtualMachinePowerOpModeHard))
		Expect(mergePatch(old, `{"spec": {"template": {"spec": {"powerOffMode": "soft"}}}}`)).To(beRefused("spec.template.spec.powerOffMode", "cannot change"))
		Expect(mergePatch(old, `{"spec": {"template": {"spec": {"tags": null}}}}`)).To(beRefused("spec.template.spec.tags", "cannot change"))
		template.ResourceVersion = old.ResourceVersion
		Expect(box.Client.Update(ctx, template)).To(Succeed(), "the default can be taken out again")

		machine := writtenInV1Beta1("VSphereMachine", unwatched(), leastMachine)
		Expect(api.Create(ctx, machine)).To(Succeed())
		Expect(mergePatch(machine, `{"spec": {"numCPUs": 4}}`)).To(beRefused("spec.numCPUs", "cannot change"))
	})

	DescribeTable("is applied on the server again and again with no change", func(kind, spec string) {
		manifest := writtenInV1Beta1(kind, unwatched(), spec)
		first, err := serverSide(manifest)
		Expect(err).NotTo(HaveOccurred())
		Expect(serverSide(manifest)).To(HaveField("GetGeneration()", int64(1)))
		Expect(first.GetAnnotations()).To(BeEmpty())
	},
		Entry(nil, "VSphereMachineTemplate", fmt.Sprintf(capvMachine, "", "")+"guestSoftPowerOffTimeout: 1.5s\ncustomVMXKeys: {}\nfailureDomain: east"),
		Entry(nil, "VSphereClusterTemplate", "{}"),
		Entry(nil, "VSphereCluster", `{server: a, thumbprint: "", caBundle: ""}`),
	)

	It("takes a template's blank endpoint again, and lets the topology controller's dry run through", func() {
		manifest := writtenInV1Beta1("VSphereClusterTemplate", unwatched(), `controlPlaneEndpoint: {host: "", port: 0}`)
		for range 2 {
			Expect(serverSide(manifest, client.ForceOwnership)).Error().NotTo(HaveOccurred())
		}
		changed := writtenInV1Beta1("VSphereClusterTemplate", unwatched(), "server: other")
		_, err := serverSide(changed, client.DryRunAll)
		Expect(err).To(beRefused("spec.template.spec.server"))
		changed.SetAnnotations(map[string]string{clusterv1.TopologyDryRunAnnotation: ""})
		Expect(serverSide(changed, client.DryRunAll)).Error().NotTo(HaveOccurred())
	})

	It("leaves Vesper's own fields through an edit, an apply and a write of the status", func() {
		c := &infrav1.VSphereCluster{ObjectMeta: unwatched(), Spec: infrav1.VSphereClusterSpec{Server: "a", InsecureSkipTLSVerify: new(true)}}
		create(c)
		old := &infrav1beta1.VSphereCluster{}
		Expect(api.read(c, old)()).Error().NotTo(HaveOccurred())
		old.Spec.Server = "b"
		Expect(api.Update(ctx, old)).To(Succeed())
		old.Status.Ready = new(true)
		Expect(api.Status().Update(ctx, old)).To(Succeed())
		Expect(serverSide(writtenInV1Beta1("VSphereCluster", unwatched(), "disableClusterModule: true"))).Error().NotTo(HaveOccurred())
		Expect(komega.Object(c)()).To(And(HaveField("Status.Initialization.Provisioned", new(true)),
			HaveField("Spec", infrav1.VSphereClusterSpec{Server: "b", InsecureSkipTLSVerify: new(true), DisableClusterModule: new(true)})))
	})

	It("shows an edit through v1beta2 in the place of its own spelling, and keeps the rest", func() {
		manifest := writtenInV1Beta1("VSphereMachine", unwatched(), leastMachine+"powerOffMode: trySoft\nguestSoftPowerOffTimeout: 5m\nfailureDomain: east")
		Expect(api.Create(ctx, manifest)).To(Succeed())
		m := &infrav1.VSphereMachine{ObjectMeta: unwatched()}
		edit(m, func() { m.Spec.GuestSoftPowerOffTimeoutSeconds = 45 })
		Expect(api.read(m, &infrav1beta1.VSphereMachine{})()).To(HaveField("Spec", And(HaveField("GuestSoftPowerOffTimeout", "45s"), HaveField("FailureDomain", "east"))))
	})
})
