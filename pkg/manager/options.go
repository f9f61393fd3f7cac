package manager

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/component-base/featuregate"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ova"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// Feature gates.
const (
	hostedControlPlane featuregate.Feature = "HostedControlPlane"
	nodeAntiAffinity   featuregate.Feature = "NodeAntiAffinity"
	priorityQueue      featuregate.Feature = "PriorityQueue"
	// reconcilerRateLimiting has no effect. It must parse, because CAPV's own Deployment passes it.
	reconcilerRateLimiting featuregate.Feature = "ReconcilerRateLimiting"
)

// Options configure a manager. Make them with NewOptions, and set them through AddFlags.
type Options struct {
	leaderElect                               bool
	leaderElectionID                          string
	leaseDuration, renewDeadline, retryPeriod time.Duration

	namespace, watchFilter string
	syncPeriod             time.Duration
	credentialsFile        string
	allowedServers         []string
	defaultServers         []string
	imageHosts             []string
	keepSettings           bool
	skipVerifyByDefault    *bool // nil if it was not given
	maxHostedUpdates       uint16
	hostedUpdateTimeout    time.Duration
	hostedLists            hostedLists
	replicaGracePeriod     time.Duration
	maxClones              uint16
	skipMigrationPhases    []string
	podName                string
	deploymentName         string
	concurrency            context.Concurrency
	qps, workloadQPS       float32
	burst, workloadBurst   int

	webhook             webhook.Options
	healthAddr          string
	profilerAddr        string
	contentionProfiling bool
	serving             capiflags.ManagerOptions
	gates               featuregate.MutableFeatureGate
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	o := &Options{gates: featuregate.NewFeatureGate()}
	utilruntime.Must(o.gates.Add(map[featuregate.Feature]featuregate.FeatureSpec{
		hostedControlPlane:     {Default: false, PreRelease: featuregate.Alpha},
		nodeAntiAffinity:       {Default: false, PreRelease: featuregate.Alpha},
		priorityQueue:          {Default: true, PreRelease: featuregate.Beta},
		reconcilerRateLimiting: {Default: true, PreRelease: featuregate.Beta},
	}))
	o.AddFlags(pflag.NewFlagSet("defaults", pflag.PanicOnError))
	return o
}

// AddFlags adds the manager's flags, among them those of CAPV's govmomi mode, with their names and defaults.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&o.leaderElect, "leader-elect", true, "Let only one manager at a time reconcile.")
	fs.StringVar(&o.leaderElectionID, "leader-election-id", "capv-controller-manager-runtime", "Name of the leader's Lease.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long others wait before they take over from a leader that has stopped renewing.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew before it gives up.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between tries to take or renew the Lease.")

	fs.StringVar(&o.namespace, "namespace", "", "Reconcile only this namespace. Empty means all.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Reconcile only objects whose label "+clusterv1.WatchLabel+" has this value.")
	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "How often every object is reconciled without a cause.")
	fs.StringVar(&o.credentialsFile, "credentials-file", "/etc/capv/credentials.yaml", "YAML with the username and password of clusters that have no identityRef.")
	o.addVCenterFlags(fs)
	o.addWorkloadFlags(fs)
	o.hostedLists.addFlags(fs)
	fs.Uint16Var(&o.maxHostedUpdates, "max-concurrent-hosted-updates", 3, "Hosted control planes that may replace pods at once. 0 means no limit.")
	fs.DurationVar(&o.hostedUpdateTimeout, "hosted-update-timeout", 15*time.Minute, "How long one of those counts towards that limit at most.")
	fs.StringSliceVar(&o.skipMigrationPhases, "skip-crd-migration-phases", nil, "Phases of the CRD migration to leave out: StorageVersionMigration, CleanupManagedFields.")
	fs.StringVar(&o.podName, "pod-name", "capv-controller-manager", "The manager's name in its log.")
	fs.StringVar(&o.deploymentName, "deployment-name", "capv-controller-manager", "The manager's Deployment, whose image takes the snapshots of hosted control planes.")
	fs.IntVar(&o.concurrency.Cluster, "vspherecluster-concurrency", 50, "VSphereClusters reconciled at once.")
	fs.IntVar(&o.concurrency.Machine, "vspheremachine-concurrency", 100, "VSphereMachines reconciled at once.")
	fs.IntVar(&o.concurrency.VM, "vspherevm-concurrency", 100, "VSphereVMs reconciled at once.")
	fs.IntVar(&o.concurrency.ClusterIdentity, "vsphereclusteridentity-concurrency", 10, "VSphereClusterIdentities reconciled at once.")
	fs.IntVar(&o.concurrency.DeploymentZone, "vspheredeploymentzone-concurrency", 10, "VSphereDeploymentZones reconciled at once.")
	fs.IntVar(&o.concurrency.MachineTemplate, "vspheremachinetemplate-concurrency", 10, "VSphereMachineTemplates reconciled at once.")
	fs.Float32Var(&o.qps, "kube-api-qps", 100, "Requests per second to the API server, for each kind.")
	fs.IntVar(&o.burst, "kube-api-burst", 200, "Requests to the API server in one burst, for each kind.")

	fs.StringVar(&o.webhook.Host, "webhook-host", "", "Address that the webhook server listens on. Empty means all.")
	fs.IntVar(&o.webhook.Port, "webhook-port", 9443, "Port of the webhook server.")
	fs.StringVar(&o.webhook.CertDir, "webhook-cert-dir", "", "Folder of the webhook's certificate. Empty means k8s-webhook-server/serving-certs in the temporary folder.")
	fs.StringVar(&o.webhook.CertName, "webhook-cert-name", "tls.crt", "File name of the webhook's certificate.")
	fs.StringVar(&o.webhook.KeyName, "webhook-key-name", "tls.key", "File name of the webhook's key.")
	fs.StringVar(&o.healthAddr, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.profilerAddr, "profiler-address", os.Getenv("PROFILER_ADDR"), "Address of pprof. Empty turns it off.")
	fs.BoolVar(&o.contentionProfiling, "contention-profiling", false, "Add the block profile to pprof.")
	capiflags.AddManagerOptions(fs, &o.serving)
	o.gates.AddFlag(fs)
}

