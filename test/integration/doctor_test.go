package integration_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
)

var _ = It("vesper doctor finds nothing wrong with a running Vesper that clusterctl did not install", func() {
	m := newCluster().runningMachine()
	stdout, err := box.Run(ctx, "", nil, "vesper", "doctor", "--namespace", namespace, "-o", "json")
	var report doctor.Report
	Expect(json.Unmarshal([]byte(stdout), &report)).To(Succeed(), "%v", err)
	ofOtherSpecs := HaveField("Subject", MatchRegexp(`^VSphere(ClusterIdentity|DeploymentZone|FailureDomain) `)) // They have no namespace.
	Expect(report.Findings).To(And(
		HaveEach(Or(HaveField("Status", doctor.OK), ofOtherSpecs)),
		ContainElement(And(HaveField("Check", doctor.CheckLogin), HaveField("Subjects", ContainElement("VSphereVM "+namespace+"/"+m.name)))),
	))
})
