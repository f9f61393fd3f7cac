package v1beta2

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// HostedSettings are what a hosted control plane and its template have in common.
// +kubebuilder:validation:XValidation:rule="!has(self.etcd) || !has(self.etcd.restore) || !self.etcd.?snapshots.?disabled.orValue(false)",fieldPath=".etcd.restore",message="needs the volume of etcd.snapshots, which are disabled"
type HostedSettings struct {
	// controlPlaneEndpoint is where workers and users reach the API server. Unset parts come from the Service.
	// +optional
	ControlPlaneEndpoint HostedEndpoint `json:"controlPlaneEndpoint,omitzero"`

	// service exposes the API server.
	// +optional
	// +kubebuilder:default={}
	Service HostedService `json:"service,omitzero"`

	// etcd configures the cluster's etcd.
	// +optional
	// +kubebuilder:default={}
	Etcd HostedEtcd `json:"etcd,omitzero"`

	// encryption rotates the key that Secrets are encrypted with in etcd.
	// +optional
	Encryption HostedEncryption `json:"encryption,omitzero"`

	// apiServer configures kube-apiserver.
	// +optional
	APIServer HostedAPIServer `json:"apiServer,omitzero"`

	// controllerManager configures kube-controller-manager.
	// +optional
	ControllerManager HostedComponent `json:"controllerManager,omitzero"`

	// scheduler configures kube-scheduler.
	// +optional
	Scheduler HostedComponent `json:"scheduler,omitzero"`

	// imageRepository replaces registry.k8s.io in every image, those on the workers included. The operator must have allowed it.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.trim().matches('^((https?://)?[A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*/?)?$')",message="must be a registry with an optional port and lower-case path, such as mirror.example.com:5000/k8s"
	ImageRepository string `json:"imageRepository,omitempty"`

	// imagePullSecrets name Secrets in this namespace. The add-ons on the workers use Secrets of the same names in the workload cluster's kube-system.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// verticalPodAutoscaling gives each of the four components a VerticalPodAutoscaler, if the management cluster has that kind.
	// +optional
	VerticalPodAutoscaling *bool `json:"verticalPodAutoscaling,omitempty"`

	// skipKubeProxy stops the manager from installing kube-proxy. An installed one stays.
	// +optional
	SkipKubeProxy *bool `json:"skipKubeProxy,omitempty"`

	// skipCoreDNS stops the manager from installing CoreDNS. An installed one stays.
	// +optional
	SkipCoreDNS *bool `json:"skipCoreDNS,omitempty"`
}

