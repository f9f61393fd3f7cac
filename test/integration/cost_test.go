package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

// Progress that lasts five seconds is reported, so a busy host may add writes to a status. The spec then tries another machine.
var _ = It("A machine takes 9 API writes and 3 calls to vCenter to create, and 4 and 4 to delete", func() {
	p, c := newPrometheus(), newCluster()
	c.runningMachine() // It fills the session's caches.
	type cost struct{ writes, calls int }
	total := func() (sum cost) {
		metrics, err := sandbox.Scrape(ctx, p.url, p.token)
		Expect(err).NotTo(HaveOccurred())
		for _, method := range []string{"PATCH", "DELETE", "POST"} {
			sum.writes += int(metrics.Sum("rest_client_requests_total", "method="+method))
		}
		for method, count := range vc.Calls() {
			if method != "WaitForUpdatesEx" && method != "ModifyListView" { // A fleet shares these.
				sum.calls += count
			}
		}
		return sum
	}
	costOf := func(work func()) cost {
		before, after := total(), cost{}
		work()
		Eventually(func(g Gomega) {
			after = total()
			g.Consistently(total, "500ms").Should(Equal(after))
		}).Should(Succeed())
		return cost{after.writes - before.writes, after.calls - before.calls}
	}
	costOf(func() {})
	Eventually(func() [2]cost {
		var m *testMachine
		created := costOf(func() { m = c.runningMachine() })
		return [2]cost{created, costOf(func() {
			remove(m.infra)
			expectGone(m.infra)
		})}
	}).Should(Equal([2]cost{{writes: 9, calls: 3}, {writes: 4, calls: 4}}))
})
