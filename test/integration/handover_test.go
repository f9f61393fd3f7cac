package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("A manager that is stopped during a clone releases its Lease, and the standby finishes the machine", func() {
	// Nothing but a release lets a standby have a Lease that lasts an hour.
	Expect(box.Manager.Restart(ctx, "--leader-elect=true", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=1m")).To(Succeed())
	DeferCleanup(func() { Expect(box.Manager.Restart(ctx, "--leader-elect=false")).To(Succeed()) })
	c := newCluster()
	finish := holdTask(clone)
	m := c.draftMachine().submit()
	Eventually(m.history).Should(ContainElement(clone))
	logins := func() int { return vc.Calls()["Login"] }
	before := logins()

	Expect(box.Manager.HandOver(ctx, func() error {
		Eventually(logins).Should(BeNumerically(">", before))
		finish()
		Eventually(m.history).Should(ContainElement(reconfigure))
		return nil
	})).To(Succeed())
	Expect(m.ready().history()).To(Equal(creation))
})
