package addons

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// hostCSI returns the Secret that the settings are to go into.
func (f *fixture) hostCSI() *corev1.Secret {
	f.Edit(f.infra, func() { f.infra.Spec.Addons.HostedCSI, f.infra.Spec.Nodes.NoCloudProvider = new(true), new(true) })
	f.reconcilesTo(metav1.ConditionFalse, infrav1.InvalidAddonSettingsReason, "needs a Cluster whose control plane is a VSphereHostedControlPlane")
	f.Edit(f.owner, func() {
		f.owner.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "VSphereHostedControlPlane", Name: "prod"}
	})
	return &corev1.Secret{ObjectMeta: f.inCluster("prod-csi-settings")}
}

func TestHostedCSIGivesTheWorkloadClusterNoAccountWhateverItInstalls(t *testing.T) {
	f := newFixture(t)
	f.remove(f.csi)
	settings := f.hostCSI()
	f.reconcilesTo(metav1.ConditionFalse, infrav1.AddonsRestartingReason, "prod-csi-controller")
	system := &corev1.Namespace{ObjectMeta: named("", metav1.NamespaceSystem)}
	f.Expect(f.Get(system)).To(Succeed())
	f.Expect(f.Get(settings)).To(Succeed())
	f.Expect(string(settings.Data[cloudconfig.CSIFile])).To(And(
		ContainSubstring(`cluster-id = "%s"`, system.UID), ContainSubstring("cluster-distribution"), ContainSubstring("password = ")))

	controller := hosted.CSIDeployment(hosted.Plane{Cluster: f.owner})
	controller.Spec.Template.Annotations[infrav1.SettingsVersionAnnotation] = settings.ResourceVersion
	f.Create(controller)
	f.isConfigured()

	f.csi.ResourceVersion = ""
	f.Create(f.csi)
	f.reconcilesTo(metav1.ConditionFalse, infrav1.InvalidAddonSettingsReason, "delete Deployment vmware-system-csi/vsphere-csi-controller")
	f.Expect([]error{f.Get(f.csiSecret), f.Get(f.cloudSecret)}).To(HaveEach(MatchError(apierrors.IsNotFound, "IsNotFound")))

	f.Edit(f.infra, func() { f.infra.Spec.Addons.HostedCSI = nil })
	f.isConfigured()
	settings = &corev1.Secret{ObjectMeta: f.Meta(settings.Name)}
	f.Expect(f.Get(settings)).To(Succeed())
	f.Expect(settings.Labels).NotTo(HaveKey(infrav1.HostedLabel))
}

func TestHostedCSIWaitsToBeGivenTheIDOfAnEarlierController(t *testing.T) {
	f := newFixture(t)
	f.isConfigured()
	settings := f.hostCSI()
	f.reconcilesTo(metav1.ConditionFalse, infrav1.InvalidAddonSettingsReason, "put its cluster-id", settings.Name)

	settings.StringData = map[string]string{cloudconfig.CSIFile: "[global]\r\nCluster-ID = earlier\r\n"}
	f.Create(settings)
	f.remove(f.csi, f.csiSecret)
	f.reconcilesTo(metav1.ConditionFalse, infrav1.AddonsRestartingReason)
	f.Expect(f.Get(settings)).To(Succeed())
	f.Expect(string(settings.Data[cloudconfig.CSIFile])).To(And(ContainSubstring("Cluster-ID = earlier"), Not(ContainSubstring("cluster-id"))))
}
