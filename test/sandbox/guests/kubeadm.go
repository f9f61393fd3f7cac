package guests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	initConfigPath   = "/run/kubeadm/kubeadm.yaml"
	joinConfigPath   = "/run/kubeadm/kubeadm-join-config.yaml"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	retryTimeout     = 3 * time.Minute
	attemptTimeout   = 20 * time.Second
	// uninitializedTaint is how a kubelet hands its Node to the cloud provider.
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
)

// host is what a kubelet knows of where it runs.
type host struct{ name, biosUUID string }

// systemUUID is the BIOS UUID as Linux reads it from SMBIOS, with the bytes of its first three groups reversed.
func (h host) systemUUID() string {
	id := uuid.MustParse(h.biosUUID)
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8]} {
		slices.Reverse(group)
	}
	return id.String()
}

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
	// ControlPlane is set for a node of the control plane. The first has the same settings in Init.
	ControlPlane *controlPlaneConfig `yaml:"controlPlane"`
	Init         controlPlaneConfig  `yaml:",inline"`
}

type controlPlaneConfig struct {
	LocalAPIEndpoint struct {
		BindPort int `yaml:"bindPort"`
	} `yaml:"localAPIEndpoint"`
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

// runKubeadm does nothing for user data that has no kubeadm configuration. On a node that runs a control plane or a kubelet, it returns when ctx ends.
func (f *Fleet) runKubeadm(ctx context.Context, h host, files map[string]string) error {
	text := cmp.Or(files[initConfigPath], files[joinConfigPath])
	kubeadm, err := parseKubeadmConfig(text)
	switch {
	case err != nil || text == "":
		return err
	case files[initConfigPath] != "":
		kubeadm.ControlPlane = &kubeadm.Init
		return f.runControlPlane(ctx, kubeadm, h, files, (*controlPlane).init)
	}
	var cluster discovered
	if err := retry(ctx, "kubeadm join", func(ctx context.Context) (err error) {
		cluster, err = discover(ctx, &kubeadm)
		return err
	}); err != nil {
		return err
	}
	if kubeadm.ControlPlane != nil {
		return f.runControlPlane(ctx, kubeadm, h, files, (*controlPlane).join)
	}
	if cluster.signed {
		return f.runKubelet(ctx, cluster.config, newNode(kubeadm, h))
	}
	return retry(ctx, "registering the Node", func(ctx context.Context) error { return create(ctx, cluster.api, newNode(kubeadm, h)) })
}

// retry outlasts an election in etcd and a move of the endpoint, and returns the last attempt's error.
func retry(ctx context.Context, what string, attempt func(context.Context) error) error {
	var failure error
	if wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, retryTimeout, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		failure = attempt(ctx)
		return failure == nil, nil
	}) != nil {
		return fmt.Errorf("%s: %w", what, failure)
	}
	return nil
}

// create can be tried again after a lost answer.
func create(ctx context.Context, api client.Client, objects ...client.Object) error {
	for _, object := range objects {
		if err := api.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// newNode is the Node that a kubelet registers. It is Ready, as if the cluster had a CNI.
// A real kubelet's version is its image's. This one has the version in kubeadm's configuration.
func newNode(kubeadm kubeadmConfig, h host) *corev1.Node {
	registration := kubeadm.NodeRegistration
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(registration.Name, h.name), Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: h.name}},
		Spec:       corev1.NodeSpec{Taints: registration.Taints},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("110"),
			},
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: kubeadm.KubernetesVersion, OperatingSystem: "linux", SystemUUID: h.systemUUID()},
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
