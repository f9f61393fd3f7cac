package hosted

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

const (
	servingFlags = " bind-address secure-port cert-dir permit-address-sharing permit-port-sharing help version "
	clientFlags  = " kubeconfig master authentication-kubeconfig authorization-kubeconfig "
)

// Every flag of the real programs is either allowed or listed here, so a pattern that is too wide shows.
func TestWhichFlagsOfTheRealProgramsAreRefused(t *testing.T) {
	for program, test := range map[string]struct {
		component hosted.Component
		refused   string
	}{
		"kube-apiserver": {hosted.APIServer, servingFlags + `egress-selector-config-file admission-control admission-control-config-file audit-webhook-config-file
			authentication-config authentication-token-webhook-config-file authorization-config authorization-webhook-config-file tracing-config-file
			oidc-ca-file oidc-client-id oidc-groups-claim oidc-groups-prefix oidc-issuer-url oidc-required-claim oidc-signing-algs oidc-username-claim oidc-username-prefix
			etcd-cafile etcd-certfile etcd-keyfile etcd-servers etcd-servers-overrides storage-backend service-account-signing-endpoint
			peer-advertise-ip peer-advertise-port peer-ca-file debug-socket-path enable-logs-handler`},
		"kube-controller-manager": {hosted.ControllerManager, servingFlags + clientFlags + `cloud-config external-cloud-volume-plugin flex-volume-plugin-dir
			enable-hostpath-provisioner enable-leader-migration leader-migration-config`},
		"kube-scheduler": {hosted.Scheduler, servingFlags + clientFlags + "config write-config-to"},
	} {
		g := NewWithT(t)
		g.Expect(refusedFlags(t, program, test.component)).To(ConsistOf(strings.Fields(test.refused)), program)
	}
}

func TestNoFlagOfEtcdThatDialsListensOrAuthenticatesIsAllowed(t *testing.T) {
	dangerous := regexp.MustCompile(`url|discovery|tracing|cert|key-file|ca-file|crl|auth|auto-tls|peer-|cluster|-dir$|log-outputs|^name$|cors|whitelist`)
	all := slices.DeleteFunc(flagsOf(t, "etcd"), func(name string) bool { return !dangerous.MatchString(name) })
	g := NewWithT(t)
	g.Expect(all).To(ContainElement("listen-client-http-urls"))
	g.Expect(refusedFlags(t, "etcd", hosted.Etcd)).To(And(ContainElements(all), Not(ContainElement("quota-backend-bytes"))))
}

func flagsOf(t *testing.T, program string) (names []string) {
	help, err := exec.CommandContext(t.Context(), "../../bin/"+program, "--help").CombinedOutput() //nolint:gosec // One of the tools.
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, match := range regexp.MustCompile(`(?m)^ {2,6}(?:-[a-z], )?--([a-z0-9-]+)`).FindAllStringSubmatch(string(help), -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func refusedFlags(t *testing.T, program string, c hosted.Component) []string {
	return slices.DeleteFunc(flagsOf(t, program), func(name string) bool {
		var p hosted.Plane
		args := []infrav1.HostedArg{{Name: name}}
		p.Spec.Etcd.ExtraArgs, p.Spec.APIServer.ExtraArgs, p.Spec.ControllerManager.ExtraArgs, p.Spec.Scheduler.ExtraArgs = args, args, args, args
		return p.CheckAllowed(c) == nil
	})
}
