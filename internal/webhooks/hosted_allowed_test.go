package webhooks

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func TestAStoredControlPlaneCanBeEditedButGetNoFurtherFault(t *testing.T) {
	g, validate := NewWithT(t), allowedPlanes(hosted.Allowed{}, checked)
	stored := &infrav1.VSphereHostedControlPlane{}
	stored.Spec.ImageRepository, stored.Spec.Scheduler.ExtraArgs = "mirror.example", []infrav1.HostedArg{{Name: "master"}, {Name: "config"}}
	g.Expect(validate(t.Context(), nil, stored)).Error().To(MatchError(ContainSubstring("spec.imageRepository")))

	edited := stored.DeepCopy()
	edited.Spec.Scheduler.ExtraArgs = edited.Spec.Scheduler.ExtraArgs[1:]
	g.Expect(validate(t.Context(), stored, edited)).To(ConsistOf(ContainSubstring("mirror.example"), ContainSubstring("--config")))

	edited.Spec.ControllerManager.ExtraArgs = []infrav1.HostedArg{{Name: "master"}}
	_, err := validate(t.Context(), stored, edited)
	g.Expect(err).To(MatchError(ContainSubstring("spec.controllerManager.extraArgs[0]")))
}
