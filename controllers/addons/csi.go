package addons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

const (
	// csiEnvironmentSecret is where a cluster that was made without spec.addons has the account that makes VMs.
	csiEnvironmentSecret = "vsphere-csi-env" //nolint:gosec // A name, not a credential.
	topologyVariable     = "CSI_TOPOLOGY"
)

// topologyFlags take their value from CSI's Secret. The templates have them so too, or applying those again would switch topology off.
var topologyFlags = []string{"--feature-gates=Topology=$(" + topologyVariable + ")", "--strict-topology=$(" + topologyVariable + ")"}

func configureCSI(ctx *workloadContext, controller *appsv1.Deployment, s settings) error {
	source := settingsVolume(controller.Spec.Template.Spec).Secret
	if source == nil || len(source.Items) > 0 {
		return fmt.Errorf("Deployment %s/%s must mount a whole Secret at %s", controller.Namespace, controller.Name, cloudconfig.MountPath) //nolint:staticcheck // It is a kind.
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: source.SecretName}}
	config, err := readCSIConfig(ctx, secret)
	if err != nil {
		return fmt.Errorf("Secret %s/%s: %w", secret.Namespace, secret.Name, err) //nolint:staticcheck // It is a kind.
	}
	files, omitted, err := csiFiles(ctx, config, s)
	if err != nil {
		return err
	}
	if err := ctx.write(secret, func() { secret.Data = withFiles(secret.Data, files) }); err != nil {
		return err
	}
	restarted := outcome.Of(restartCSI(ctx, controller, secret, config.Topology()), infrav1.UpdateFailedReason)
	if o := merge(omitted, restarted); o != nil {
		return o
	}
	return nil
}

// csiFiles brings config up to date. omitted says which settings CSI cannot get.
func csiFiles(ctx *workloadContext, config *cloudconfig.CSI, s settings) (_ map[string]string, omitted *outcome.Outcome, _ error) {
	unchanged, err := setTopology(ctx, config, s)
	if err != nil {
		return nil, nil, err
	}
	vcenters, err := keepPlacesOfNodes(ctx, s, config.Listed())
	if err != nil {
		return nil, nil, err
	}
	taken, leftOut := config.Fit(vcenters)
	return config.Files(taken), merge(unchanged, reportLeftOut(leftOut)), nil
}

func readCSIConfig(ctx *workloadContext, secret *corev1.Secret) (*cloudconfig.CSI, error) {
	if err := ctx.read(secret); err != nil {
		return nil, err
	}
	text := secret.Data[cloudconfig.CSIFile]
	if len(text) == 0 {
		if err := checkClusterIDIsKnown(ctx); err != nil {
			return nil, err
		}
	}
	return cloudconfig.ParseCSI(text)
}

func reportLeftOut(leftOut []cloudconfig.VCenter) *outcome.Outcome {
	if len(leftOut) == 0 {
		return nil
	}
	return outcome.Fail(infrav1.VCenterLeftOutReason, fmt.Errorf("CSI does not get %s, so Nodes there have no volumes: it takes one vCenter without topology, and with it %d of different host names",
		strings.Join(lists.Map(leftOut, cloudconfig.VCenter.Address), " and "), cloudconfig.MaxCSIVCenters))
}

func restartCSI(ctx *workloadContext, controller *appsv1.Deployment, secret *corev1.Secret, topology []string) error {
	template := &controller.Spec.Template
	if template.Annotations[infrav1.SettingsVersionAnnotation] != secret.ResourceVersion {
		if err := emptyEnvironmentSecret(ctx); err != nil {
			return err
		}
	}
	err := restart(ctx, controller, func() {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, infrav1.SettingsVersionAnnotation, secret.ResourceVersion)
		addTopologyFlags(&template.Spec, secret.Name, len(topology) > 0)
	})
	if err := cmp.Or(err, awaitDeployment(controller)); err != nil {
		return err
	}
	return restartNodePlugIn(ctx, topology)
}

// restartNodePlugIn must follow the controller. A plug-in asks for its Node's topology once, as it starts, and an old controller would still give the old answer.
func restartNodePlugIn(ctx *workloadContext, topology []string) (err error) {
	plugIn := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: csiNodeName}}
	if err := ctx.read(plugIn); err != nil || plugIn.ResourceVersion == "" {
		return err
	}
	if categories := strings.Join(topology, ","); plugIn.Spec.Template.Annotations[infrav1.TopologyCategoriesAnnotation] != categories {
		err = restart(ctx, plugIn, func() {
			metav1.SetMetaDataAnnotation(&plugIn.Spec.Template.ObjectMeta, infrav1.TopologyCategoriesAnnotation, categories)
		})
	}
	return cmp.Or(err, awaitDaemonSet(plugIn))
}

// emptyEnvironmentSecret does not delete it, since the pods may name it.
func emptyEnvironmentSecret(ctx *workloadContext) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: csiEnvironmentSecret}}
	if err := ctx.read(secret); err != nil || len(secret.Data) == 0 {
		return err
	}
	return ctx.write(secret, func() { secret.Data = nil })
}

// addTopologyFlags changes a provisioner that needs topology, or has flags of its own for it. Of two flags, the later counts.
func addTopologyFlags(pod *corev1.PodSpec, secretName string, needed bool) {
	at := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "csi-provisioner" })
	if at < 0 || slices.Contains(pod.Containers[at].Args, topologyFlags[0]) {
		return
	}
	provisioner := &pod.Containers[at]
	if !needed && !slices.ContainsFunc(provisioner.Args, func(arg string) bool { return strings.Contains(arg, "Topology=") }) {
		return
	}
	provisioner.Args = append(provisioner.Args, topologyFlags...)
	provisioner.Env = append(provisioner.Env, corev1.EnvVar{Name: topologyVariable, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secretName}, Key: cloudconfig.CSITopologyKey},
	}})
}
