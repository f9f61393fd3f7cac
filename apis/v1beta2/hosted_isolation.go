package v1beta2

// The conditions and reasons of what keeps a VSphereHostedControlPlane apart from its management cluster.
const (
	TunnelReadyCondition          = "TunnelReady"
	NetworkPoliciesReadyCondition = "NetworkPoliciesReady"
	// CSIControllerReadyCondition is present while CSI's controller runs beside the control plane.
	CSIControllerReadyCondition = "CSIControllerReady"

	// StartingAgentsReason means that running API servers get the tunnel only once it has an agent.
	StartingAgentsReason = "StartingAgents"
	NoAgentReason        = "NoAgent"
	// NotAllowedReason means that the spec asks for an image, a flag, a Secret or a claim that it may not have.
	NotAllowedReason   = "NotAllowed"
	RoleOutdatedReason = "RoleOutdated"
)
