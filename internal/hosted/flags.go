package hosted

import (
	"slices"
	"strings"
)

// These lists have the flags that can harm no more than their own cluster. They leave out each that dials an address,
// reads a kubeconfig or a file that can name one, runs a program, listens elsewhere, or weakens etcd's TLS.
// A flag of a later release is refused until it has been looked at, so a pattern must not be wider than a family of settings.
const (
	kubernetesFlags = `
		v vmodule log-flush-frequency log-json-* log-text-* logging-format profiling contention-profiling
		allow-metric-labels allow-metric-labels-manifest disabled-metrics show-hidden-metrics-for-version
		feature-gates emulated-version min-compatibility-version
		client-ca-file requestheader-* tls-* disable-http2-serving http2-max-streams-per-connection
		authentication-token-webhook-cache-ttl authorization-webhook-cache-*`

	apiServerOnlyFlags = `
		advertise-address external-hostname endpoint-reconciler-type kubernetes-service-node-port cloud-provider
		service-cluster-ip-range service-node-port-range allow-privileged event-ttl runtime-config *emulation-forward-compatible
		cors-allowed-origins strict-transport-security-directives goaway-chance livez-grace-period shutdown-*
		max-*requests-inflight max-connection-bytes-per-sec min-request-timeout request-timeout enable-priority-and-fairness
		delete-collection-workers enable-garbage-collector watch-cache watch-cache-sizes default-watch-cache-size
		storage-initialization-timeout storage-media-type lease-reuse-duration-seconds coordinated-leadership-*
		etcd-prefix etcd-*-interval etcd-*-period etcd-*-timeout encryption-provider-config encryption-provider-config-automatic-reload
		audit-policy-file audit-log-* audit-webhook-batch-* audit-webhook-truncate-* audit-webhook-initial-backoff audit-webhook-mode audit-webhook-version
		anonymous-auth api-audiences enable-bootstrap-token-auth token-auth-file authentication-token-webhook-version
		service-account-issuer service-account-jwks-uri service-account-*key-file service-account-lookup service-account-*-token-expiration
		authorization-mode authorization-policy-file authorization-webhook-version
		enable-admission-plugins disable-admission-plugins default-*-toleration-seconds
		kubelet-certificate-authority kubelet-client-* kubelet-preferred-address-types kubelet-timeout
		proxy-client-*-file enable-aggregator-routing aggregator-reject-forwarding-redirect`

	apiClientFlags = `
		kube-api-burst kube-api-content-type kube-api-qps leader-elect leader-elect-*
		authentication-skip-lookup authentication-tolerate-lookup-failure authorization-always-allow-paths`

	controllerManagerOnlyFlags = `
		controllers controller-start-interval controller-shutdown-timeout concurrent-* *-period use-service-account-credentials
		cloud-provider configure-cloud-routes cluster-name allocate-node-cidrs cidr-allocator-type cluster-cidr node-cidr-mask-size* service-cluster-ip-range
		cluster-signing-* root-ca-file service-account-private-key-file horizontal-pod-autoscaler-*
		large-cluster-size-threshold *node-eviction-rate unhealthy-zone-threshold terminated-pod-gc-threshold enable-garbage-collector
		max-endpoints-per-slice mirroring-* disable-attach-detach-reconcile-sync disable-force-detach-on-timeout enable-dynamic-provisioning pv-recycler-*`

	schedulerOnlyFlags = `pod-max-in-unschedulable-pods-duration`

	etcdTuningFlags = `
		heartbeat-interval election-timeout initial-election-tick-advance pre-vote raft-*-timeout grpc-keepalive-* feature-gates
		snapshot-count *snapshot-catchup-entries max-snapshots max-wals max-txn-ops max-request-bytes max-concurrent-streams
		quota-backend-bytes backend-* auto-compaction-* *compaction-batch-limit *compaction-sleep-interval *bootstrap-defrag-threshold-megabytes
		*corrupt-check *corrupt-check-time *compact-hash-check-* *watch-progress-notify-interval *warning-*-duration *downgrade-check-time
		experimental-enable-lease-checkpoint* experimental-stop-grpc-service-on-defrag experimental-txn-mode-write-with-shared-buffer unsafe-no-fsync
		cipher-suites tls-min-version tls-max-version metrics logger log-level log-format`
)

var containedFlags = map[Component][]string{
	Etcd:              strings.Fields(etcdTuningFlags),
	APIServer:         strings.Fields(kubernetesFlags + apiServerOnlyFlags),
	ControllerManager: strings.Fields(kubernetesFlags + apiClientFlags + controllerManagerOnlyFlags),
	Scheduler:         strings.Fields(kubernetesFlags + apiClientFlags + " " + schedulerOnlyFlags),
}

func isContained(c Component, name string) bool {
	return slices.ContainsFunc(containedFlags[c], func(pattern string) bool { return matches(pattern, name) })
}
