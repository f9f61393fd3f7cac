package hosted

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// keysPoll is how soon a Secret with keys is noticed, which has no label when the user creates it.
const keysPoll = 5 * time.Second

// prepareRestore returns the keys of the snapshot that is to be restored, and gives the cluster the CAs and the endpoint that it lacks.
// This is the only way in which a cluster gets another's. After an error, the State has no restore.
func prepareRestore(ctx *objects.Context, s etcd.State) (etcd.State, *backup.Keys, error) {
	series, _ := backup.ParseFile(s.SnapshotToRestore())
	if series == "" {
		return s, nil, nil
	}
	_, source, err := readKeys(ctx, series)
	if apierrors.IsNotFound(err) {
		err = missingKeys(series)
	}
	if err == nil {
		s, err = adopt(ctx, s, source)
	}
	if err != nil {
		s.Spec.Etcd.Restore = infrav1.EtcdRestore{}
		return s, nil, err
	}
	return s, &source, nil
}

func adopt(ctx *objects.Context, s etcd.State, source backup.Keys) (_ etcd.State, err error) {
	present := secret.NewCertificatesForInitialControlPlane(nil)
	if err := present.LookupCached(ctx, ctx.Cached, ctx.Live, client.ObjectKeyFromObject(ctx.Cluster)); err != nil {
		return s, err
	}
	if source.Series != s.Data.Series {
		if err := checkSource(s, source, present); err != nil {
			return s, err
		}
	}
	if s.IsNew() {
		if s, err = etcd.RecordLost(ctx, s, source.KubernetesVersion); err != nil {
			return s, err
		}
	}
	for _, c := range present {
		if c.KeyPair != nil {
			continue
		}
		if err := ctx.Live.Create(ctx, caSecret(ctx, c, source.CAs[string(c.Purpose)])); err != nil {
			return s, fmt.Errorf("bringing a CA back: %w", err)
		}
	}
	// The workers have the old endpoint, unless the Cluster says otherwise.
	address, ofCluster := &s.Spec.ControlPlaneEndpoint, ctx.Cluster.Spec.ControlPlaneEndpoint
	address.Host = cmp.Or(address.Host, ofCluster.Host, source.Host)
	address.Port = cmp.Or(address.Port, ofCluster.Port, source.Port)
	return s, nil
}

// checkSource refuses another cluster's snapshot if that cluster's workers would be locked out, or this version cannot follow its own.
func checkSource(s etcd.State, source backup.Keys, present secret.Certificates) error {
	for _, c := range present {
		if c.KeyPair != nil && !bytes.Equal(c.KeyPair.Key, source.CAs[string(c.Purpose)].Key) {
			return outcome.Wait(infrav1.RestoreRefusedReason,
				"spec.etcd.restore: the snapshot is of a cluster with other CAs than the Secret %s: restore it into a Cluster that is created with spec.etcd.restore", c.Secret.Name)
		}
	}
	// A cluster without data takes the snapshot's version instead.
	if err := hosted.CheckUpgrade(source.KubernetesVersion, s.Spec.Version); err != nil && !s.IsNew() && s.Data.Version != source.KubernetesVersion {
		return outcome.Wait(infrav1.RestoreRefusedReason, "spec.etcd.restore: spec.version does not fit the snapshot's: %s", err)
	}
	return nil
}

// caSecret is owned by the Cluster only if Vesper had made the CA.
func caSecret(ctx *objects.Context, c *secret.Certificate, ca backup.CA) *corev1.Secret {
	c.KeyPair, c.Generated = &certs.KeyPair{Cert: ca.Cert, Key: ca.Key}, ca.Generated
	restored := c.AsSecret(client.ObjectKeyFromObject(ctx.Cluster), objects.OwnedByCluster(ctx.Cluster))
	metav1.SetMetaDataLabel(&restored.ObjectMeta, infrav1.HostedLabel, "true")
	return restored
}
