package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var _ = Describe("Other people's VMs and Secrets", func() {
	It("cause no vCenter request, and are not cached", func() {
		p := newPrometheus()
		others, err := vc.AddBystanders(ctx, 50)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { Expect(others.Remove(ctx)).To(Succeed()) })
		newCluster().runningMachine()
		// Every Secret that enters the cache is queued for this controller.
		queued := p.sum("workqueue_adds_total", "name=vspherecredentials")
		var queuedBefore float64
		var callsBefore map[string]int
		Eventually(func(g Gomega) {
			queuedBefore, err = queued()
			g.Expect(err).NotTo(HaveOccurred())
			callsBefore = vc.Calls()
			g.Consistently(vc.Calls, "3500ms").Should(Equal(callsBefore)) // The watcher tidies its views.
		}).Should(Succeed())

		for _, vm := range others.VMs {
			vc.Set(vm, vim.PropertyChange{Name: "runtime.powerState", Val: vim.VirtualMachinePowerStatePoweredOff})
			create(&corev1.Secret{ObjectMeta: named(vm.Value)})
		}
		Consistently(vc.Calls).Should(Equal(callsBefore))
		Expect(queued()).To(Equal(queuedBefore))

		By("showing that a Secret that is cached would have been noticed")
		labelled := &corev1.Secret{ObjectMeta: named("labelled")}
		labelled.Labels[infrav1.CredentialsLabel] = "true"
		create(labelled)
		Eventually(queued).Should(BeNumerically(">", queuedBefore))
	})
})
