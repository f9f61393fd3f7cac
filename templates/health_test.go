package templates_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestHealthChecks(t *testing.T) {
	for name, tc := range map[string]struct {
		changes variables
		timeout int32
		workers intstr.IntOrString
	}{
		"defaults":   {nil, 3600, intstr.FromInt32(2)},
		"numbers":    {variables{"UNHEALTHY_VM_TIMEOUT_SECONDS": "900", "UNHEALTHY_WORKER_MAX_COUNT": "5"}, 900, intstr.FromInt32(5)},
		"percentage": {variables{"UNHEALTHY_WORKER_MAX_COUNT": "40%"}, 3600, intstr.FromString("40%")},
	} {
		t.Run(name, func(t *testing.T) {
			forEachFlavour(t, func(g *WithT, f flavour) {
				// Any other check would act on an outage of vCenter, or on a cluster with no CNI.
				checks := HaveField("Checks", And(
					HaveField("NodeStartupTimeoutSeconds", HaveValue(BeZero())), HaveField("UnhealthyNodeConditions", BeEmpty()),
					HaveField("UnhealthyMachineConditions", ConsistOf(clusterv1.UnhealthyMachineCondition{
						Type: clusterv1.MachineInfrastructureReadyCondition, Status: metav1.ConditionFalse, TimeoutSeconds: &tc.timeout,
					})),
				))
				upTo := func(limit intstr.IntOrString) OmegaMatcher {
					return And(checks, HaveField("Remediation.TriggerIf.UnhealthyLessThanOrEqualTo", &limit))
				}
				if f == topology {
					class := find[*clusterv1.ClusterClass](g, render(g, "clusterclass-template.yaml", f.with(tc.changes)), "template").Spec
					g.Expect(class.ControlPlane.HealthCheck).To(upTo(intstr.FromInt32(2)))
					g.Expect(class.Workers.MachineDeployments).To(HaveEach(HaveField("HealthCheck", upTo(tc.workers))))
					return
				}
				objects := f.generate(g, tc.changes).objects
				if f != hosted {
					g.Expect(find[*clusterv1.MachineHealthCheck](g, objects, "prod-control-plane").Spec).To(upTo(intstr.FromInt32(2)))
				}
				g.Expect(find[*clusterv1.MachineHealthCheck](g, objects, "prod-md-0").Spec).To(upTo(tc.workers))
			})
		})
	}
}
