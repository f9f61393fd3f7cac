package hosted

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// syncKeys keeps the Secret with all that a restore needs, which has no owner and outlasts the cluster.
// A key is in it before any pod is given that key. source has the keys of the snapshot that is being restored, if any.
func syncKeys(ctx *objects.Context, s etcd.State, secrets *secrets, source *backup.Keys) (etcd.State, error) {
	series := cmp.Or(s.Data.Series, s.NewSeries())
	stored, keys, err := readKeys(ctx, series)
	if apierrors.IsNotFound(err) {
		keys, err = makeKeys(ctx, s, series, source == nil)
	}
	if err != nil {
		return s, err
	}
	s.Keys = keys
	if source != nil {
		s.Keys.Encryption = append(keys.Lacks(*source), keys.Encryption...)
	}
	s.Keys.Host, s.Keys.Port = s.Spec.ControlPlaneEndpoint.Host, s.Spec.ControlPlaneEndpoint.Port
	s.Keys.Cluster, s.Keys.KubernetesVersion = s.Cluster.Name, s.Data.Version
	s.Keys.CAs = copyCAs(ctx, secrets.cas)
	if s.Keys, err = advanceEncryption(ctx, s); err != nil {
		return s, err
	}
	if err := writeKeys(ctx, s, stored); err != nil {
		return s, err
	}
	secrets.keys = stored
	if s, err = etcd.RecordSeries(ctx, s, series); err != nil {
		return s, err
	}
	return s, applyEncryptionSecret(ctx, s, secrets)
}

// readKeys reads past the cache, since stale keys would start an API server that lacks one. The Secret is never nil.
func readKeys(ctx *objects.Context, series backup.Series) (*corev1.Secret, backup.Keys, error) {
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ctx.Object.Namespace, Name: series.KeysSecret()}}
	if err := ctx.Live.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil {
		return stored, backup.Keys{}, err
	}
	if err := ctx.CheckMountable(stored); err != nil {
		return stored, backup.Keys{}, err
	}
	keys, err := backup.ParseKeys(stored.Data[backup.KeysFile])
	if err != nil {
		return stored, keys, fmt.Errorf("the Secret %s: %w", stored.Name, err)
	}
	return stored, keys, nil
}

// makeKeys makes a cluster's first key. If its Secret was deleted, the keys come back from the API server's configuration.
func makeKeys(ctx *objects.Context, s etcd.State, series backup.Series, hasOwnData bool) (backup.Keys, error) {
	keys := backup.NewKeys(series, s.Spec.Encryption.Rotation)
	if s.Data.Series == "" {
		keys.OwnsNumbered = s.Data.Served() && hasOwnData
		return keys, nil
	}
	deployment, config := &appsv1.Deployment{}, &corev1.Secret{}
	err := ctx.Live.Get(ctx, loop.KeyInNamespace(ctx.Object, s.Name(hosted.APIServer)), deployment)
	name := deployment.Spec.Template.Annotations[hosted.EncryptionAnnotation]
	if err == nil && name != "" {
		err = ctx.Get(name, config)
	}
	if client.IgnoreNotFound(err) != nil {
		return keys, err
	}
	if _, own := hosted.OwnEncryptionFile(s.Spec.APIServer); own && deployment.UID != "" && name == "" {
		return keys, nil // The user's configuration has all that is in use.
	}
	if config.UID == "" {
		return keys, missingKeys(series)
	}
	inUse, writer, err := hosted.KeysIn(config)
	keys.Encryption, keys.Writer = append(inUse, keys.Encryption...), writer
	ctrl.LoggerFrom(ctx).Info("Taking the keys from the API server's configuration, since their Secret is gone", "secret", series.KeysSecret())
	return keys, err
}

func missingKeys(series backup.Series) error {
	return outcome.Wait(infrav1.KeysMissingReason,
		"the Secret %s is missing, and the data cannot be read without it: create it from a backup, or from S3 with vesper-backup keys", series.KeysSecret()).WithRetry(keysPoll)
}

func copyCAs(ctx *objects.Context, all secret.Certificates) map[string]backup.CA {
	copies := map[string]backup.CA{}
	for _, c := range all {
		copies[string(c.Purpose)] = backup.CA{
			Cert: c.Secret.Data[secret.TLSCrtDataName], Key: c.Secret.Data[secret.TLSKeyDataName], Generated: c.Secret.Annotations[generatedAnnotation] == ctx.Cluster.Name,
		}
	}
	return copies
}

// writeKeys saves s.Keys, and the list of snapshots with them. That list is the status's too, so it outlasts the Jobs.
func writeKeys(ctx *objects.Context, s etcd.State, stored *corev1.Secret) error {
	report := hosted.LatestReport(backup.ParseReport(stored.Annotations[infrav1.SnapshotsAnnotation]), s.Pods[hosted.Snapshots])
	if len(report) > 0 {
		ctx.Object.Status.Snapshots = hosted.SnapshotStatus(report)
	}
	fill := func() {
		stored.Labels = labels.Merge(stored.Labels, s.Labels(hosted.Keys))
		stored.Data = map[string][]byte{backup.KeysFile: s.Keys.JSON()}
		if len(report) > 0 {
			metav1.SetMetaDataAnnotation(&stored.ObjectMeta, infrav1.SnapshotsAnnotation, backup.Report(report))
		}
	}
	if stored.UID != "" {
		return ctx.Patch(stored, fill)
	}
	fill()
	if err := ctx.Live.Create(ctx, stored); err != nil {
		return fmt.Errorf("creating the Secret %s: %w", stored.Name, err)
	}
	return nil
}
