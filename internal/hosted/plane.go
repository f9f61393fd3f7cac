// Package hosted renders a hosted control plane. Each object comes from a pure function of a Plane.
package hosted

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// Plane is all that the objects are made from.
type Plane struct {
	Cluster *clusterv1.Cluster
	Spec    infrav1.VSphereHostedControlPlaneSpec
	Network Network
	Data    Data
	Allowed Allowed
	// Keys and ManagerImage are for the API server and the Jobs.
	Keys         backup.Keys
	ManagerImage ManagerImage
}

// Data says what etcd's volumes hold. It is stored with them, the control plane and the CA, in infrav1.EtcdDataAnnotation.
type Data struct {
	// Restore is the id of the restore that made the data in use, or "" for the original.
	Restore string `json:"restore,omitempty"`
	Members int32  `json:"members"`
	// Version is the newest Kubernetes that has served it.
	Version string `json:"version,omitempty"`
	// Lost means that the volume does not hold this data or, in a Plane, that none does.
	Lost bool `json:"lost,omitempty"`
	// Series names the Secret with the keys that decrypt it.
	Series backup.Series `json:"series,omitempty"`
}

// Component is a part of a control plane, and ends the names of its objects. None ends in another, so that no two clusters share a name.
type Component string

// The components.
const (
	Etcd              Component = "etcd"
	APIServer         Component = "apiserver"
	ControllerManager Component = "controller-manager"
	Scheduler         Component = "scheduler"
	Defragmentation   Component = "defrag"
	Snapshots         Component = "snapshots"
	Restore           Component = "restore"
	etcdClient        Component = "etcd-client"
	etcdState         Component = "etcd-state"
)

// ComponentLabel has an object's Component.
const ComponentLabel = "app.kubernetes.io/component"

// maxStem leaves room for what Kubernetes adds to the name of a StatefulSet or CronJob.
const maxStem = 32

// Name is that of a component's objects. A Cluster's name may be too long for them, or no valid name of a Service.
func (p Plane) Name(c Component) string {
	stem := p.Cluster.Name
	if len(stem) > maxStem || len(validation.IsDNS1035Label(stem)) > 0 {
		const digits = 8
		plain := "c-" + strings.ReplaceAll(stem, ".", "-")
		stem = plain[:min(len(plain), maxStem-digits-1)] + "-" + Digest([]byte(stem))[:digits]
	}
	return stem + "-" + string(c)
}

// Digest is a short hash.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

// DigestOf is the Digest of a value's JSON.
func DigestOf[T any](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // Kubernetes' types can always be encoded.
	return Digest(text)
}

// Selector picks every object of a cluster's control plane.
func Selector(clusterName string) map[string]string {
	return map[string]string{infrav1.HostedLabel: "true", clusterv1.ClusterNameLabel: clusterName}
}

// Labels are those of a component's objects and pods.
func (p Plane) Labels(c Component) map[string]string {
	labels := Selector(p.Cluster.Name)
	labels[ComponentLabel] = string(c)
	return labels
}

func (p Plane) meta(c Component) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.Cluster.Namespace, Name: p.Name(c), Labels: p.Labels(c)}
}

func (p Plane) selector(c Component) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: p.Labels(c)}
}

// host is the name of a component's Service. It leaves out the management cluster's domain, which a pod's search path has.
func (p Plane) host(c Component) string {
	return fmt.Sprintf("%s.%s.svc", p.Name(c), p.Cluster.Namespace)
}

// Repository is where every image comes from.
func (p Plane) Repository() string { return cleanRepository(p.Spec.ImageRepository) }

func cleanRepository(typed string) string {
	repository := strings.TrimSpace(typed)
	if _, bare, hasScheme := strings.Cut(repository, "://"); hasScheme {
		repository = bare
	}
	return cmp.Or(strings.ToLower(strings.TrimSuffix(repository, "/")), defaultRepository)
}

// Image is an upstream image. A tag cannot have a version's plus sign, which Kubernetes writes as an underscore.
func (p Plane) Image(name, tag string) string {
	return p.Repository() + "/" + name + ":" + strings.ReplaceAll(tag, "+", "_")
}
