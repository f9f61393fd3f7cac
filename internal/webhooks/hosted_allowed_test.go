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

func TestAServiceKeepsItsStoredAddressButTakesNoOtherUnlessThatIsFromAPool(t *testing.T) {
	g, validate := NewWithT(t), allowedPlanes(hosted.Allowed{}, checked)
	asking := func(key, address string) *infrav1.VSphereHostedControlPlane {
		plane := &infrav1.VSphereHostedControlPlane{}
		plane.Spec.Service.Annotations = map[string]string{key: address}
		return plane
	}
	const kubeVIP = "kube-vip.io/loadbalancerIPs"
	stored, other := asking(kubeVIP, "192.0.2.1"), asking(kubeVIP, "192.0.2.2")
	g.Expect(validate(t.Context(), nil, asking("metallb.io/loadBalancerIPs", "192.0.2.1"))).To(BeEmpty())
	g.Expect(validate(t.Context(), nil, stored)).Error().To(MatchError(ContainSubstring("--allowed-service-annotations")))
	g.Expect(validate(t.Context(), stored, stored)).To(HaveLen(1))
	_, err := validate(t.Context(), stored, other)
	g.Expect(err).To(MatchError(ContainSubstring("192.0.2.2")))
	g.Expect(allowedPlanes(hosted.Allowed{ServiceAnnotations: []string{"kube-vip.io/*"}}, checked)(t.Context(), stored, other)).To(BeEmpty())
}
