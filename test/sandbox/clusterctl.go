package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// installTimeout allows for a busy machine with two cores.
const installTimeout = 3 * time.Minute

// provider is an entry of clusterctl's configuration.
type provider struct {
	Name string `json:"name"`
	Type string `json:"type"`
	URL  string `json:"url"`
}

// providers lists the local repositories, Cluster API's core first and Vesper last.
func (s *Sandbox) providers() ([]provider, error) {
	out := "out"
	if s.released {
		out = "bin/released/out"
	}
	providers := []provider{
		{"cluster-api", "CoreProvider", "bin/providers/cluster-api/*/components.yaml"},
		{"kubeadm", "BootstrapProvider", "bin/providers/bootstrap-kubeadm/*/components.yaml"},
		{"kubeadm", "ControlPlaneProvider", "bin/providers/control-plane-kubeadm/*/components.yaml"},
		{"vsphere", "InfrastructureProvider", out + "/infrastructure-vsphere/*/infrastructure-components.yaml"},
	}
	for i, p := range providers {
		matches, err := fs.Glob(os.DirFS(s.root), p.URL)
		if err != nil || len(matches) == 0 {
			return nil, fmt.Errorf("%s was not found: run `make tools release`", p.URL)
		}
		providers[i].URL = filepath.Join(s.root, matches[len(matches)-1])
	}
	return providers, nil
}

func (s *Sandbox) configureClusterctl(ctx context.Context) error {
	ports, err := process.FreePorts(ctx, 1)
	if err != nil {
		return err
	}
	s.Variables = map[string]string{
		"KUBECONFIG": s.kubeconfig(), "KUBECACHEDIR": filepath.Join(s.Dir, "cache"), "XDG_CONFIG_HOME": filepath.Join(s.Dir, "config"),
		"CLUSTERCTL_DISABLE_VERSIONCHECK": "true",
		"CLUSTER_TOPOLOGY":                "true", "EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION": "true",
		"KUBERNETES_VERSION":        KubernetesVersion,
		"CONTROL_PLANE_ENDPOINT_IP": "127.0.0.1", "CONTROL_PLANE_ENDPOINT_PORT": strconv.Itoa(ports[0]),
		"VSPHERE_SERVER": s.VCenter.Server, "VSPHERE_TLS_THUMBPRINT": s.VCenter.Thumbprint(),
		"VSPHERE_USERNAME": vcenter.Username, "VSPHERE_PASSWORD": vcenter.Password,
		"VSPHERE_ADDONS_USERNAME": vcenter.AddonsUsername, "VSPHERE_ADDONS_PASSWORD": vcenter.AddonsPassword,
		"VSPHERE_DATACENTER": vcenter.Datacenter, "VSPHERE_FOLDER": vcenter.Folder, "VSPHERE_RESOURCE_POOL": vcenter.ResourcePool,
		"VSPHERE_DATASTORE": vcenter.Datastore, "VSPHERE_NETWORK": vcenter.Network,
		"VSPHERE_TEMPLATE": vcenter.Template,
	}
	return s.UseReleased(false)
}

// UseReleased points clusterctl at the last release, which `make e2e` builds, or back at this one.
func (s *Sandbox) UseReleased(released bool) error {
	s.released = released
	providers, err := s.providers()
	if err != nil {
		return err
	}
	return s.writeClusterctlConfig("config/cluster-api/clusterctl.yaml", providers)
}

func (s *Sandbox) writeClusterctlConfig(name string, providers []provider) error {
	text, err := yaml.Marshal(map[string][]provider{"providers": providers})
	if err != nil {
		return err
	}
	return process.WriteFiles(s.Dir, map[string][]byte{name: text})
}

// Init runs clusterctl init, and waits until the four managers that it installs are ready.
func (s *Sandbox) Init(ctx context.Context) error {
	if _, err := s.Run(ctx, "", nil, "clusterctl", "init", "--infrastructure", "vsphere"); err != nil {
		return err
	}
	return s.awaitManagers(ctx)
}

// GrantHostedRole applies the role that hosted control planes need, from the release.
func (s *Sandbox) GrantHostedRole(ctx context.Context) error {
	providers, err := s.providers()
	if err == nil {
		_, err = s.Run(ctx, "", nil, "kubectl", "apply", "-f", filepath.Join(filepath.Dir(providers[len(providers)-1].URL), "hosted-control-plane-role.yaml"))
	}
	return err
}

// InitAlone installs Vesper with only the CRDs of Cluster API, for tests that play its controllers themselves.
func (s *Sandbox) InitAlone(ctx context.Context) error {
	core, err := s.Run(ctx, "", nil, "clusterctl", "generate", "provider", "--core", "cluster-api")
	if err != nil {
		return err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for document := range strings.SplitSeq(core, "\n---\n") {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if yaml.Unmarshal([]byte(document), crd) == nil && crd.Kind == "CustomResourceDefinition" {
			crd.Spec.Conversion = nil
			crds = append(crds, crd)
		}
	}
	if _, err := envtest.InstallCRDs(s.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: installTimeout}); err != nil {
		return err
	}
	components, err := s.Run(ctx, "", nil, "clusterctl", "generate", "provider", "--infrastructure", "vsphere")
	if err != nil {
		return err
	}
	if _, err := s.Run(ctx, components, nil, "kubectl", "create", "-f", "-"); err != nil {
		return err
	}
	return s.awaitManagers(ctx)
}

func (s *Sandbox) awaitManagers(ctx context.Context) error {
	var waitingFor string
	err := s.Poll(ctx, installTimeout, func(ctx context.Context) (bool, error) {
		var deployments appsv1.DeploymentList
		err := s.Client.List(ctx, &deployments)
		for _, d := range deployments.Items {
			waitingFor = d.Name
			if d.Status.ReadyReplicas < min(1, *d.Spec.Replicas) {
				return false, nil
			}
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w (see %s and %s)", waitingFor, err, s.log(waitingFor), s.log("kubelet"))
	}
	return nil
}

// GenerateCluster runs clusterctl generate cluster for one control-plane machine and some workers, on a port of its own.
func (s *Sandbox) GenerateCluster(ctx context.Context, namespace, name string, workers int) (string, error) {
	return s.GenerateFlavour(ctx, namespace, name, workers, "", nil)
}

// GenerateFlavour is GenerateCluster for a flavour, with variables that add to the sandbox's or replace them.
func (s *Sandbox) GenerateFlavour(ctx context.Context, namespace, name string, workers int, flavour string, variables map[string]string) (string, error) {
	ports, err := process.FreePorts(ctx, 1)
	if err != nil {
		return "", err
	}
	env := map[string]string{"CONTROL_PLANE_ENDPOINT_PORT": strconv.Itoa(ports[0])}
	maps.Copy(env, variables)
	return s.Run(ctx, "", env,
		"clusterctl", "generate", "cluster", name, "--infrastructure", "vsphere", "--flavor", flavour, "--target-namespace", namespace,
		"--control-plane-machine-count", "1", "--worker-machine-count", strconv.Itoa(workers))
}
