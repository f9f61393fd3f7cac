// Package manager builds the controller manager that Vesper's controllers are added to.
package manager

import (
	"cmp"
	stdcontext "context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/webhooks"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// The diagnostics endpoint checks its callers with these.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// New returns a manager with Vesper's webhooks, probes and CRD migrator, and the context to add controllers with.
func New(ctx stdcontext.Context, restConfig *rest.Config, o *Options) (manager.Manager, *context.ControllerManagerContext, error) {
	options, err := o.managerOptions()
	if err != nil {
		return nil, nil, err
	}
	restConfig = rest.CopyConfig(restConfig)
	restConfig.QPS, restConfig.Burst, restConfig.UserAgent = o.qps, o.burst, "vesper"
	// The API server objects to the names of CAPV's finalizers each time that one is added.
	restConfig.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})
	if err := o.restoreSettings(ctx, restConfig); err != nil {
		return nil, nil, err
	}
	imageHosts, err := o.allowedImageHosts()
	if err != nil {
		return nil, nil, err
	}
	mgr, err := newManager(restConfig, options)
	if err != nil {
		return nil, nil, fmt.Errorf("creating the manager: %w", err)
	}
	if o.contentionProfiling {
		goruntime.SetBlockProfileRate(1)
	}
	sessions := vsphere.NewPool()
	sessions.MaxClones = int(o.maxClones)
	hosted := context.HostedControlPlanes{
		Enabled: o.gates.Enabled(hostedControlPlane), MaxUpdates: int(o.maxHostedUpdates), UpdateTimeout: o.hostedUpdateTimeout, Allowed: o.hostedLists.allowed(),
		DeploymentName: o.deploymentName,
	}
	serving := mgr.GetWebhookServer().StartedChecker()
	if err := errors.Join(
		mgr.Add(sessions), webhooks.AddToManager(mgr, hosted.Enabled, hosted.Allowed), o.addMigrator(ctx, mgr), o.addServerRecorder(ctx, mgr), o.addAccountKeeper(mgr),
		mgr.AddHealthzCheck("webhook", serving), mgr.AddReadyzCheck("webhook", serving),
	); err != nil {
		return nil, nil, err
	}
	return mgr, &context.ControllerManagerContext{
		Context: ctx, Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), Cache: mgr.GetCache(), Logger: mgr.GetLogger(), Clock: clock.RealClock{},
		WatchFilter: o.watchFilter, CredentialsFile: o.credentialsFile, NodeAntiAffinity: o.gates.Enabled(nodeAntiAffinity),
		Namespace: ownNamespace(), WatchNamespace: o.namespace, Concurrency: o.concurrency, Sessions: sessions,
		AllowedServers: access.Servers(o.allowedServers...), SkipVerifyByDefault: ptr.Deref(o.skipVerifyByDefault, false),
		WorkloadQPS: o.workloadQPS, WorkloadBurst: o.workloadBurst, HostedControlPlanes: hosted, ImageHosts: imageHosts,
		ReplicaGracePeriod: o.replicaGracePeriod,
	}, nil
}

func (o *Options) managerOptions() (ctrl.Options, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, ipamv1.AddToScheme, infrav1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return ctrl.Options{}, err
	}
	tlsOptions, metrics, err := capiflags.GetManagerOptions(o.serving)
	if err != nil {
		return ctrl.Options{}, fmt.Errorf("reading the TLS flags: %w", err)
	}
	webhookOptions := o.webhook
	webhookOptions.TLSOpts = tlsOptions
	// A scraper can verify the webhooks' certificate, and could not one that the manager made up.
	metrics.CertDir = cmp.Or(o.webhook.CertDir, filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs"))
	metrics.CertName, metrics.KeyName = o.webhook.CertName, o.webhook.KeyName
	return ctrl.Options{
		Scheme: scheme, Cache: o.cacheOptions(), NewCache: newCache, Logger: ctrl.Log.WithName(o.podName),
		Controller: config.Controller{UsePriorityQueue: new(o.gates.Enabled(priorityQueue))},

		LeaderElection: o.leaderElect, LeaderElectionID: o.leaderElectionID, LeaderElectionNamespace: os.Getenv("POD_NAMESPACE"),
		LeaseDuration: &o.leaseDuration, RenewDeadline: &o.renewDeadline, RetryPeriod: &o.retryPeriod,

		WebhookServer: webhook.NewServer(webhookOptions), Metrics: *metrics,
		HealthProbeBindAddress: o.healthAddr, PprofBindAddress: o.profilerAddr,
	}, nil
}

func (o *Options) cacheOptions() cache.Options {
	options := cache.Options{SyncPeriod: &o.syncPeriod, DefaultTransform: cache.TransformStripManagedFields()}
	secrets := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{infrav1.CredentialsLabel: "true"})}
	if o.namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
		secrets.Namespaces = map[string]cache.Config{o.namespace: {}, ownNamespace(): {}}
	}
	crds := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{clusterv1.ProviderNameLabel: "infrastructure-vsphere"})}
	state := cache.ByObject{Namespaces: map[string]cache.Config{ownNamespace(): {}}}
	options.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: secrets, &corev1.ConfigMap{}: state, &apiextensionsv1.CustomResourceDefinition{}: crds}
	return options
}

func ownNamespace() string {
	if namespace := os.Getenv("POD_NAMESPACE"); namespace != "" {
		return namespace
	}
	mounted, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // Outside a pod there is none.
	return cmp.Or(strings.TrimSpace(string(mounted)), "capv-system")
}
