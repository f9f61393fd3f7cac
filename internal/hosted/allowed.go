package hosted

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

const defaultRepository = "registry.k8s.io"

// poolAnnotations are MetalLB's and Cilium's, which give only a free address of the operator's pools.
// Others, such as kube-vip's and ExternalDNS's, take any address or name that they are given.
var poolAnnotations = []string{"metallb.io/*", "metallb.universe.tf/*", "lbipam.cilium.io/*", "io.cilium/lb-ipam-*"}

// Allowed is what the management cluster's operator lets every control plane have, beyond the defaults. In each list, * is a wildcard.
type Allowed struct {
	Repositories []string
	Flags        []string
	S3Endpoints  []string
	// ServiceAnnotations are keys.
	ServiceAnnotations []string
}

// Refusal is a part of a spec that is not allowed.
type Refusal struct {
	// Component cannot run with it. If it is "", none can.
	Component Component
	Field     *field.Error
}

// Refusals checks a control plane's settings, or a template's, which has no version.
// A detail names what is refused but not where, so that equal ones are the same fault.
func (a Allowed) Refusals(path *field.Path, s infrav1.HostedSettings, version string) (all []Refusal) {
	if err := a.CheckRepository(path, s); err != nil {
		all = append(all, Refusal{"", err})
	}
	if err := a.CheckS3(path, s); err != nil {
		all = append(all, Refusal{Snapshots, err})
	}
	if s.APIServer.OIDC != nil && version != "" && parseVersion(version).Minor < oidcTunnelMinor && !a.directOIDC() {
		all = append(all, Refusal{APIServer, field.Forbidden(path.Child("apiServer", "oidc"), fmt.Sprintf(
			"before v1.%d, the API server would dial the issuer from the management cluster: upgrade, or have the operator add %s to the manager's --allowed-hosted-args",
			oidcTunnelMinor, directOIDCFlag))})
	}
	return slices.Concat(all,
		a.refusedArgs(path.Child("etcd"), Etcd, s.Etcd.ExtraArgs),
		a.refusedArgs(path.Child("apiServer"), APIServer, s.APIServer.ExtraArgs),
		a.refusedArgs(path.Child("controllerManager"), ControllerManager, s.ControllerManager.ExtraArgs),
		a.refusedArgs(path.Child("scheduler"), Scheduler, s.Scheduler.ExtraArgs))
}

// CheckRepository returns nil if images may come from the settings' repository.
func (a Allowed) CheckRepository(path *field.Path, s infrav1.HostedSettings) *field.Error {
	repository := cleanRepository(s.ImageRepository)
	allows := func(pattern string) bool { return pattern == "*" || matches(pattern, repository) }
	for _, pattern := range append([]string{defaultRepository}, a.Repositories...) {
		if allows(cleanRepository(pattern)) {
			return nil
		}
	}
	return field.Forbidden(path.Child("imageRepository"),
		repository+" is not allowed: the management cluster's operator can add it to the manager's --allowed-image-repositories")
}

// CheckS3 returns nil if Jobs may dial the settings' S3 server, or there is none.
func (a Allowed) CheckS3(path *field.Path, s infrav1.HostedSettings) *field.Error {
	if s.Etcd.Snapshots == nil || s.Etcd.Snapshots.S3 == nil {
		return nil
	}
	server := s3Server(s.Etcd.Snapshots.S3.Endpoint)
	if slices.ContainsFunc(a.S3Endpoints, func(typed string) bool { return typed == "*" || isS3Server(s3Server(typed), server) }) {
		return nil
	}
	return field.Forbidden(path.Child("etcd", "snapshots", "s3", "endpoint"),
		server+" is not allowed: the management cluster's operator can add it to the manager's --allowed-s3-endpoints")
}

// s3Server is the host and port that an endpoint dials, or "".
func s3Server(endpoint string) string {
	parsed, err := backup.ParseS3Endpoint(strings.ToLower(endpoint))
	if err != nil {
		return ""
	}
	return backup.S3Address(parsed)
}

// isS3Server tries equality first, since an IPv6 address has a pattern's brackets.
func isS3Server(pattern, server string) bool {
	return server != "" && (pattern == server || !strings.Contains(pattern, "[") && matches(pattern, server))
}

// RefusedAnnotations is for admission alone, since a Service that lost a stored annotation might lose its address.
func (a Allowed) RefusedAnnotations(path *field.Path, s infrav1.HostedSettings) (all []Refusal) {
	patterns := slices.Concat(poolAnnotations, a.ServiceAnnotations)
	for _, key := range slices.Sorted(maps.Keys(s.Service.Annotations)) {
		if !slices.ContainsFunc(patterns, func(pattern string) bool { return pattern == "*" || matches(pattern, key) }) {
			all = append(all, Refusal{Field: field.Forbidden(path.Child("service", "annotations"), fmt.Sprintf(
				"%s: %q might take another's address or name: the management cluster's operator can add the key to the manager's --allowed-service-annotations",
				key, s.Service.Annotations[key]))})
		}
	}
	return all
}

func (a Allowed) refusedArgs(path *field.Path, c Component, args []infrav1.HostedArg) (all []Refusal) {
	for i, arg := range args {
		if name := FlagName(arg); !a.allowsFlag(name) && !isContained(c, name) {
			all = append(all, Refusal{c, field.Forbidden(path.Child("extraArgs").Index(i), fmt.Sprintf(
				"--%s is not known to keep the %s within its own cluster: check the spelling, or have the operator add it to the manager's --allowed-hosted-args", name, c))})
		}
	}
	return all
}

func (a Allowed) allowsFlag(name string) bool {
	if name != directOIDCFlag && strings.HasPrefix(name, "oidc-") && a.directOIDC() {
		return true
	}
	return slices.ContainsFunc(a.Flags, func(typed string) bool {
		return matches(FlagName(infrav1.HostedArg{Name: strings.TrimSpace(typed)}), name)
	})
}

func (a Allowed) directOIDC() bool { return a.allowsFlag(directOIDCFlag) }

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A malformed pattern allows nothing.
	return matched
}

// IsOwnName is true of the names that the manager gives to what a cluster's Jobs mount.
func IsOwnName(cluster *clusterv1.Cluster, name string) bool {
	p := Plane{Cluster: cluster}
	return name == p.Name(Snapshots) || name == p.secretName(etcdClient) ||
		slices.ContainsFunc(p.Members(maxMembers), func(member string) bool { return name == ClaimName(member) })
}

// CheckAllowed returns why a component cannot run as the spec says. Admission may have had other rules, or none.
func (p Plane) CheckAllowed(c Component) error {
	for _, refusal := range p.Allowed.Refusals(field.NewPath("spec"), p.Spec.HostedSettings, p.Spec.Version) {
		if refusal.Component == "" || refusal.Component == c {
			return refusal.Field
		}
	}
	return nil
}
