package hosted

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/kubeconfigs"
)

// generatedAnnotation on the Secret of a CA names the Cluster that we made it for.
const generatedAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/generated-for"

// secrets are a control plane's, as this reconcile has left them. The cache may be behind.
type secrets struct {
	clusterCA *corev1.Secret
	cas       secret.Certificates
	// keys has the backup.Keys.
	keys   *corev1.Secret
	byName map[string]*corev1.Secret
}

// syncCertificates keeps the CAs, each component's certificates and the kubeconfig. Only a new cluster may lack a CA.
func syncCertificates(ctx *objects.Context, plane hosted.Plane, isNew bool) (*secrets, error) {
	all, err := ensureCASecrets(ctx, isNew)
	if err != nil {
		return nil, err
	}
	var cas hosted.CAs
	into := map[secret.Purpose]*hosted.CA{secret.ClusterCA: &cas.Cluster, secret.EtcdCA: &cas.Etcd, secret.FrontProxyCA: &cas.FrontProxy}
	for _, c := range all {
		err := markCA(ctx, c.Secret)
		if c.Purpose == secret.ServiceAccount {
			cas.ServiceAccount = *c.KeyPair
		} else if err == nil {
			*into[c.Purpose], err = extendCA(ctx, c)
		}
		if err != nil {
			return nil, fmt.Errorf("the Secret %s: %w", c.Secret.Name, err)
		}
	}
	if err := all.EnsureAllExist(); err != nil {
		return nil, err
	}
	bundles, err := hosted.Bundles(plane, cas)
	if err != nil {
		return nil, err
	}
	tunnelCA, err := ensureTunnelCA(ctx)
	if err != nil {
		return nil, err
	}
	bundles = append(bundles, hosted.TunnelBundles(plane, tunnelCA)...)
	s := &secrets{clusterCA: all.GetByPurpose(secret.ClusterCA).Secret, cas: all, byName: map[string]*corev1.Secret{}}
	for _, bundle := range bundles {
		if err := s.apply(ctx, bundle.Secret, bundle.Issue); err != nil {
			return nil, err
		}
	}
	return s, s.applyKubeconfig(ctx, plane, cas.Cluster)
}

// ensureCASecrets reads the four Secrets that Cluster API names, and makes those that a new cluster lacks.
func ensureCASecrets(ctx *objects.Context, isNew bool) (secret.Certificates, error) {
	all, cluster := secret.NewCertificatesForInitialControlPlane(nil), client.ObjectKeyFromObject(ctx.Cluster)
	if err := all.LookupCached(ctx, ctx.Cached, ctx.Live, cluster); err != nil {
		return nil, err
	}
	for _, c := range all {
		if c.KeyPair == nil && !isNew {
			return nil, fmt.Errorf("the Secret %s is gone, and a new one would lock out the running cluster: restore it from a backup", secret.Name(cluster.Name, c.Purpose))
		}
	}
	if err := all.Generate(); err != nil {
		return nil, err
	}
	if err := all.SaveGenerated(ctx, ctx.Live, cluster, objects.OwnedByCluster(ctx.Cluster)); err != nil {
		return nil, fmt.Errorf("saving the cluster's CAs: %w", err)
	}
	return all, nil
}

// markCA labels the Secret for the cache. It annotates one that we made, since a backup drops its owner, and gives it that back.
func markCA(ctx *objects.Context, s *corev1.Secret) error {
	return ctx.Patch(s, func() {
		metav1.SetMetaDataLabel(&s.ObjectMeta, infrav1.HostedLabel, "true")
		if owner := objects.OwnedByCluster(ctx.Cluster); util.HasOwnerRef(s.OwnerReferences, owner) || s.Annotations[generatedAnnotation] == ctx.Cluster.Name {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, generatedAnnotation, ctx.Cluster.Name)
			s.OwnerReferences = util.EnsureOwnerRef(s.OwnerReferences, owner)
		}
	})
}

