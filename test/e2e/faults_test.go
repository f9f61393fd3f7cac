package e2e_test

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// healthCheck has no patience, so a moment of False is enough. It comes after the machines have started, for the same reason.
const healthCheck = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: workers, namespace: faults}
spec:
  clusterName: shaken
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: shaken-md-0}
  checks:
    unhealthyMachineConditions:
    - {type: InfrastructureReady, status: "False", timeoutSeconds: 0}
`

var _ = Describe("A MachineHealthCheck", Label("faults"), Ordered, func() {
	var worker clusterv1.Machine
	current := func(ctx context.Context) (*clusterv1.Machine, error) {
		now := &clusterv1.Machine{}
		return now, box.Client.Get(ctx, client.ObjectKeyFromObject(&worker), now)
	}
	has := func(condition string, status metav1.ConditionStatus) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", condition), HaveField("Status", status))))
	}
	healthy := And(has(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue), HaveField("DeletionTimestamp", BeNil()))

	BeforeAll(func(ctx context.Context) {
		useNamespace(ctx, "faults")
		apply(ctx, generate(ctx, "shaken"))
		Expect(expectRunning(ctx, "shaken", 2)).To(ContainElement(HaveField("Labels", HaveKey(clusterv1.MachineDeploymentNameLabel)), &worker))
		Eventually(ctx, current).Should(has(clusterv1.InfrastructureReadyCondition, metav1.ConditionTrue))
		apply(ctx, healthCheck)
		Eventually(ctx, current).Should(healthy)
	})

	It("remediates nothing while vCenter is down, or after its restart", func(ctx context.Context) {
		repair := box.VCenter.Inject(vcenter.Fault{Status: http.StatusServiceUnavailable})
		DeferCleanup(repair)
		Expect(box.VCenter.EndSessions(ctx)).To(Succeed())
		Eventually(ctx, current).Should(has(clusterv1.InfrastructureReadyCondition, metav1.ConditionUnknown))
		Expect(box.Run(ctx, "", nil, "clusterctl", "describe", "cluster", "shaken", "--namespace", namespace)).To(ContainSubstring("503"))
		Consistently(ctx, current, "3s").Should(healthy)

		repair()
		Eventually(ctx, current).Should(has(clusterv1.InfrastructureReadyCondition, metav1.ConditionTrue))
		Consistently(ctx, current, "3s").Should(healthy)
	})

	It("replaces a Machine whose VM is destroyed by hand", func(ctx context.Context) {
		var found vcenter.VM
		Expect(vmsOf("shaken")).To(ContainElement(HaveField("Name", worker.Name), &found))
		// The VM is not seen powered off first, which would be enough for the health check.
		repair := box.VCenter.Inject(vcenter.Fault{Status: http.StatusServiceUnavailable})
		DeferCleanup(repair)
		box.VCenter.Interrupt()
		vm := object.NewVirtualMachine(box.VCenter.Admin.Client, found.Ref)
		Expect(vcenter.Done(vm.PowerOff(ctx))).To(Succeed())
		Expect(vcenter.Done(vm.Destroy(ctx))).To(Succeed())
		repair()

		Eventually(ctx, func(ctx context.Context) error { _, err := current(ctx); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(expectRunning(ctx, "shaken", 2)).NotTo(ContainElement(HaveField("UID", worker.UID)))
	})
})
