package loop

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// v1beta1Types are the names that conditions have in v1beta1. It has no Paused.
var v1beta1Types = map[string]clusterv1.ConditionType{
	clusterv1.ReadyCondition:                    "Ready",
	infrav1.VCenterAvailableCondition:           "VCenterAvailable",
	infrav1.ClusterModulesReadyCondition:        "ClusterModulesAvailable",
	infrav1.FailureDomainsReadyCondition:        "FailureDomainsAvailable",
	infrav1.VirtualMachineProvisionedCondition:  "VMProvisioned",
	infrav1.IPAddressClaimsFulfilledCondition:   "IPAddressClaimed",
	infrav1.GuestSoftPowerOffSucceededCondition: "GuestSoftPowerOffSucceeded",
	infrav1.PCIDevicesDetachedCondition:         "PCIDevicesDetached",
	infrav1.IdentityAvailableCondition:          "CredentialsAvailable",
	infrav1.PlacementConstraintReadyCondition:   "PlacementConstraintMet",
	infrav1.FailureDomainValidatedCondition:     "VSphereFailureDomainValidated",
}

// routineReasons, like those that start with Waiting, say that nothing is wrong.
var routineReasons = []string{
	clusterv1.DeletingReason, infrav1.ConfiguringReason, infrav1.PoweringOnReason, infrav1.InMaintenanceReason, infrav1.GuestSoftPowerOffInProgressReason,
}

// maxV1Beta1Message is the CRDs' limit, which is lower than that of a current condition.
const maxV1Beta1Message = 10240

// deriveDeprecatedStatus replaces status.deprecated, in the kinds that v1beta1 has, so nothing of CAPV's stays in it.
func deriveDeprecatedStatus(object Object) {
	served, ok := object.(interface{ SetDeprecatedStatus(infrav1.V1Beta1Status) })
	if !ok {
		return
	}
	var status infrav1.V1Beta1Status
	current := object.GetConditions()
	for _, c := range current {
		name, found := v1beta1Types[c.Type]
		if !found {
			continue
		}
		old := clusterv1.Condition{Type: name, Status: corev1.ConditionStatus(c.Status), LastTransitionTime: c.LastTransitionTime}
		if c.Status != metav1.ConditionTrue {
			old.Reason, old.Message = causeOf(c, current), outcome.Shorten(c.Message, maxV1Beta1Message)
		}
		if c.Status == metav1.ConditionFalse {
			old.Severity = severityOf(old.Reason)
		}
		status.Conditions = append(status.Conditions, old)
	}
	served.SetDeprecatedStatus(status)
}

// causeOf gives Ready the reason of the condition that it repeats, as a summary has in v1beta1.
func causeOf(c metav1.Condition, all []metav1.Condition) string {
	for _, other := range all {
		if c.Type == clusterv1.ReadyCondition && other.Type != c.Type && other.Status == c.Status && other.Message == c.Message {
			return other.Reason
		}
	}
	return c.Reason
}

func severityOf(reason string) clusterv1.ConditionSeverity {
	if strings.HasPrefix(reason, "Waiting") || slices.Contains(routineReasons, reason) {
		return clusterv1.ConditionSeverityInfo
	}
	return clusterv1.ConditionSeverityWarning
}