// extendCA parses a CA. If we made it, it is extended before it expires.
func extendCA(ctx *objects.Context, c *secret.Certificate) (hosted.CA, error) {
	ca, err := hosted.ParseCA(*c.KeyPair)
	if err != nil || !util.HasOwnerRef(c.Secret.OwnerReferences, objects.OwnedByCluster(ctx.Cluster)) {
		return ca, err
	}
	extended, err := ca.Extended(ctx.Clock.Now())
	if err != nil {
		return ca, err
	}
	return extended, ctx.Patch(c.Secret, func() { c.Secret.Data[secret.TLSCrtDataName] = extended.PEM.Cert })
}

// apply writes a Secret that renew makes from the present one's data, if any. The lock keeps a stale cache from renewing it twice.
func (s *secrets) apply(ctx *objects.Context, wanted *corev1.Secret, renew func(present map[string][]byte, now time.Time) (*corev1.Secret, error)) error {
	stored, err := ctx.Present(wanted)
	if err != nil {
		return err
	}
	present, _ := cmp.Or[client.Object](stored, &corev1.Secret{}).(*corev1.Secret)
	renewed, err := renew(present.Data, ctx.Clock.Now())
	if err != nil {
		return err
	}
	renewed.ResourceVersion = present.ResourceVersion
	s.byName[renewed.Name] = renewed
	return ctx.Apply(renewed)
}

// get returns one of ours, or reads one of the user's and labels it, so that a change to it causes a reconcile.
func (s *secrets) get(ctx *objects.Context, name string) (*corev1.Secret, error) {
	if s.byName[name] == nil {
		extra := &corev1.Secret{}
		if err := ctx.Get(name, extra); err != nil {
			return nil, fmt.Errorf("extraSecrets: %w", err)
		}
		if err := ctx.CheckMountable(extra); err != nil {
			return nil, err
		}
		if err := ctx.Patch(extra, func() { metav1.SetMetaDataLabel(&extra.ObjectMeta, infrav1.HostedLabel, "true") }); err != nil {
			return nil, err
		}
		s.byName[name] = extra
	}
	return s.byName[name], nil
}

func (s *secrets) applyKubeconfig(ctx *objects.Context, plane hosted.Plane, ca hosted.CA) error {
	wanted := kubeconfig.GenerateSecret(plane.Cluster, nil)
	wanted.Labels = plane.Labels("kubeconfig")
	server := "https://" + clusterv1.APIEndpoint(plane.Spec.ControlPlaneEndpoint).String()
	return s.apply(ctx, wanted, func(present map[string][]byte, now time.Time) (*corev1.Secret, error) {
		wanted.Data[secret.KubeconfigDataName] = present[secret.KubeconfigDataName]
		if isCurrentKubeconfig(wanted, server, ca, now) {
			return wanted, nil
		}
		config, err := kubeconfig.New(plane.Cluster.Name, server, ca.Cert, ca.Key)
		if err != nil {
			return nil, err
		}
		config.Clusters[plane.Cluster.Name].CertificateAuthorityData = ca.PEM.Cert // A user's may have further certificates.
		wanted.Data[secret.KubeconfigDataName], err = clientcmd.Write(*config)
		return wanted, err
	})
}

// isCurrentKubeconfig is false for one that has anything but the server, the CA, and a current certificate with its key.
func isCurrentKubeconfig(s *corev1.Secret, server string, ca hosted.CA, now time.Time) bool {
	text := s.Data[secret.KubeconfigDataName]
	if inline, err := kubeconfigs.Inline(text); err != nil || !bytes.Equal(inline, text) {
		return false
	}
	config, err := kubeconfigs.RESTConfig(s)
	if err != nil || config.Host != server || !bytes.Equal(config.CAData, ca.PEM.Cert) || config.ServerName+config.BearerToken+config.Username != "" {
		return false
	}
	_, current := ca.Current(certs.KeyPair{Cert: config.CertData, Key: config.KeyData}, now)
	return current
}
