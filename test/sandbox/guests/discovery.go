package guests

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// discover trusts the cluster by its CA's hash, and reads its settings into kubeadm with the bootstrap token.
func discover(ctx context.Context, kubeadm *kubeadmConfig) (client.Client, error) {
	discovery := kubeadm.Discovery.BootstrapToken
	if _, err := checkLoopback("the control-plane endpoint", discovery.APIServerEndpoint); err != nil {
		return nil, err
	}
	ca, err := discoverCA(ctx, discovery.APIServerEndpoint, discovery.CACertHashes)
	if err != nil {
		return nil, err
	}
	api, err := client.New(&rest.Config{
		Host: "https://" + discovery.APIServerEndpoint, BearerToken: discovery.Token, TLSClientConfig: rest.TLSClientConfig{CAData: ca},
	}, client.Options{})
	if err != nil {
		return nil, err
	}
	settings := &corev1.ConfigMap{}
	if err := api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, settings); err != nil {
		return nil, err
	}
	cluster, err := parseKubeadmConfig(settings.Data["ClusterConfiguration"])
	kubeadm.KubernetesVersion, kubeadm.ControlPlaneEndpoint = cluster.KubernetesVersion, cluster.ControlPlaneEndpoint
	return api, err
}

func discoverCA(ctx context.Context, endpoint string, hashes []string) ([]byte, error) {
	anonymous, err := kubernetes.NewForConfig(&rest.Config{Host: "https://" + endpoint, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return nil, err
	}
	info, err := anonymous.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	ca, err := certs.DecodeCertPEM([]byte(info.Data["ca.crt"]))
	if err != nil {
		return nil, err
	}
	if !slices.Contains(hashes, fmt.Sprintf("sha256:%x", sha256.Sum256(ca.RawSubjectPublicKeyInfo))) {
		return nil, errors.New("the cluster's CA matches none of caCertHashes")
	}
	return []byte(info.Data["ca.crt"]), nil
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
