// Package e2e_test drives Vesper as a user does, with the real clusterctl, kubectl and Cluster API managers.
package e2e_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

var box *sandbox.Sandbox

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "End to end")
}

var _ = BeforeSuite(func(ctx context.Context) {
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(4 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()

	var err error
	box, err = sandbox.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	Expect(box.Init(ctx)).To(Succeed())
})

var _ = ReportAfterSuite("sandbox", func(report Report) {
	if box != nil {
		Expect(box.Discard(report.SuiteSucceeded)).To(Succeed())
	}
})
