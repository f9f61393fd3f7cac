package integration_test

import (
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
)

var copyCommand = regexp.MustCompile(`(?s)kubectl (patch deployment [^']*)'(.*?)' \| kubectl apply -f -`)

var _ = It("A second manager, started as the manual says, serves the clusters with its label and no others", func() {
	page, err := os.ReadFile("../../docs/tasks/several-managers.md")
	Expect(err).NotTo(HaveOccurred())
	command := copyCommand.FindStringSubmatch(strings.ReplaceAll(string(page), "--namespace=east", "--namespace="+namespace))
	copied, err := box.Run(ctx, "", nil, "kubectl", append(strings.Fields(command[1]), command[2])...)
	Expect(err).NotTo(HaveOccurred())
	Expect(box.Run(ctx, copied, nil, "kubectl", "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	second := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: "vesper-east"}}
	Expect(komega.Get(second)()).To(Succeed())
	DeferCleanup(remove, second)

	east := draftCluster()
	theirs := east.draftMachine()
	for _, labels := range []map[string]string{east.core.Labels, east.infra.Labels, theirs.infra.Labels} {
		labels[clusterv1.WatchLabel] = "east"
	}
	east.submit()
	ours := newCluster().runningMachine()
	Expect(komega.Object(east.infra)()).To(HaveField("Finalizers", BeEmpty()))

	stop, err := box.Manager.StartBeside(ctx, second)
	DeferCleanup(stop)
	Expect(err).NotTo(HaveOccurred())
	east.provision()
	Expect(theirs.submit().ready().history()).To(Equal(creation))
	remove(theirs.infra, ours.infra)
	expectGone(theirs.infra, ours.infra)
	remove(east.infra)
	expectGone(east.infra)
	Expect([][]string{theirs.history(), ours.history()}).To(HaveEach([]string{clone, reconfigure, powerOn, powerOff, destroy}))
})
