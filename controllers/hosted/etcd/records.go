package etcd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// recordOf reads an object's record, which is the hosted.Data in its infrav1.EtcdDataAnnotation.
func recordOf(kind string, object metav1.Object) (data hosted.Data, found bool, _ error) {
	text, found := object.GetAnnotations()[infrav1.EtcdDataAnnotation]
	if !found {
		return data, false, nil
	}
	if err := json.Unmarshal([]byte(text), &data); err != nil {
		return data, true, fmt.Errorf("the annotation %s of %s %s: %w", infrav1.EtcdDataAnnotation, kind, object.GetName(), err)
	}
	return data, true, nil
}

func setRecord(object *metav1.ObjectMeta, data hosted.Data) {
	text, _ := json.Marshal(data) //nolint:errchkjson // It has only plain values.
	metav1.SetMetaDataAnnotation(object, infrav1.EtcdDataAnnotation, string(text))
}

// InitRecord gives a control plane its record in its first reconcile. One that a manager has seen, but that has neither record
// nor status, is from a backup that is older than the record, and may well have served.
func InitRecord(object *infrav1.VSphereHostedControlPlane) {
	if metav1.HasAnnotation(object.ObjectMeta, infrav1.EtcdDataAnnotation) {
		return
	}
	var data hosted.Data
	if metav1.HasAnnotation(object.ObjectMeta, clusterctlv1.BlockMoveAnnotation) && object.Status.ExternalManagedControlPlane == nil &&
		clusterv1.APIEndpoint(object.Spec.ControlPlaneEndpoint).IsValid() {
		data = hosted.Data{Restore: object.Spec.Etcd.Restore.ID, Lost: true}
	}
	setRecord(&object.ObjectMeta, data)
}

// readRecords learns what the volumes hold. It reads past the cache, since a stale record would start etcd on data from before a restore.
// Every volume has a record, so that it outlasts the loss of any one. The first whose data is not lost counts. After an error it returns s.
func readRecords(ctx *objects.Context, s State) (State, error) {
	claims, err := objects.List[*corev1.PersistentVolumeClaim](ctx, ctx.Live, &corev1.PersistentVolumeClaimList{}, s.Labels(hosted.Etcd))
	if err != nil {
		return s, err
	}
	elsewhere, hadClaims, err := dataWithoutClaims(ctx)
	if err != nil {
		return s, err
	}
	next := State{
		Plane: s.Plane, Pods: s.Pods, jobs: s.jobs, live: s.live, healing: s.healing,
		claims: claims[hosted.Etcd], records: map[string]hosted.Data{}, hadClaims: hadClaims, now: ctx.Clock.Now(),
	}
	next.Data = elsewhere
	for _, claim := range next.claims {
		record, found, err := recordOf("PersistentVolumeClaim", claim)
		if err != nil {
			return s, err
		} else if !found {
			continue
		}
		if len(next.records) == 0 || next.Data.Lost && !record.Lost {
			next.Data = record
		}
		next.records[claim.Name] = record
	}
	// A backup may have taken the claims just before the cluster first served.
	next.Data.Version = cmp.Or(next.Data.Version, elsewhere.Version)
	next.Data.Series = cmp.Or(next.Data.Series, elsewhere.Series)
	return next, nil
}

// dataWithoutClaims is that of a new cluster, or of one that has none of its volumes. A backup has no status, and
// may lack the control plane or the Secrets, so each of the three is asked. A restore that was done is not done again.
func dataWithoutClaims(ctx *objects.Context) (_ hosted.Data, hadClaims bool, _ error) {
	ca, err := readCA(ctx, ctx.Cluster.Name)
	own, _, ownErr := recordOf(objects.Kind, ctx.Object)
	withCA, _, caErr := recordOf("Secret", ca)
	initialized := cmp.Or(ctx.Object.Status.Initialization.ControlPlaneInitialized, ctx.Cluster.Status.Initialization.ControlPlaneInitialized)
	return hosted.Data{
		Members: ctx.Object.Spec.Etcd.Members, Restore: cmp.Or(own.Restore, withCA.Restore, ctx.Object.Status.Restored), Version: cmp.Or(own.Version, withCA.Version),
		Lost: own.Served() || withCA.Served() || ptr.Deref(initialized, false), Series: cmp.Or(own.Series, withCA.Series),
	}, own.Members > 0, cmp.Or(err, ownErr, caErr)
}

// readCA returns the Secret of the cluster's CA, which is empty if there is none.
func readCA(ctx *objects.Context, clusterName string) (*corev1.Secret, error) {
	ca := &corev1.Secret{}
	return ca, client.IgnoreNotFound(ctx.Get(secret.Name(clusterName, secret.ClusterCA), ca))
}

// writeRecords writes the first volume first, which is the one that counts, and then the places that outlast the volumes.
// It also tells the members whether they may found a cluster. After an error, the State has what was written until then.
func writeRecords(ctx *objects.Context, s State, ca *corev1.Secret, data hosted.Data) (State, error) {
	s.records = maps.Clone(s.records)
	for _, claim := range s.claims {
		record := data
		record.Lost = data.Lost || s.lacks(claim.Name, data)
		if err := ctx.Patch(claim, func() { setRecord(&claim.ObjectMeta, record) }); err != nil {
			return s, err
		}
		if was, found := s.records[claim.Name]; !found || was != record {
			ctrl.LoggerFrom(ctx).Info("Recorded what a volume of etcd holds", "claim", claim.Name, "data", record)
		}
		s.Data = data
		s.records[claim.Name] = record
		ctx.Object.Status.Restored = data.Restore
	}
	setRecord(&ctx.Object.ObjectMeta, s.Data)
	if err := ctx.Apply(hosted.EtcdStateSecret(s.Plane, s.live.joining)); err != nil || !s.Data.Served() {
		return s, err
	}
	return s, ctx.Patch(ca, func() { setRecord(&ca.ObjectMeta, s.Data) })
}

// lacks is true of a volume that is no member's, or that was made after the data was first served, until its member joins or a restore fills it.
func (s State) lacks(claim string, data hosted.Data) bool {
	if !slices.ContainsFunc(s.Members(data.Members), func(member string) bool { return hosted.ClaimName(member) == claim }) {
		return true
	}
	if record, found := s.records[claim]; found {
		return record.Lost && record.Restore == data.Restore
	}
	return data.Version != ""
}

// RecordVersion records the newest Kubernetes that has served the data. ca is the Secret of the cluster's CA.
func RecordVersion(ctx *objects.Context, s State, ca *corev1.Secret) (State, error) {
	data := s.Data
	for _, pod := range s.Pods.Ready(hosted.APIServer) {
		if version := pod.Annotations[hosted.VersionAnnotation]; hosted.CompareVersions(version, data.Version) > 0 {
			data.Version = version
		}
	}
	return writeRecords(ctx, s, ca, data)
}
