package kubeconfigs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"
)

func TestAnAnswerPastTheLimitIsNotRead(t *testing.T) {
	g := NewWithT(t)
	workload := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, maxAnswer+1)) // The client hangs up.
	}))
	defer workload.Close()
	ca := base64.StdEncoding.EncodeToString(certs.EncodeCertPEM(workload.Certificate()))
	text := kubeconfig(fmt.Sprintf("server: %q, certificate-authority-data: %q", workload.URL, ca), "token: t")
	config, err := RESTConfig(&corev1.Secret{Data: map[string][]byte{secret.KubeconfigDataName: text}})
	g.Expect(err).NotTo(HaveOccurred())

	_, err = coreclient.NewForConfigOrDie(config).Nodes().List(t.Context(), metav1.ListOptions{})
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	g.Expect(tooLarge).To(BeTrue(), "%v", err)
}
