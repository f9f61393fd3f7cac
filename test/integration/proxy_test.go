package integration_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// proxiedName resolves nowhere. Go never uses a proxy for a loopback address, so the vCenter needs a name.
const proxiedName = "vcenter.test"

// tunnel is a proxy that takes proxiedName to the vCenter, and refuses all else.
func tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.Host != proxiedName+":443" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", vc.Server)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// An error in any of these is one side hanging up, which the other then sees.
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(caller, server)
		_ = caller.Close()
	}()
	_, _ = io.Copy(server, caller)
}

// generatedContainer is the manager's container as clusterctl writes it.
func generatedContainer(variables map[string]string) corev1.Container {
	GinkgoHelper()
	components, err := box.Run(ctx, "", variables, "clusterctl", "generate", "provider", "--infrastructure", "vsphere")
	Expect(err).NotTo(HaveOccurred())
	documents := strings.Split(components, "\n---\n")
	var manager appsv1.Deployment
	Expect(yaml.Unmarshal([]byte(documents[slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "\nkind: Deployment\n") })]), &manager)).To(Succeed())
	return manager.Spec.Template.Spec.Containers[0]
}

var _ = DescribeTable("A proxy carries SOAP, REST and storage-policy calls, with the thumbprint checked", func(start func(http.Handler) *httptest.Server) {
	proxy := start(http.HandlerFunc(tunnel))
	DeferCleanup(proxy.Close)
	env := generatedContainer(map[string]string{"VSPHERE_HTTPS_PROXY": proxy.URL, "VSPHERE_NO_PROXY": ".direct.test"}).Env
	Expect(env).To(ContainElement(corev1.EnvVar{Name: "NO_PROXY", Value: "$(KUBERNETES_SERVICE_HOST),.direct.test"}))
	if proxy.TLS != nil {
		roots := filepath.Join(GinkgoT().TempDir(), "roots.pem")
		Expect(os.WriteFile(roots, certs.EncodeCertPEM(proxy.Certificate()), 0o600)).To(Succeed())
		env = append(env, corev1.EnvVar{Name: "SSL_CERT_FILE", Value: roots})
	}
	redeploy(func(c *corev1.Container) { c.Env = env })

	c := draftCluster()
	c.infra.Spec.Server, c.infra.Spec.Thumbprint = "elsewhere.test", staleThumbprint
	c.submit().isUnreachable("the proxy "+proxy.Listener.Addr().String(), "403")
	edit(c.infra, func() { c.infra.Spec.Server = proxiedName })
	c.isUnreachable("is not trusted")
	edit(c.infra, func() { c.infra.Spec.Thumbprint = infrav1.Thumbprint(vc.Thumbprint()) })

	before := vc.Calls()["PbmQueryProfile"]
	m := c.provision().worker("md", func(s *spec) { s.StoragePolicyName = vcenter.StoragePolicy }).ready()
	Expect(vc.Modules()).To(ConsistOf(moduleOf(m)))
	Expect(vc.Calls()["PbmQueryProfile"]).To(BeNumerically(">", before))
},
	Entry("over http", httptest.NewServer),
	Entry("over https", httptest.NewTLSServer),
)
