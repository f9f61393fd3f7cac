package e2e_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

var tunnelWorks = reports(infrav1.TunnelReadyCondition, metav1.ConditionTrue, clusterv1.ReadyReason)

func everyPod(*corev1.Pod) bool { return true }

// workerServer is on loopback, where an API server would reach it if it dialled directly.
type workerServer struct {
	*httptest.Server

	requests atomic.Int32
}

// startWorkerServer plays a kubelet, and a webhook that refuses everything, until the spec ends.
func startWorkerServer() *workerServer {
	s, mux := &workerServer{}, http.NewServeMux()
	// A failed read or write shows as a failed request.
	mux.HandleFunc("/containerLogs/", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "a line of the log") })
	mux.HandleFunc("/admit", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "the webhook has answered"}}
			_ = json.NewEncoder(w).Encode(review)
		}
	})
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	DeferCleanup(s.Close)
	return s
}

// asWebhook returns a request that the API server sends by controlplane egress. The webhook refuses it.
func (s *workerServer) asWebhook(ctx context.Context, api client.Client) func(context.Context) error {
	GinkgoHelper()
	hook := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "quotas"}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "quotas.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
		ClientConfig: registrationv1.WebhookClientConfig{URL: new(s.URL + "/admit"), CABundle: certs.EncodeCertPEM(s.Certificate())},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"resourcequotas"}},
		}},
	}}}
	Expect(api.Create(ctx, hook)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, hook) })
	return func(ctx context.Context) error {
		return api.Create(ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "quota"}}, client.DryRunAll)
	}
}

// asKubelet returns a request that the API server sends by cluster egress.
func (s *workerServer) asKubelet(ctx context.Context, h hostedCluster, api client.Client) func(context.Context) ([]byte, error) {
	GinkgoHelper()
	address := netip.MustParseAddrPort(s.Listener.Addr().String())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "logs"}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port())}},
	}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "logs"},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	for _, object := range []client.Object{node, pod} {
		Expect(api.Create(ctx, object)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, object, client.GracePeriodSeconds(0)) })
	}
	pods := kubernetes.NewForConfigOrDie(workloadConfig(ctx, string(h))).CoreV1().Pods(pod.Namespace)
	return func(ctx context.Context) ([]byte, error) {
		return pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).Do(ctx).Raw()
	}
}

func (h hostedCluster) service(ctx context.Context) (*corev1.Service, error) {
	return fetch[corev1.Service](box.Client, namespace, h.name(hosted.APIServer))(ctx)
}

// connectAsAgent returns what the Konnectivity server makes of a certificate. It greets a client that it takes.
func (h hostedCluster) connectAsAgent(ctx context.Context, certificate, key []byte) error {
	GinkgoHelper()
	service, err := h.service(ctx)
	Expect(err).NotTo(HaveOccurred())
	var pair tls.Certificate
	if certificate != nil {
		pair, err = tls.X509KeyPair(certificate, key)
		Expect(err).NotTo(HaveOccurred())
	}
	dialer := tls.Dialer{Config: &tls.Config{
		InsecureSkipVerify:   true, //nolint:gosec // It is the server's check that is tested.
		NextProtos:           []string{"h2"},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}}
	conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", hosted.TunnelPort(service)))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	_, err = conn.Read(make([]byte, 1))
	return err
}
