package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

// pod is a Deployment's one container as a process, with the manifest's own arguments, Secrets and service account.
type pod struct {
	sandbox    *Sandbox
	deployment *appsv1.Deployment
	extraArgs  []string
	// root stands for the container's /.
	root, log               string
	webhookPort, healthPort int
	process                 *process.Process
	ready                   bool
	// logStart is where the running process's part of the log begins.
	logStart int64
	// standbys are the Deployment's further replicas. Only the first has them.
	standbys []*pod
}

func newPod(ctx context.Context, s *Sandbox, d *appsv1.Deployment, replica int, managerArgs []string) (*pod, error) {
	p, err := newPodBehindNoService(ctx, s, d, replica, managerArgs)
	if err != nil {
		return nil, err
	}
	return p, p.serveWebhooks(ctx)
}

func newPodBehindNoService(ctx context.Context, s *Sandbox, d *appsv1.Deployment, replica int, managerArgs []string) (*pod, error) {
	ports, err := process.FreePorts(ctx, 2)
	if err != nil {
		return nil, err
	}
	p := &pod{sandbox: s, deployment: d.DeepCopy(), root: filepath.Join(s.Dir, "pods", d.Name), webhookPort: ports[0], healthPort: ports[1]}
	p.log = s.log(d.Name)
	if replica > 0 {
		p.log = s.log(fmt.Sprintf("%s-%d", d.Name, replica+1))
	}
	// Cluster API's managers learn their Lease's namespace only from a file that a real pod has.
	p.extraArgs = []string{"--leader-elect=false"}
	if p.provider() == vesperProvider {
		p.extraArgs = append([]string{"--webhook-host=127.0.0.1"}, managerArgs...)
	}
	if err := p.checkAdmission(ctx); err != nil {
		return nil, err
	}
	return p, p.writeKubeconfig(ctx)
}

// replicas is empty for a nil pod.
func (p *pod) replicas() []*pod {
	if p == nil {
		return nil
	}
	return append([]*pod{p}, p.standbys...)
}

func (p *pod) provider() string { return p.deployment.Labels[clusterv1.ProviderNameLabel] }

func (p *pod) spec() corev1.PodSpec { return p.deployment.Spec.Template.Spec }

// checkAdmission holds the pod to its namespace's pod security level.
func (p *pod) checkAdmission(ctx context.Context) error {
	return p.sandbox.Client.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.deployment.Namespace, Name: p.deployment.Name}, Spec: p.spec(),
	}, client.DryRunAll)
}

func (p *pod) writeKubeconfig(ctx context.Context) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.deployment.Namespace, Name: p.spec().ServiceAccountName}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 60 * 60))}}
	if err := p.sandbox.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return err
	}
	const name = "sandbox"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.sandbox.Config.Host, CertificateAuthorityData: p.sandbox.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return process.WriteFiles(p.root, map[string][]byte{"kubeconfig": text})
}

// sync keeps the mounts current and the process running, and reports whether it has become ready.
func (p *pod) sync(ctx context.Context) (ready bool, err error) {
	if err := p.mountSecrets(ctx); err != nil {
		return false, err
	}
	if p.process == nil || p.process.Exited() {
		env, err := p.env(ctx)
		if err != nil {
			return false, err
		}
		p.ready = false
		if earlier, err := os.Stat(p.log); err == nil {
			p.logStart = earlier.Size()
		}
		p.process, err = process.Start(p.log, env, p.sandbox.bin(p.program()), p.args()...)
		return false, err
	}
	probe := p.spec().Containers[0].ReadinessProbe.HTTPGet.Path
	p.ready = p.ready || process.Answers(ctx, &http.Client{Timeout: time.Second}, fmt.Sprintf("http://127.0.0.1:%d%s", p.healthPort, probe))
	return p.ready, nil
}

func (p *pod) program() string {
	switch {
	case p.provider() != vesperProvider:
		return p.provider() + "-manager"
	case strings.HasSuffix(p.spec().Containers[0].Image, ":released"):
		return "released/manager"
	}
	return cmp.Or(os.Getenv("VESPER_SANDBOX_MANAGER"), "manager") // `make race` names its own build.
}