// addVCenterFlags adds the flags that CAPV lacks.
func (o *Options) addVCenterFlags(fs *pflag.FlagSet) {
	fs.Uint16Var(&o.maxClones, "max-concurrent-clones", 32, "Clones in flight on each vCenter. 0 means no limit.")
	fs.DurationVar(&o.replicaGracePeriod, "replica-grace-period", time.Hour, "How long a replica of fastClone outlasts its last machine. 0 keeps them all.")
	fs.StringSliceVar(&o.allowedServers, "allowed-servers", nil,
		"The only vCenters that get the credentials file's account, or that of a VSphereClusterIdentity with no allowedServers. * means any. "+
			"Without it: the list that was kept, or else --default-servers and the servers that were in use at the first start.")
	fs.StringSliceVar(&o.defaultServers, "default-servers", nil, "vCenters that are allowed from now on, unless there is an --allowed-servers.")
	fs.StringSliceVar(&o.imageHosts, "allowed-image-hosts", nil,
		"The only hosts that a VSphereImage's OVA is fetched from, redirects included. *.example.com and * are patterns. "+
			"Without it: the list that was kept, or else "+ova.DefaultHosts+".")
	fs.BoolVar(&o.keepSettings, "keep-settings", false,
		"Store the account, the proxy, the --allowed-* lists, --image-mirror and --insecure-skip-tls-verify-by-default, and use them at a start that lacks them. For one Deployment in a namespace.")
	fs.BoolFunc("insecure-skip-tls-verify-by-default", "Take any certificate from a vCenter that has no thumbprint and no caBundle, as CAPV does.", o.setSkipVerify)
}

// givenImageHosts is "" if the flag has none.
func (o *Options) givenImageHosts() string {
	return strings.Trim(strings.Join(o.imageHosts, ","), ", ")
}

func (o *Options) allowedImageHosts() (ova.Hosts, error) {
	hosts, err := ova.ParseHosts(cmp.Or(o.givenImageHosts(), ova.DefaultHosts))
	if err != nil {
		return nil, fmt.Errorf("--allowed-image-hosts: %w", err)
	}
	return hosts, nil
}

func (o *Options) setSkipVerify(text string) error {
	if text == credentials.Unset {
		return nil
	}
	skip, err := strconv.ParseBool(text)
	o.skipVerifyByDefault = &skip
	return err
}

func (o *Options) addWorkloadFlags(fs *pflag.FlagSet) {
	fs.IntVar(&o.concurrency.WorkloadCluster, "clustercache-concurrency", 100, "Workload clusters whose connections are made or checked at once.")
	fs.Float32Var(&o.workloadQPS, "clustercache-client-qps", 20, "Requests per second to a workload cluster, for each kind.")
	fs.IntVar(&o.workloadBurst, "clustercache-client-burst", 30, "Requests to a workload cluster in one burst, for each kind.")
}
