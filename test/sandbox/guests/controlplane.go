package guests

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

const pkiPath = "/etc/kubernetes/pki/"

// runControlPlane is kubeadm init: a real etcd and API server with the user data's certificates, until ctx ends.
func (f *Fleet) runControlPlane(ctx context.Context, kubeadm kubeadmConfig, hostName string, files map[string]string) error {
	endpoint, err := checkLoopback(kubeadm.ControlPlaneEndpoint)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(f.dir, hostName+"-")
	if err != nil {
		return err
	}
	admin, err := writePKI(dir, endpoint, files)
	if err != nil {
		return err
	}
	etcd, etcdURL, err := f.startEtcd(ctx, dir)
	if err != nil {
		return err
	}
	defer etcd.Kill()
	server, err := f.startAPIServer(dir, endpoint, etcdURL)
	if err != nil {
		return err
	}
	defer server.Kill()
	api, err := awaitAPIServer(ctx, server, admin)
	if err != nil {
		return err
	}
	kubeadm.ControlPlane = &struct{}{}
	for _, object := range append(joinObjects(files), newNode(kubeadm, hostName)) {
		if err := api.Create(ctx, object); err != nil {
			return fmt.Errorf("kubeadm init: %w", err)
		}
	}
	f.runCloudProvider(ctx, api)
	return nil
}

// writePKI writes what the API server needs, and returns an administrator's access to it.
func writePKI(dir string, endpoint netip.AddrPort, files map[string]string) (*rest.Config, error) {
	caPEM := []byte(files[pkiPath+"ca.crt"])
	ca, certErr := certs.DecodeCertPEM(caPEM)
	caKey, keyErr := certs.DecodePrivateKeyPEM([]byte(files[pkiPath+"ca.key"]))
	key, err := certs.NewPrivateKey()
	if err := errors.Join(certErr, keyErr, err); err != nil || ca == nil {
		return nil, fmt.Errorf("the user data has no usable cluster CA: %w", err)
	}
	both, err := (&certs.Config{
		CommonName: "kubernetes-admin", Organization: []string{"system:masters"},
		AltNames: certs.AltNames{IPs: []net.IP{endpoint.Addr().AsSlice()}},
		Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}).NewSignedCert(key, ca, caKey)
	if err != nil {
		return nil, err
	}
	tlsConfig := rest.TLSClientConfig{CAData: caPEM, CertData: certs.EncodeCertPEM(both), KeyData: certs.EncodePrivateKeyPEM(key)}
	return &rest.Config{Host: "https://" + endpoint.String(), TLSClientConfig: tlsConfig, QPS: -1}, process.WriteFiles(dir, map[string][]byte{
		"ca.crt": caPEM, "apiserver.crt": tlsConfig.CertData, "apiserver.key": tlsConfig.KeyData,
		"sa.key": []byte(files[pkiPath+"sa.key"]), "sa.pub": []byte(files[pkiPath+"sa.pub"]),
	})
}

func (f *Fleet) startEtcd(ctx context.Context, dir string) (_ *process.Process, url string, _ error) {
	ports, err := process.FreePorts(ctx, 2)
	if err != nil {
		return nil, "", err
	}
	url, peer := fmt.Sprintf("http://127.0.0.1:%d", ports[0]), fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	etcd, err := process.Start(filepath.Join(dir, "etcd.log"), nil, filepath.Join(f.bin, "etcd"),
		"--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	return etcd, url, err
}

func (f *Fleet) startAPIServer(dir string, endpoint netip.AddrPort, etcdURL string) (*process.Process, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	return process.Start(in("kube-apiserver.log"), nil, filepath.Join(f.bin, "kube-apiserver"),
		"--etcd-servers="+etcdURL, "--bind-address="+endpoint.Addr().String(), fmt.Sprintf("--secure-port=%d", endpoint.Port()),
		"--advertise-address="+endpoint.Addr().String(), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--client-ca-file="+in("ca.crt"), "--tls-cert-file="+in("apiserver.crt"), "--tls-private-key-file="+in("apiserver.key"),
		"--service-account-key-file="+in("sa.pub"), "--service-account-signing-key-file="+in("sa.key"),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--authorization-mode=Node,RBAC", "--enable-bootstrap-token-auth", "--allow-privileged",
		// No Node has an address of this type, so the API server never dials what a guest reports.
		"--kubelet-preferred-address-types=ExternalDNS")
}

func awaitAPIServer(ctx context.Context, server *process.Process, admin *rest.Config) (client.Client, error) {
	web, err := rest.HTTPClientFor(admin)
	if err != nil {
		return nil, err
	}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-public", "/api/v1/namespaces/kube-system"} {
		if err := server.Await(ctx, web, admin.Host+path); err != nil {
			return nil, err
		}
	}
	return client.New(admin, client.Options{HTTPClient: web})
}

// joinObjects are what other nodes join with. With no kubelet to ask for a certificate, the token itself may register the Node.
func joinObjects(files map[string]string) []client.Object {
	var clusterConfiguration string
	for document := range strings.SplitSeq(files[initConfigPath], "---\n") {
		if strings.Contains(document, "kind: ClusterConfiguration") {
			clusterConfiguration = document
		}
	}
	return slices.Concat(
		grant("system:anonymous", rbacv1.UserKind, rbacv1.PolicyRule{Resources: []string{"configmaps"}, ResourceNames: []string{"cluster-info"}, Verbs: []string{"get"}}),
		grant("system:bootstrappers:kubeadm:default-node-token", rbacv1.GroupKind,
			rbacv1.PolicyRule{Resources: []string{"configmaps"}, ResourceNames: []string{"kubeadm-config"}, Verbs: []string{"get"}},
			rbacv1.PolicyRule{Resources: []string{"nodes"}, Verbs: []string{"create"}}),
		[]client.Object{
			&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
				Data:       map[string]string{"ca.crt": files[pkiPath+"ca.crt"]},
			},
			&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
				Data:       map[string]string{"ClusterConfiguration": clusterConfiguration},
			},
		})
}

func grant(subject, kind string, rules ...rbacv1.PolicyRule) []client.Object {
	for i := range rules {
		rules[i].APIGroups = []string{corev1.GroupName}
	}
	name := metav1.ObjectMeta{Name: "sandbox:" + subject}
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: rules},
		&rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: kind, Name: subject}}},
	}
}