// update has each replica start again if the Deployment has changed. They keep their ports, since
// it takes the API server seconds to check the CRDs that would have to be pointed at new ones.
func (p *pod) update(d *appsv1.Deployment) {
	for _, replica := range p.replicas() {
		if replica.deployment.Generation != d.Generation {
			replica.stop()
			replica.deployment = d.DeepCopy()
		}
	}
}

func (p *pod) stop() {
	if p.process != nil {
		p.process.Stop()
	}
}

// leaveConversions points the CRDs of a pod that has ended at a Service again. They
// outlast their provider, and clusterctl merges the next one's Service into them.
func (p *pod) leaveConversions(ctx context.Context) error {
	var crds apiextensionsv1.CustomResourceDefinitionList
	failures := []error{p.sandbox.Client.List(ctx, &crds, client.MatchingLabels{clusterv1.ProviderNameLabel: p.provider()})}
	patch := fmt.Appendf(nil, `{"spec":{"conversion":{"webhook":{"clientConfig":{"url":null,"service":{"namespace":%q,"name":"gone"}}}}}}`, p.deployment.Namespace)
	for _, crd := range crds.Items {
		if crd.Spec.Conversion.Webhook != nil {
			failures = append(failures, p.sandbox.Client.Patch(ctx, &crd, client.RawPatch(types.MergePatchType, patch)))
		}
	}
	return errors.Join(failures...)
}

func (p *pod) mountSecrets(ctx context.Context) error {
	for _, mount := range p.spec().Containers[0].VolumeMounts {
		for _, volume := range p.spec().Volumes {
			if volume.Name != mount.Name || volume.Secret == nil {
				continue
			}
			secret := &corev1.Secret{}
			if err := p.sandbox.Client.Get(ctx, client.ObjectKey{Namespace: p.deployment.Namespace, Name: volume.Secret.SecretName}, secret); err != nil {
				return err
			}
			if err := process.WriteFiles(filepath.Join(p.root, mount.MountPath), secret.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// args moves the manifest's paths below root, and its listeners to loopback.
func (p *pod) args() (args []string) {
	for _, arg := range p.spec().Containers[0].Args {
		args = append(args, strings.Replace(arg, "=/", "="+p.root+"/", 1))
	}
	return slices.Concat(args, []string{
		fmt.Sprintf("--webhook-port=%d", p.webhookPort), fmt.Sprintf("--health-addr=127.0.0.1:%d", p.healthPort),
		"--webhook-cert-dir=" + filepath.Join(p.root, "tmp/k8s-webhook-server/serving-certs"), "--diagnostics-address=127.0.0.1:0",
	}, p.extraArgs)
}

func (p *pod) env(ctx context.Context) ([]string, error) {
	env := []string{"KUBECONFIG=" + filepath.Join(p.root, "kubeconfig"), "TMPDIR=" + filepath.Join(p.root, "tmp")}
	for _, variable := range p.spec().Containers[0].Env {
		value, err := p.valueOf(ctx, variable)
		if err != nil {
			return nil, err
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

func (p *pod) valueOf(ctx context.Context, variable corev1.EnvVar) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return strings.ReplaceAll(variable.Value, "$(KUBERNETES_SERVICE_HOST)", "127.0.0.1"), nil
	case from.FieldRef != nil:
		fields := map[string]string{"metadata.namespace": p.deployment.Namespace, "metadata.name": p.deployment.Name, "metadata.uid": string(p.deployment.UID)}
		return fields[from.FieldRef.FieldPath], nil
	case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
		return fmt.Sprint(p.spec().Containers[0].Resources.Limits.Memory().Value()), nil
	case from.SecretKeyRef != nil:
		secret := &corev1.Secret{}
		err := p.sandbox.Client.Get(ctx, client.ObjectKey{Namespace: p.deployment.Namespace, Name: from.SecretKeyRef.Name}, secret)
		return string(secret.Data[from.SecretKeyRef.Key]), err
	}
	return "", fmt.Errorf("the sandbox cannot fill in the variable %s", variable.Name)
}
