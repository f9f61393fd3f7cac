package hosted

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var everyServer = []Component{Etcd, APIServer, ControllerManager, Scheduler}

func TestRepositories(t *testing.T) {
	for _, test := range []struct {
		allowed, repository string
		want                bool
	}{
		{"", "", true},
		{"mirror.example", "https://Registry.K8s.io/", true},
		{"", "registry.k8s.io/e2e-test-images", false},
		{"", "registry.k8s.io.example", false},
		{"https://Mirror.example:5000/k8s/", " mirror.example:5000/k8s\n", true},
		{"mirror.example/k8s", "mirror.example/k8s/../tenant", false},
		{"mirror.example", "mirror.example/tenant", false},
		{"mirror.example/*", "mirror.example/k8s", true},
		{"*.example", "evil.test/a.example", false},
		{"*", "other.example/a/b", true},
	} {
		p := newPlane("prod")
		p.Allowed.Repositories, p.Spec.ImageRepository = strings.Fields(test.allowed), test.repository
		for _, c := range everyServer {
			NewWithT(t).Expect(p.CheckAllowed(c) == nil).To(Equal(test.want), "%+v", test)
		}
	}
}

func TestS3Endpoints(t *testing.T) {
	for _, test := range []struct {
		allowed, endpoint string
		want              bool
	}{
		{"", "s3.example", false},
		{"s3.example", " HTTPS://S3.example:443/\n", true},
		{"https://S3.example:9000/", "s3.example:9000", true},
		{"s3.example", "s3.example:9000", false},
		{"s3.example", "http://s3.example", false},
		{"s3.example", "s3.example.test", false},
		{"s3.example", "s3.example@other.example", false},
		{"s3.*.example", "s3.eu-west-1.example", true},
		{"*.example", "other.test#.example", false},
		{"[fd00::1]:9000", "https://[FD00::1]:9000", true},
		{"[fd00::1]:9000", "d:9000", false},
		{"*", "http://other.example:81", true},
	} {
		p := newPlane("prod")
		p.Allowed.S3Endpoints, p.Spec.Etcd.Snapshots.S3 = strings.Fields(test.allowed), &infrav1.SnapshotS3{Endpoint: test.endpoint}
		NewWithT(t).Expect(p.CheckAllowed(Snapshots) == nil).To(Equal(test.want), "%+v", test)
		NewWithT(t).Expect(p.CheckAllowed(APIServer)).To(Succeed())
	}
}

func TestAFlagStopsOnlyItsOwnComponentUntilTheOperatorAllowsIt(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	p.Spec.Scheduler.ExtraArgs = []infrav1.HostedArg{{Name: "v"}, {Name: "--write_config_to"}}
	g.Expect(p.CheckAllowed(APIServer)).To(Succeed())
	g.Expect(p.CheckAllowed(Scheduler)).To(MatchError(ContainSubstring("spec.scheduler.extraArgs[1]: Forbidden: --write-config-to ")))
	for _, typed := range []string{"write-config-to", "--write_config_to", "write-*"} {
		p.Allowed.Flags = []string{"config", typed}
		g.Expect(p.CheckAllowed(Scheduler)).To(Succeed())
	}
}

func TestAnIssuerIsDialledDirectlyOnlyIfTheOperatorAllowsIt(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	args := func() []string { return APIServerDeployment(p).Spec.Template.Spec.Containers[0].Args }
	p.Spec.Version, p.Spec.APIServer.OIDC = "v1.34.0-rc.1", &infrav1.HostedOIDC{IssuerURL: "https://a.example", ClientID: "a"}
	g.Expect(p.CheckAllowed(APIServer)).To(Succeed())
	g.Expect(args()).NotTo(ContainElement(HavePrefix("--oidc-")))

	p.Spec.Version = "v1.33.9"
	g.Expect(p.CheckAllowed(APIServer)).To(MatchError(ContainSubstring("spec.apiServer.oidc: Forbidden: before v1.34")))

	p.Allowed.Flags, p.Spec.APIServer.ExtraArgs = []string{"oidc-issuer-url"}, []infrav1.HostedArg{{Name: "oidc-signing-algs", Value: "ES256"}}
	g.Expect(p.CheckAllowed(APIServer)).To(Succeed())
	g.Expect(args()).To(And(ContainElement("--oidc-issuer-url=https://a.example"), Not(ContainElement(HavePrefix("--authentication-config")))))
}
