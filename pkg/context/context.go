// Package context holds what a controller works with. Each context embeds
// the one above it, and is a context.Context with that reconcile's deadline and logger.
package context

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ova"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// ControllerManagerContext is what all of a manager's controllers share.
type ControllerManagerContext struct {
	context.Context //nolint:containedctx // These types are contexts.

	// Client reads from Cache.
	Client client.Client
	// APIReader reads from the API server.
	APIReader client.Reader
	Cache     cache.Cache
	Logger    logr.Logger
	// Clock is where controllers read the time, so that a test can set it.
	Clock clock.PassiveClock

	// Namespace is the manager's own, which has the Secrets of VSphereClusterIdentities.
	Namespace string
	// WatchNamespace, if set, is the only namespace whose objects are reconciled.
	WatchNamespace string
	// WatchFilter, if set, is the watch-filter label of the objects to reconcile.
	WatchFilter string
	// CredentialsFile holds the account of clusters that have no identityRef.
	CredentialsFile string
	// AllowedServers, if there are any, are the only ones that get that account, or that of a VSphereClusterIdentity with no list.
	// If there are none, the records in Namespace decide.
	AllowedServers []string
	// ImageHosts are the only ones that OVAs are fetched from.
	ImageHosts ova.Hosts
	// SkipVerifyByDefault takes any certificate from a server that has no thumbprint and no CA bundle.
	SkipVerifyByDefault bool
	// NodeAntiAffinity gives cluster modules to every cluster, and not only to new ones.
	NodeAntiAffinity bool
	// ReplicaGracePeriod is how long a replica of fastClone outlasts its last machine. With 0, none is deleted.
	ReplicaGracePeriod time.Duration
	// HostedControlPlanes has the settings of that controller.
	HostedControlPlanes HostedControlPlanes
	// Concurrency is the most reconciles at once, by controller.
	Concurrency Concurrency
	// WorkloadQPS and WorkloadBurst limit the requests to each workload cluster. Zero means Cluster API's default.
	WorkloadQPS   float32
	WorkloadBurst int

	// Sessions holds the vCenter sessions. The manager must run it.
	Sessions *vsphere.Pool
}

// ForController returns the context of one controller.
func (c *ControllerManagerContext) ForController(recorders recorder.Provider, name string) *ControllerContext {
	return &ControllerContext{ControllerManagerContext: c, Name: name, Recorder: recorders.GetEventRecorder(name + "-controller")}
}

// Caches reports whether the manager follows the clusters and machines of a namespace.
func (c *ControllerManagerContext) Caches(namespace string) bool {
	return c.WatchNamespace == "" || c.WatchNamespace == namespace
}

// HostedControlPlanes says whether their role is expected, how they update, and what they may run.
type HostedControlPlanes struct {
	Enabled bool
	// MaxUpdates is how many may update at once, or 0 for any number. One counts for UpdateTimeout at most.
	MaxUpdates    int
	UpdateTimeout time.Duration
	// DeploymentName is the manager's own, whose image their Jobs run.
	DeploymentName string
	// Allowed has the further image repositories and flags that they may use.
	Allowed hosted.Allowed
}

// Concurrency is the most reconciles that each controller runs at once.
type Concurrency struct {
	Cluster, Machine, VM                             int
	ClusterIdentity, DeploymentZone, MachineTemplate int
	WorkloadCluster                                  int
}

// ControllerContext belongs to one controller.
type ControllerContext struct {
	*ControllerManagerContext

	Name     string
	Recorder events.EventRecorder
}

// WithContext returns a copy with the deadline and logger of one reconcile.
func (c *ControllerContext) WithContext(ctx context.Context) *ControllerContext {
	shared := *c.ControllerManagerContext
	shared.Context, shared.Logger = ctx, ctrl.LoggerFrom(ctx)
	return &ControllerContext{ControllerManagerContext: &shared, Name: c.Name, Recorder: c.Recorder}
}

// ClusterContext is one reconcile of a VSphereCluster, whose changes are written when it ends.
type ClusterContext struct {
	*ControllerContext

	// Cluster is nil if it is gone.
	Cluster        *clusterv1.Cluster
	VSphereCluster *infrav1.VSphereCluster
	// VCenter is the cluster's hold on its session.
	VCenter *vsphere.Handle
	// OtherVCenters are its holds on the servers of its zones, by their canonical names.
	OtherVCenters map[string]*vsphere.Handle
}

// MachineContext is one reconcile of a VSphereMachine, whose changes are written when it ends.
type MachineContext struct {
	*ControllerContext

	// Cluster, VSphereCluster and Machine are nil if they do not exist.
	Cluster        *clusterv1.Cluster
	VSphereCluster *infrav1.VSphereCluster
	Machine        *clusterv1.Machine
	VSphereMachine *infrav1.VSphereMachine
}

// VMContext is one reconcile of a VSphereVM, whose changes are written when it ends.
type VMContext struct {
	*ControllerContext

	// Cluster and VSphereCluster are nil if they do not exist.
	Cluster        *clusterv1.Cluster
	VSphereCluster *infrav1.VSphereCluster
	VSphereVM      *infrav1.VSphereVM
	// Save writes metadata and spec now, for what must be on record before vCenter acts.
	Save func() error
}

// IPAddressContext is one reconcile of a claim on a VSphereIPPool, whose changes are written when it ends.
type IPAddressContext struct {
	*ControllerContext

	// Cluster is nil if the claim names none, or that one is gone.
	Cluster        *clusterv1.Cluster
	IPAddressClaim *ipamv1.IPAddressClaim
}
