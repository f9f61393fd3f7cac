package e2e_test

import (
	"context"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// expectCSIBeside checks all but the controller's programs, which the sandbox lacks.
func (h hostedCluster) expectCSIBeside(ctx context.Context, api client.Client) {
	GinkgoHelper()
	inCSIFormat := ContainSubstring("password = %q", vcenter.AddonsPassword)
	Eventually(ctx, h.secret(string(hosted.CSISettings))).Should(HaveField("Data", HaveKeyWithValue(cloudconfig.CSIFile, inCSIFormat)))
	Eventually(ctx, h.plane).Should(reports(infrav1.CSIControllerReadyCondition, metav1.ConditionFalse, infrav1.WaitingForPodsReason, "cannot run"),
		"the namespace's Pod Security level admits its pod")
	port, err := strconv.Atoi(box.VCenter.Server[strings.LastIndex(box.VCenter.Server, ":")+1:])
	Expect(err).NotTo(HaveOccurred())
	Expect(fetch[networkingv1.NetworkPolicy](box.Client, namespace, h.name(hosted.CSIController))(ctx)).
		To(HaveField("Spec.Egress", ConsistOf(HaveField("Ports", ConsistOf(HaveField("Port.IntValue()", port))))))

	own, err := h.secret("csi-controller-certs")(ctx)
	Expect(err).NotTo(HaveOccurred())
	config := rest.AnonymousClientConfig(workloadConfig(ctx, string(h)))
	config.CertData, config.KeyData = own.Data["client.crt"], own.Data["client.key"]
	asCSI, err := client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	Eventually(ctx, func() error { return asCSI.List(ctx, &corev1.PersistentVolumeList{}) }).Should(Succeed())

	var secrets corev1.SecretList
	Expect(asCSI.List(ctx, &secrets)).To(MatchError(ContainSubstring("forbidden")))
	Expect(api.List(ctx, &secrets)).To(Succeed())
	Expect(secrets.Items).NotTo(ContainElement(HaveField("Data", ContainElement(Or(inCSIFormat, BeEquivalentTo(vcenter.AddonsPassword), ContainSubstring(vcenter.Username))))))
}
