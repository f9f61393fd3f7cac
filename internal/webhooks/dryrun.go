package webhooks

import (
	"cmp"
	"context"

	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// dryRunDefaulter keeps a ClusterClass from rolling every machine over the powerOffMode that v1beta1 once filled in.
// The topology controller compares a dry run of a cluster's template with one of what the class now wants.
type dryRunDefaulter struct{}

func (dryRunDefaulter) Default(ctx context.Context, template *infrav1.VSphereMachineTemplate) error {
	request, err := admission.RequestFromContext(ctx)
	if err == nil && topology.IsDryRunRequest(request, template) {
		spec := &template.Spec.Template.Spec
		spec.PowerOffMode = cmp.Or(spec.PowerOffMode, infrav1.VirtualMachinePowerOpModeHard)
	}
	return err
}
