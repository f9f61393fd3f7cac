package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

var _ = Describe("The first day", Label("first-day"), Ordered, SpecPriority(90), func() {
	var user *sandbox.NewUser
	get := func(ctx context.Context, kinds string) (string, error) {
		return user.Paste(ctx, "kubectl get --ignore-not-found --output name "+kinds)
	}

	BeforeAll(func(ctx context.Context) {
		box = untilContainerEnds(sandbox.Start(ctx, "--replica-grace-period=2s"))
		var err error
		user, err = box.NewUser(ctx, "first")
		Expect(err).NotTo(HaveOccurred())
	})

	It("takes three commands from a login and an OVA to Running Machines", func(ctx context.Context) {
		Expect(box.VCenter.Templates()).To(BeEmpty())
		_, commands, err := user.Init(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(commands).To(HaveExactElements(ContainSubstring("clusterctl init"), MatchRegexp(`clusterctl generate cluster .* \| kubectl apply`)))
		for _, command := range commands {
			Expect(user.Paste(ctx, command)).Error().NotTo(HaveOccurred())
		}
		expectRunning(ctx, "first", 2)
		Expect(box.VCenter.Templates()).To(HaveLen(2), "the image's, and the worker's replica of it")
	})

	It("gives the cluster a CNI, CSI and a default StorageClass", func(ctx context.Context) {
		expectAddons(ctx, "first")
		api := workloadClient(ctx, "first")
		Eventually(ctx, func(g Gomega) {
			var nodes corev1.NodeList
			var daemons appsv1.DaemonSetList
			var classes storagev1.StorageClassList
			g.Expect(api.List(ctx, &nodes)).To(Succeed())
			g.Expect(api.List(ctx, &daemons)).To(Succeed())
			g.Expect(api.List(ctx, &classes)).To(Succeed())
			g.Expect(nodes.Items).To(HaveEach(HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue))))))
			g.Expect(daemons.Items).To(ContainElement(HaveField("Name", ContainSubstring("flannel"))))
			g.Expect(classes.Items).To(ContainElement(And(HaveField("Provisioner", "csi.vsphere.vmware.com"),
				HaveField("Annotations", HaveKeyWithValue("storageclass.kubernetes.io/is-default-class", "true")))))
		}).Should(Succeed())
	})

	It("leaves no VM, template, image or password when the cluster is deleted", func(ctx context.Context) {
		Expect(get(ctx, "vsphereimages")).NotTo(BeEmpty())
		kubectl(ctx, "delete", "cluster", "first", "--timeout", "4m")
		Eventually(ctx, get).WithArguments("vsphereimages,secrets,clusterresourcesets").Should(BeEmpty())
		Expect(box.VCenter.VMs()).To(BeEmpty())
		Eventually(ctx, box.VCenter.Templates).Should(BeEmpty())
	})
})
