package guests

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	initConfigPath   = "/run/kubeadm/kubeadm.yaml"
	joinConfigPath   = "/run/kubeadm/kubeadm-join-config.yaml"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	joinTimeout      = 2 * time.Minute
	// uninitializedTaint is how a kubelet hands its Node to the cloud provider.
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
)

// kubeadmConfig is what the stand-in reads of kubeadm's v1beta4 documents, merged.
type kubeadmConfig struct {
	KubernetesVersion    string `yaml:"kubernetesVersion"`
	ControlPlaneEndpoint string `yaml:"controlPlaneEndpoint"`
	NodeRegistration     struct {
		Name             string         `yaml:"name"`
		Taints           []corev1.Taint `yaml:"taints"`
		KubeletExtraArgs []argument     `yaml:"kubeletExtraArgs"`
	} `yaml:"nodeRegistration"`
	Discovery struct {
		BootstrapToken struct {
			Token             string   `yaml:"token"`
			APIServerEndpoint string   `yaml:"apiServerEndpoint"`
			CACertHashes      []string `yaml:"caCertHashes"`
		} `yaml:"bootstrapToken"`
	} `yaml:"discovery"`
	// ControlPlane is set for a node that joins the control plane.
	ControlPlane *struct{} `yaml:"controlPlane"`
}

type argument struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

func parseKubeadmConfig(text string) (parsed kubeadmConfig, _ error) {
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return parsed, nil
		} else if err != nil {
			return parsed, fmt.Errorf("kubeadm's configuration: %w", err)
		}
	}
}

// runKubeadm does nothing for user data that has no kubeadm configuration.
func (f *Fleet) runKubeadm(ctx context.Context, hostName string, files map[string]string) error {
	text := cmp.Or(files[initConfigPath], files[joinConfigPath])
	kubeadm, err := parseKubeadmConfig(text)
	switch {
	case err != nil || text == "":
		return err
	case files[initConfigPath] != "":
		return f.runControlPlane(ctx, kubeadm, hostName, files)
	}
	var failure error
	if wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, joinTimeout, true, func(ctx context.Context) (bool, error) {
		failure = join(ctx, kubeadm, hostName)
		return failure == nil, nil
	}) != nil {
		return fmt.Errorf("kubeadm join: %w", failure)
	}
	return nil
}

func checkLoopback(endpoint string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(endpoint)
	if err != nil || !address.Addr().IsLoopback() {
		return address, fmt.Errorf("the control-plane endpoint is %q, and in the sandbox it must be a loopback address", endpoint)
	}
	return address, nil
}

// join trusts the cluster by its CA's hash, and registers with the bootstrap token.
func join(ctx context.Context, kubeadm kubeadmConfig, hostName string) error {
	discovery := kubeadm.Discovery.BootstrapToken
	if _, err := checkLoopback(discovery.APIServerEndpoint); err != nil {
		return err
	}
	ca, err := discoverCA(ctx, discovery.APIServerEndpoint, discovery.CACertHashes)
	if err != nil {
		return err
	}
	api, err := client.New(&rest.Config{
		Host: "https://" + discovery.APIServerEndpoint, BearerToken: discovery.Token, TLSClientConfig: rest.TLSClientConfig{CAData: ca},
	}, client.Options{})
	if err != nil {
		return err
	}
	settings := &corev1.ConfigMap{}
	if err := api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, settings); err != nil {
		return err
	}
	cluster, err := parseKubeadmConfig(settings.Data["ClusterConfiguration"])
	if err != nil {
		return err
	}
	kubeadm.KubernetesVersion = cluster.KubernetesVersion
	return api.Create(ctx, newNode(kubeadm, hostName))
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

// newNode is the Node that a kubelet registers. It is Ready, as if the cluster had a CNI.
func newNode(kubeadm kubeadmConfig, hostName string) *corev1.Node {
	registration := kubeadm.NodeRegistration
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(registration.Name, hostName), Labels: map[string]string{corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{Taints: registration.Taints},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: kubeadm.KubernetesVersion, OperatingSystem: "linux"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
		},
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	if kubeadm.ControlPlane != nil {
		node.Labels[controlPlaneRole] = ""
		if registration.Taints == nil {
			node.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	if slices.Contains(registration.KubeletExtraArgs, argument{Name: "cloud-provider", Value: "external"}) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}
