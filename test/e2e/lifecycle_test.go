package e2e_test

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const namespace = "default"

func kubectl(ctx context.Context, args ...string) {
	GinkgoHelper()
	_, err := box.Run(ctx, "", nil, "kubectl", args...)
	Expect(err).NotTo(HaveOccurred())
}

func apply(ctx context.Context, manifest string) {
	GinkgoHelper()
	_, err := box.Apply(ctx, manifest)
	Expect(err).NotTo(HaveOccurred())
}

func generate(ctx context.Context, name string, workers int) string {
	GinkgoHelper()
	manifest, err := box.GenerateCluster(ctx, namespace, name, workers)
	Expect(err).NotTo(HaveOccurred())
	return manifest
}

func vmsOf(cluster string) []vcenter.VM {
	return slices.DeleteFunc(box.VCenter.VMs(), func(vm vcenter.VM) bool { return !strings.HasPrefix(vm.Name, cluster+"-") })
}

// expectRunning waits until a cluster has exactly n Machines, each Running with its own VM and Node.
func expectRunning(ctx context.Context, cluster string, n int) []clusterv1.Machine {
	GinkgoHelper()
	var machines clusterv1.MachineList
	Eventually(ctx, func(g Gomega) {
		if err := box.Guests.Failures(); err != nil {
			StopTrying("a guest failed to boot").Wrap(err).Now()
		}
		g.Expect(box.Client.List(ctx, &machines, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})).To(Succeed())
		var want []OmegaMatcher
		for _, vm := range vmsOf(cluster) {
			want = append(want, And(HaveField("Name", vm.Name), HaveField("Status.Phase", "Running"),
				HaveField("Spec.ProviderID", "vsphere://"+vm.BIOSUUID), HaveField("Status.NodeRef.Name", vm.Name)))
		}
		g.Expect(machines.Items).To(And(HaveLen(n), ConsistOf(want)))
	}).Should(Succeed())
	return machines.Items
}

func workloadClient(ctx context.Context, cluster string) client.Client {
	GinkgoHelper()
	kubeconfig, err := box.Run(ctx, "", nil, "clusterctl", "get", "kubeconfig", cluster)
	Expect(err).NotTo(HaveOccurred())
	restConfig, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	Expect(err).NotTo(HaveOccurred())
	api, err := client.New(restConfig, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	return api
}

func members(n int) OmegaMatcher { return HaveField("Members", HaveLen(n)) }

const pool = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereIPPool
metadata: {name: nodes}
spec: {addresses: [192.0.2.10-192.0.2.11], prefix: 24, gateway: 192.0.2.1}
`

const fromPool = "addressesFromPools: [{apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereIPPool, name: nodes}]"

var _ = Describe("Two clusters in one namespace", Label("lifecycle"), Ordered, func() {
	var staticManifest string

	It("come up from the template, one of them on static addresses from a pool", func(ctx context.Context) {
		staticManifest = pool + "---\n" + strings.ReplaceAll(generate(ctx, "static", 1), "dhcp4: true", fromPool)
		apply(ctx, generate(ctx, "dynamic", 1))
		apply(ctx, staticManifest)
		expectRunning(ctx, "dynamic", 2)
		address := func(ip string) OmegaMatcher {
			return HaveField("Status.Addresses", ContainElement(clusterv1.MachineAddress{Type: clusterv1.MachineInternalIP, Address: ip}))
		}
		Expect(expectRunning(ctx, "static", 2)).To(ConsistOf(address("192.0.2.10"), address("192.0.2.11")))
	})

	It("each get the cloud provider and CSI, with the password intact", func(ctx context.Context) {
		for _, cluster := range []string{"dynamic", "static"} {
			api := workloadClient(ctx, cluster)
			Eventually(ctx, func(g Gomega) {
				var secrets corev1.SecretList
				g.Expect(api.List(ctx, &secrets)).To(Succeed())
				for _, home := range []string{"kube-system", "vmware-system-csi"} {
					g.Expect(secrets.Items).To(ContainElement(And(HaveField("Namespace", home), HaveField("Data", ContainElement([]byte(vcenter.Password))))))
				}
				g.Expect(api.Get(ctx, client.ObjectKey{Namespace: "vmware-system-csi", Name: "vsphere-csi-controller"}, &appsv1.Deployment{})).To(Succeed())
			}).Should(Succeed())
		}
	})

	It("have a cluster module for each control plane and MachineDeployment", func() {
		Expect(box.VCenter.Modules()).To(And(HaveLen(4), HaveEach(members(1))))
	})

	It("scale up and down", func(ctx context.Context) {
		kubectl(ctx, "scale", "machinedeployment", "dynamic-md-0", "--replicas", "3")
		expectRunning(ctx, "dynamic", 4)
		Expect(box.VCenter.Modules()).To(ConsistOf(members(1), members(1), members(1), members(3)))

		kubectl(ctx, "scale", "machinedeployment", "dynamic-md-0", "--replicas", "1")
		expectRunning(ctx, "dynamic", 2)
		var nodes corev1.NodeList
		Expect(workloadClient(ctx, "dynamic").List(ctx, &nodes)).To(Succeed())
		Expect(nodes.Items).To(HaveLen(2))
	})

	It("show a full pool in clusterctl describe, and go on when it grows", func(ctx context.Context) {
		kubectl(ctx, "scale", "machinedeployment", "static-md-0", "--replicas", "2")
		Eventually(ctx, func() (string, error) {
			described, err := box.Run(ctx, "", nil, "clusterctl", "describe", "cluster", "static")
			return described, err
		}).Should(ContainSubstring("PoolExhausted"))
		kubectl(ctx, "patch", "vsphereippool", "nodes", "--type", "merge", "--patch", `{"spec":{"addresses":["192.0.2.10-192.0.2.20"]}}`)
		expectRunning(ctx, "static", 3)
	})

	It("are deleted one without the other, and leave nothing behind", func(ctx context.Context) {
		kubectl(ctx, "delete", "cluster", "dynamic", "--timeout", "4m")
		Expect(vmsOf("dynamic")).To(BeEmpty())
		expectRunning(ctx, "static", 3)

		By("deleting the other's whole manifest at once, credentials and pool included")
		_, err := box.Run(ctx, staticManifest, nil, "kubectl", "delete", "-f", "-", "--ignore-not-found", "--timeout", "4m")
		Expect(err).NotTo(HaveOccurred())
		Expect(box.VCenter.VMs()).To(BeEmpty())
		Expect(box.VCenter.Modules()).To(BeEmpty())
		Expect(box.Run(ctx, "", nil, "kubectl", "get", "vspherevms,ipaddressclaims.ipam.cluster.x-k8s.io,ipaddresses.ipam.cluster.x-k8s.io", "-o", "name")).To(BeEmpty())
	})
})
