package hosted

import (
	"crypto/x509"
	"encoding/json"
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"sigs.k8s.io/cluster-api/util/certs"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestClustersOnOneAddressGetDifferentTunnelPorts(t *testing.T) {
	p, taken := newPlane("prod"), map[int32]bool{}
	for endpoint := int32(1); endpoint <= math.MaxUint16; endpoint++ {
		p.Spec.ControlPlaneEndpoint.Port = endpoint
		port := p.tunnelServicePort().Port
		if port < 1 || port > math.MaxUint16 || port == endpoint || taken[port] {
			t.Fatalf("the endpoint's port %d gives %d", endpoint, port)
		}
		taken[port] = true
	}
}

func TestTheTunnelsPort(t *testing.T) {
	for want, service := range map[int32]infrav1.HostedService{
		8132:  {Type: corev1.ServiceTypeLoadBalancer},
		9000:  {Type: corev1.ServiceTypeLoadBalancer, TunnelPort: 9000},
		30132: {Type: corev1.ServiceTypeNodePort, TunnelPort: 30132},
		0:     {Type: corev1.ServiceTypeNodePort}, // Kubernetes chooses.
	} {
		p := newPlane("prod")
		p.Spec.ControlPlaneEndpoint.Port, p.Spec.Service = 0, service
		NewWithT(t).Expect(TunnelPort(APIServerService(p))).To(Equal(want))
	}
}

func TestScalingReplacesNoAPIServer(t *testing.T) {
	one, three := newPlane("prod"), newPlane("prod")
	one.Spec.Replicas, three.Spec.Replicas = new(int32(1)), new(int32(3))
	NewWithT(t).Expect(APIServerDeployment(three).Spec.Template).To(Equal(APIServerDeployment(one).Spec.Template))
}

func TestAnAgentCannotPassForTheServer(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	ca, bundles := newCAs(g).Cluster, secretFiles{}
	for _, bundle := range TunnelBundles(p, ca) {
		s, err := bundle.Issue(nil, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.Data).NotTo(ContainElement(ca.PEM.Key))
		bundles[s.Name] = s.Data
	}
	g.Expect(verify(bundles[p.secretName(KonnectivityServer)]["server.crt"], ca, "192.0.2.10")).To(Succeed())
	g.Expect(certs.DecodeCertPEM(bundles[p.AgentSecretName()]["client.crt"])).To(HaveField("ExtKeyUsage", ConsistOf(x509.ExtKeyUsageClientAuth)))
}

// Roles are bound to these names, so they must be what kube-apiserver makes of its --oidc flags.
func TestOIDCUsersAreNamedAsByTheFlags(t *testing.T) {
	for _, test := range []struct{ claim, prefix, wantClaim, wantPrefix string }{
		{"", "", "sub", "https://a.example#"}, {"email ", "", "email", ""}, {"login", " -", "login", ""}, {"email", `"$(a)":`, "email", `"$(a)":`},
	} {
		g, p := NewWithT(t), newPlane("prod")
		p.Spec.APIServer.OIDC = &infrav1.HostedOIDC{IssuerURL: "https://a.example\n", ClientID: "a", UsernameClaim: test.claim, UsernamePrefix: test.prefix}
		var config apiserverv1beta1.AuthenticationConfiguration
		g.Expect(json.Unmarshal([]byte(APIServerDeployment(p).Spec.Template.Annotations[authenticationAnnotation]), &config)).To(Succeed())
		g.Expect(config.JWT[0].ClaimMappings.Username).To(Equal(apiserverv1beta1.PrefixedClaimOrExpression{Claim: test.wantClaim, Prefix: &test.wantPrefix}))
	}
}
