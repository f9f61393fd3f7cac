package addons

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/workload"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

const csiConfigSecret = "vsphere-config-secret" //nolint:gosec // A name, not a credential.

func isHosted(owner *clusterv1.Cluster) bool {
	return owner.Spec.ControlPlaneRef.Kind == "VSphereHostedControlPlane"
}

// configureHostedCSI writes CSI's settings into the management cluster, where the hosted controller finds them.
// No add-on of the workload cluster gets any, since its admin could install one just to read the account.
func configureHostedCSI(ctx *workloadContext, owner *clusterv1.Cluster, s settings) error {
	if !isHosted(owner) {
		return errors.New("addons.hostedCSI needs a Cluster whose control plane is a VSphereHostedControlPlane")
	}
	secret, err := readHostedSettings(ctx, owner)
	if err != nil {
		return err
	}
	config, leftovers, err := readHostedConfig(ctx, secret)
	if err != nil {
		return err
	}
	files, omitted, err := csiFiles(ctx, config, s)
	if err != nil {
		return err
	}
	if err := writeHostedSettings(ctx, owner, secret, files); err != nil {
		return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	restarted := awaitHostedCSI(ctx, owner, secret)
	if restarted == nil {
		restarted = restartNodePlugIn(ctx, config.Topology())
	}
	if o := merge(leftovers, omitted, outcome.Of(restarted, infrav1.UpdateFailedReason)); o != nil {
		return o
	}
	return nil
}

// readHostedSettings returns one without a resourceVersion if there is none.
func readHostedSettings(ctx *workloadContext, owner *clusterv1.Cluster) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: hosted.Plane{Cluster: owner}.Name(hosted.CSISettings)}}
	if err := ctx.APIReader.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return secret, client.IgnoreNotFound(err)
	}
	if secret.Labels[clusterv1.ClusterNameLabel] != owner.Name {
		return nil, fmt.Errorf("the Secret %s is not this cluster's, since it lacks the label %s=%s", secret.Name, clusterv1.ClusterNameLabel, owner.Name)
	}
	return secret, nil
}

// readHostedConfig never takes a cluster-id from what the workload cluster's admin can write. With another cluster's, CSI would disown that one's volumes.
func readHostedConfig(ctx *workloadContext, secret *corev1.Secret) (_ *cloudconfig.CSI, leftovers *outcome.Outcome, _ error) {
	system := &corev1.Namespace{}
	if err := ctx.api.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return nil, nil, notConnected(workload.Explain(err))
	}
	found, err := findOwnController(ctx)
	if err != nil {
		return nil, nil, err
	}
	text := secret.Data[cloudconfig.CSIFile]
	if found != "" && len(text) == 0 {
		return nil, nil, fmt.Errorf("CSI's controller has run in the workload cluster, which has %s: put its cluster-id under [Global] in the key %s of a Secret %s",
			found, cloudconfig.CSIFile, secret.Name)
	}
	if found != "" {
		leftovers = outcome.Fail(infrav1.InvalidAddonSettingsReason, fmt.Errorf("CSI's controller is hosted, so delete %s in the workload cluster", found))
	}
	config, err := cloudconfig.ParseCSI(text)
	if err != nil {
		return nil, nil, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	config.Default("cluster-id", string(system.UID))
	config.Default("cluster-distribution", "VanillaK8S") // Without one, the syncer asks the cluster that its pod is in.
	return config, leftovers, nil
}

// findOwnController names what a controller in the workload cluster has left there, or returns "".
func findOwnController(ctx *workloadContext) (string, error) {
	var found []string
	for _, object := range []client.Object{
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: csiControllerName}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: csiConfigSecret}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: csiNamespace, Name: clusterIDConfigMap}},
	} {
		if err := ctx.read(object); err != nil {
			return "", err
		}
		if object.GetResourceVersion() != "" {
			found = append(found, fmt.Sprintf("%s %s/%s", reflect.TypeOf(object).Elem().Name(), csiNamespace, object.GetName()))
		}
	}
	return strings.Join(found, ", "), nil
}

// writeHostedSettings gives them to the Cluster, so that the cluster-id outlasts a control plane.
func writeHostedSettings(ctx *workloadContext, owner *clusterv1.Cluster, secret *corev1.Secret, files map[string]string) error {
	change := func() {
		secret.Labels = labels.Merge(secret.Labels, hosted.Plane{Cluster: owner}.Labels(hosted.CSISettings))
		secret.OwnerReferences = util.EnsureOwnerRef(secret.OwnerReferences,
			metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: owner.Name, UID: owner.UID})
		secret.Data = withFiles(secret.Data, files)
	}
	if secret.ResourceVersion != "" {
		return loop.Patch(ctx, ctx.Client, secret, change)
	}
	change()
	return ctx.Client.Create(ctx, secret)
}

// awaitHostedCSI waits while any pod has earlier settings.
func awaitHostedCSI(ctx *workloadContext, owner *clusterv1.Cluster, secret *corev1.Secret) error {
	controller, name := &appsv1.Deployment{}, hosted.Plane{Cluster: owner}.Name(hosted.CSIController)
	if err := ctx.APIReader.Get(ctx, loop.KeyInNamespace(owner, name), controller); client.IgnoreNotFound(err) != nil {
		return err
	}
	if controller.Spec.Template.Annotations[infrav1.SettingsVersionAnnotation] != secret.ResourceVersion {
		return outcome.Wait(infrav1.AddonsRestartingReason, "waiting for the control plane to give Deployment %s its present settings", name).WithRetry(retryInterval)
	}
	return awaitDeployment(controller)
}

// stopHostedCSI hides the settings from the hosted controller, which then deletes the pods. The Secret stays, for its cluster-id.
func stopHostedCSI(ctx *workloadContext, owner *clusterv1.Cluster) error {
	if !isHosted(owner) {
		return nil
	}
	secret := &corev1.Secret{}
	err := ctx.APIReader.Get(ctx, loop.KeyInNamespace(owner, hosted.Plane{Cluster: owner}.Name(hosted.CSISettings)), secret)
	if err != nil || secret.Labels[hosted.ComponentLabel] != string(hosted.CSISettings) {
		return client.IgnoreNotFound(err)
	}
	return loop.Patch(ctx, ctx.Client, secret, func() { delete(secret.Labels, infrav1.HostedLabel) })
}