// HostedEndpoint is the address of a hosted API server. Neither part can change once it is set.
type HostedEndpoint struct {
	// host is a bare host name or address. It defaults to the load balancer's address.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="isIP(self) || self.matches('^[A-Za-z0-9.-]*$')",message="must be a bare host name or IP address, without scheme, port, prefix length or spaces"
	Host string `json:"host,omitempty"`

	// port is the load balancer's port (default 6443) or the node port (default: a free one).
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// HostedService is the Service in front of the API servers.
type HostedService struct {
	// type is the Service's type.
	// +optional
	// +kubebuilder:default=LoadBalancer
	// +kubebuilder:validation:Enum=LoadBalancer;NodePort
	Type corev1.ServiceType `json:"type,omitempty"`

	// annotations are set on the Service. Most load balancers read a requested address from them.
	// Keys other than MetalLB's and Cilium's must be in the manager's --allowed-service-annotations.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// tunnelPort is where the workers' Konnectivity agents connect, on the endpoint's host.
	// It defaults to the load balancer's port plus 1689, which makes 8132 of 6443, or to a free node port.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	TunnelPort int32 `json:"tunnelPort,omitempty"`
}

// HostedComponent is what can be set on each program.
type HostedComponent struct {
	// resources replace the default requests.
	// +optional
	Resources HostedResources `json:"resources,omitzero"`

	// extraArgs add flags, or replace the default ones of the same name. A name may be repeated. A flag that could reach outside the cluster is refused.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	ExtraArgs []HostedArg `json:"extraArgs,omitempty"`

	// extraSecrets name Secrets in this namespace, for flags that take files. Each needs the label cluster.x-k8s.io/cluster-name, and is mounted at /etc/extra/NAME.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	ExtraSecrets []string `json:"extraSecrets,omitempty"`
}

// HostedResources are a container's requests and limits.
type HostedResources struct {
	// requests are the container's requests.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// limits are the container's limits.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// HostedArg is one flag.
type HostedArg struct {
	// name is the flag's name, with or without its dashes.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^-{0,2}[a-z0-9][a-z0-9_-]*$`
	Name string `json:"name"`

	// value is passed unchanged.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value"`
}

// HostedAPIServer adds what only the API server has.
type HostedAPIServer struct {
	HostedComponent `json:",inline"`

	// certSANs are further names and addresses for its certificate.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:XValidation:rule="isIP(self) || self.matches('^([*][.])?[A-Za-z0-9.-]+$')",message="must be a bare host name or IP address"
	CertSANs []string `json:"certSANs,omitempty"`

	// oidc lets users log in with an issuer's ID tokens.
	// +optional
	OIDC *HostedOIDC `json:"oidc,omitempty"`
}

// HostedOIDC is an OpenID Connect issuer.
type HostedOIDC struct {
	// issuerURL must equal the tokens' iss claim.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.trim().matches('^https://[^?#@ ]+$')",message="must start with https:// and have no query, fragment or user"
	IssuerURL string `json:"issuerURL"`

	// clientID must be among a token's audiences.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	ClientID string `json:"clientID"`

	// caBundle holds the CA certificates that verify the issuer. It defaults to the image's system CAs.
	// +optional
	CABundle CABundle `json:"caBundle,omitempty"`

	// usernameClaim is the claim with the user's name. It defaults to sub.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	UsernameClaim string `json:"usernameClaim,omitempty"`

	// usernamePrefix is put before each user name, and "-" means none. It defaults to the issuer and "#", unless usernameClaim is email.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	UsernamePrefix string `json:"usernamePrefix,omitempty"`

	// groupsClaim is the claim with the user's groups.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	GroupsClaim string `json:"groupsClaim,omitempty"`

	// groupsPrefix is put before each group.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	GroupsPrefix string `json:"groupsPrefix,omitempty"`

	// requiredClaims must be in each token, with these values.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	RequiredClaims map[string]string `json:"requiredClaims,omitempty"`
}

// HostedEtcd is a StatefulSet with a volume for each member.
type HostedEtcd struct {
	HostedComponent `json:",inline"`

	// members is the number of etcd members. Each needs a node of its own. They join or leave one at a time, while etcd serves.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Enum=1;3;5
	Members int32 `json:"members,omitempty"`

	// storage is each member's volume. A third of it, and at most 8 GiB, is etcd's quota.
	// +optional
	// +kubebuilder:default={}
	Storage HostedVolume `json:"storage,omitzero"`

	// corruptionChecks makes members compare hashes of their data at startup, after each compaction, and every four hours. It defaults to true.
	// +optional
	CorruptionChecks *bool `json:"corruptionChecks,omitempty"`

	// defragmentationSchedule is when the ready members are defragmented, the leader last, in cron's format and UTC.
	// Without it, they are defragmented when half of their space is free. Near the quota, they are in either case.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	DefragmentationSchedule string `json:"defragmentationSchedule,omitempty"`

	// snapshots schedules snapshots to a volume, and to S3. They are on by default.
	// +optional
	// +kubebuilder:default={}
	Snapshots *EtcdSnapshots `json:"snapshots,omitempty"`

	// restore stops the control plane, and starts it again from a snapshot.
	// +optional
	Restore EtcdRestore `json:"restore,omitzero"`
}

// HostedVolume is a PersistentVolumeClaim.
type HostedVolume struct {
	// size can grow if the storage class allows that, and cannot shrink.
	// +optional
	// +kubebuilder:default="8Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// storageClassName defaults to the management cluster's default, and cannot change.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StorageClassName string `json:"storageClassName,omitempty"`
}

// EtcdSnapshots is a schedule and a volume.
type EtcdSnapshots struct {
	// disabled stops snapshots. Those that were taken stay.
	// +optional
	Disabled *bool `json:"disabled,omitempty"`

	// schedule is in cron's format and UTC. It defaults to a time of each day that differs between clusters.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule,omitempty"`

	// keep is the number of snapshots that are kept, on the volume and in S3. The volume needs room for one more.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Keep int32 `json:"keep,omitempty"`

	// storage is the volume, which outlasts the cluster.
	// +optional
	// +kubebuilder:default={}
	Storage HostedVolume `json:"storage,omitzero"`

	// claimName names a PersistentVolumeClaim of yours to use instead of storage. It needs the label cluster.x-k8s.io/cluster-name, and is never deleted.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClaimName string `json:"claimName,omitempty"`

	// s3 gets an encrypted copy of each snapshot, with the CAs and keys that a restore needs.
	// +optional
	S3 *SnapshotS3 `json:"s3,omitempty"`
}

// EtcdRestore asks for one restore.
type EtcdRestore struct {
	// id must differ from the id of every earlier restore of the cluster.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`
	ID string `json:"id,omitempty"`

	// snapshot is a file's name on the snapshot volume, or a name from vesper-backup list.
	// +required
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]*$`
	Snapshot string `json:"snapshot,omitempty"`
}

const (
	// HostedControlPlaneFinalizer holds a VSphereHostedControlPlane until its volumes are deleted, or handed to its Cluster.
	HostedControlPlaneFinalizer = "vspherehostedcontrolplane.infrastructure.cluster.x-k8s.io"
	// HostedLabel marks what hosted control planes make and mount. The manager watches nothing else of those kinds.
	HostedLabel = "vsphere.infrastructure.cluster.x-k8s.io/hosted"
	// UpdateAdmittedAnnotation on a VSphereHostedControlPlane says since when it has had one of the manager's slots for updates.
	UpdateAdmittedAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/update-admitted"
	// EtcdDataAnnotation on each member's PersistentVolumeClaim says, as JSON, which data on the volumes is in use.
	// The control plane and the Secret of its CA have it too, so that it outlasts the volumes.
	EtcdDataAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/etcd-data"
)
