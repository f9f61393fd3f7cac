package v1beta2

// HostedEncryption is how Secrets are encrypted in etcd.
type HostedEncryption struct {
	// rotation is any text, such as today's date. Each change to it makes a new key, and encrypts every Secret again.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Rotation string `json:"rotation,omitempty"`
}

// SnapshotS3 is a folder in an S3 bucket. Several clusters may use the same one.
type SnapshotS3 struct {
	// endpoint is the server, such as https://s3.eu-west-1.amazonaws.com. A bare host means HTTPS.
	// It must be in the manager's --allowed-s3-endpoints.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Endpoint string `json:"endpoint"`

	// bucket must exist.
	// +required
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.trim().matches('^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]/?$')",message="must be a bucket's bare name: a folder in it goes into prefix"
	Bucket string `json:"bucket"`

	// prefix is the folder in the bucket.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Prefix string `json:"prefix,omitempty"`

	// region defaults to the one that the server gives for the bucket.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Region string `json:"region,omitempty"`

	// secretName names a Secret in this namespace with accessKeyID, secretAccessKey, passphrase and, for a private CA, ca.crt.
	// It needs the label cluster.x-k8s.io/cluster-name. Only the passphrase opens the backups, so keep a copy outside the management cluster.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	SecretName string `json:"secretName"`
}

// SnapshotsAnnotation on the Secret with a hosted cluster's keys lists its snapshots as JSON, so that the list outlasts the cluster.
const SnapshotsAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/snapshots"

// SecretsEncryptedCondition is true once every Secret of a hosted cluster is encrypted with the newest key.
// It is absent if the API server has the user's own configuration.
const SecretsEncryptedCondition = "SecretsEncrypted"

// The reasons of a hosted control plane's encryption and backups.
const (
	EncryptingReason     = "Encrypting"
	KeysMissingReason    = "KeysMissing"
	RestoreRefusedReason = "RestoreRefused"
	ScaledToZeroReason   = "ScaledToZero"
)
