package hosted

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const (
	oidcCAAnnotation         = "vsphere.infrastructure.cluster.x-k8s.io/oidc-ca"
	authenticationAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/authentication"
	oidcDir                  = "/etc/oidc"
	// oidcTunnelMinor is the first Kubernetes that can reach an issuer through the tunnel.
	oidcTunnelMinor = 34
	// directOIDCFlag always dials from the management cluster. If the operator allows it, spec.apiServer.oidc is rendered with it.
	directOIDCFlag = "oidc-issuer-url"
)

func (p Plane) oidcFlags() []flag {
	switch oidc := p.Spec.APIServer.OIDC; {
	case oidc == nil:
		return nil
	case p.Allowed.directOIDC():
		return directOIDCFlags(oidc)
	}
	return []flag{{"authentication-config", oidcDir + "/config.json"}}
}

func (p Plane) mountOIDC(pod *corev1.PodTemplateSpec) {
	switch oidc := p.Spec.APIServer.OIDC; {
	case oidc == nil:
	case !p.Allowed.directOIDC():
		mountText(pod, "oidc", oidcDir, "config.json", authenticationAnnotation, authenticationConfiguration(oidc))
	case oidc.CABundle != "":
		mountText(pod, "oidc", oidcDir, "ca.crt", oidcCAAnnotation, OIDCBundle(oidc))
	}
}

// authenticationConfiguration means what the flags would, but reaches the issuer from the workers.
func authenticationConfiguration(oidc *infrav1.HostedOIDC) string {
	jwt := apiserverv1beta1.JWTAuthenticator{Issuer: apiserverv1beta1.Issuer{
		URL: strings.TrimSpace(oidc.IssuerURL), Audiences: []string{strings.TrimSpace(oidc.ClientID)},
		CertificateAuthority: OIDCBundle(oidc), EgressSelectorType: apiserverv1beta1.EgressSelectorControlPlane,
	}}
	jwt.ClaimMappings.Username = usernameMapping(oidc)
	if claim := strings.TrimSpace(oidc.GroupsClaim); claim != "" {
		jwt.ClaimMappings.Groups = apiserverv1beta1.PrefixedClaimOrExpression{Claim: claim, Prefix: new(strings.TrimSpace(oidc.GroupsPrefix))}
	}
	for _, claim := range slices.Sorted(maps.Keys(oidc.RequiredClaims)) {
		jwt.ClaimValidationRules = append(jwt.ClaimValidationRules,
			apiserverv1beta1.ClaimValidationRule{Claim: strings.TrimSpace(claim), RequiredValue: strings.TrimSpace(oidc.RequiredClaims[claim])})
	}
	return toJSON(apiserverv1beta1.AuthenticationConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1beta1.ConfigSchemeGroupVersion.String(), Kind: "AuthenticationConfiguration"},
		JWT:      []apiserverv1beta1.JWTAuthenticator{jwt},
	})
}

func usernameMapping(oidc *infrav1.HostedOIDC) apiserverv1beta1.PrefixedClaimOrExpression {
	claim, prefix := cmp.Or(strings.TrimSpace(oidc.UsernameClaim), "sub"), strings.TrimSpace(oidc.UsernamePrefix)
	switch {
	case prefix == "-":
		prefix = ""
	case prefix == "" && claim != "email":
		prefix = strings.TrimSpace(oidc.IssuerURL) + "#"
	}
	return apiserverv1beta1.PrefixedClaimOrExpression{Claim: claim, Prefix: &prefix}
}

func directOIDCFlags(oidc *infrav1.HostedOIDC) (flags []flag) {
	for _, f := range []flag{
		{"issuer-url", oidc.IssuerURL}, {"client-id", oidc.ClientID},
		{"username-claim", oidc.UsernameClaim}, {"username-prefix", oidc.UsernamePrefix},
		{"groups-claim", oidc.GroupsClaim}, {"groups-prefix", oidc.GroupsPrefix},
	} {
		if value := strings.TrimSpace(f[1]); value != "" {
			flags = append(flags, flag{"oidc-" + f[0], literal(value)})
		}
	}
	for _, claim := range slices.Sorted(maps.Keys(oidc.RequiredClaims)) {
		flags = append(flags, flag{"oidc-required-claim", literal(claim + "=" + oidc.RequiredClaims[claim])})
	}
	if oidc.CABundle != "" {
		flags = append(flags, flag{"oidc-ca-file", oidcDir + "/ca.crt"})
	}
	return flags
}

// OIDCBundle returns the issuer's CAs without a byte order mark, indentation or carriage returns.
// The text is in the API server's pod template, so a stored bundle must always give the same bytes.
func OIDCBundle(oidc *infrav1.HostedOIDC) string {
	var text strings.Builder
	for line := range strings.Lines(strings.TrimSpace(strings.TrimPrefix(string(oidc.CABundle), "\ufeff"))) {
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	return text.String()
}
