package doctor_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
)

var _ = Describe("A v1beta1 manifest", func() {
	fill := func(file string) string {
		return generate("../test/testdata/v1beta1/"+file, "CONTROL_PLANE_ENDPOINT_PORT=6443")
	}

	DescribeTable("is read whole, and its machines are counted", func(file string) {
		report := examine(fill(file))
		Expect(flaws(report)).NotTo(ContainElement(Or(HaveField("Status", doctor.Problem), finding(doctor.Unchecked, doctor.CheckManifest))))
		Expect(report.Findings).To(ContainElements(finding(doctor.OK, doctor.CheckLogin, "from Secret demo"), finding(doctor.OK, doctor.CheckSpace, "2 machines")))
	}, Entry(nil, "cluster"), Entry(nil, "class"))

	It("gets the webhooks' warnings", func() {
		Expect(examine(fill("class")).Findings).To(ContainElement(finding(doctor.Warning, doctor.CheckManifest, "demo-md-0", "numCPUs is 1")))
	})

	It("is held to its own version's rules once it is patched", func() {
		Expect(examine(strings.Replace(fill("class"), "value: 2m", "value: soon", 1)).Findings).To(ContainElement(
			finding(doctor.Problem, doctor.CheckManifest, "once patched", "spec.template.spec.guestSoftPowerOffTimeout", "such as 90s")))
	})

	It("has its templates converted for a class that refers to them as v1beta2", func() {
		templates, class, found := strings.Cut(fill("class"), "kind: ClusterClass")
		Expect(found).To(BeTrue())
		report := examine(templates + "kind: ClusterClass" + strings.NewReplacer(
			"infrastructure.cluster.x-k8s.io/v1beta1", "infrastructure.cluster.x-k8s.io/v1beta2",
			"guestSoftPowerOffTimeout", "guestSoftPowerOffTimeoutSeconds", "value: 2m", "value: 120",
		).Replace(class))
		Expect(report.Problems).To(BeZero(), "%v", flaws(report))
		Expect(report.Findings).To(ContainElement(finding(doctor.OK, doctor.CheckSpace, "2 machines")))
	})
})
