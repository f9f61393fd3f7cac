package addons

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/workload"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	csiNamespace, csiControllerName, csiNodeName = "vmware-system-csi", "vsphere-csi-controller", "vsphere-csi-node"
	requestTimeout                               = 10 * time.Second
)

// cloudProviderNames are those of its DaemonSet in its own manifests, and in its Helm chart.
var cloudProviderNames = []string{"vsphere-cloud-controller-manager", "vsphere-cpi"}

// workloadContext is one reconcile, with the client of its workload cluster.
type workloadContext struct {
	*context.ControllerContext

	api client.Client
}

// openWorkloadCluster knows its kinds, and so spares each reconcile the discovery.
func openWorkloadCluster(ctx *context.ControllerContext, cluster client.ObjectKey) (client.Client, func(), error) {
	connection, err := workload.Open(ctx, cluster)
	if err != nil {
		return nil, nil, err
	}
	connection.HTTP.Timeout = requestTimeout
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"DaemonSet", "Deployment"} {
		mapper.Add(appsv1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range []string{"ConfigMap", "Secret", "PersistentVolumeClaim"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range []string{"Namespace", "Node", "PersistentVolume"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeRoot)
	}
	api, err := client.New(connection.Config, client.Options{HTTPClient: connection.HTTP, Scheme: clientgoscheme.Scheme, Mapper: mapper})
	return api, connection.Close, err
}

// failed turns the error of a request into an outcome, and returns nil for nil.
func (ctx *workloadContext) failed(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return outcome.Wait(infrav1.UpdateFailedReason, "%s, which changed meanwhile", action).WithGrace(outcome.ShortGrace).WithRetry(outcome.ShortGrace)
	}
	ctx.Logger.Error(err, "A request to the workload cluster failed", "action", action)
	return outcome.Fail(infrav1.UpdateFailedReason, fmt.Errorf("%s in the workload cluster: %s", action, workload.Explain(err))).WithRetry(retryInterval)
}

// read leaves an object that does not exist as it is, with no resourceVersion.
func (ctx *workloadContext) read(object client.Object) error {
	return ctx.failed("reading "+object.GetName(), client.IgnoreNotFound(ctx.api.Get(ctx, client.ObjectKeyFromObject(object), object)))
}

// write creates or changes an object that was read. It sends nothing if nothing changes.
func (ctx *workloadContext) write(object client.Object, change func()) error {
	if object.GetResourceVersion() != "" {
		return ctx.failed("writing "+object.GetName(), loop.Patch(ctx, ctx.api, object, change))
	}
	change()
	return ctx.failed("creating "+object.GetName(), ctx.api.Create(ctx, object))
}

// installed has nil for an add-on that the workload cluster lacks.
type installed struct {
	cloudProvider *appsv1.DaemonSet
	csiController *appsv1.Deployment
}

func findAddons(ctx *workloadContext) (found installed, _ error) {
	for _, name := range cloudProviderNames {
		set := &appsv1.DaemonSet{}
		err := ctx.api.Get(ctx, client.ObjectKey{Namespace: cloudconfig.CloudProviderNamespace, Name: name}, set)
		if err == nil {
			found.cloudProvider = set
			break
		}
		if !apierrors.IsNotFound(err) {
			return found, err
		}
	}
	controller := &appsv1.Deployment{}
	if err := ctx.api.Get(ctx, client.ObjectKey{Namespace: csiNamespace, Name: csiControllerName}, controller); err != nil {
		return found, client.IgnoreNotFound(err)
	}
	found.csiController = controller
	return found, nil
}

// missing counts only the lack of a cloud provider against a cluster, and only if it is meant to have one.
func (i installed) missing(infra *infrav1.VSphereCluster, retry time.Duration) *outcome.Outcome {
	if i.cloudProvider == nil && !ptr.Deref(infra.Spec.Nodes.NoCloudProvider, false) {
		return outcome.Wait(infrav1.WaitingForAddonsReason, "waiting for the cloud provider's DaemonSet, %s in namespace %s",
			strings.Join(cloudProviderNames, " or "), cloudconfig.CloudProviderNamespace).WithRetry(retry)
	}
	if i.csiController == nil {
		return outcome.Wait(infrav1.WaitingForAddonsReason, "CSI gets no settings, since there is no Deployment %s/%s", csiNamespace, csiControllerName).
			WithStatus(metav1.ConditionTrue).WithRetry(retry)
	}
	return nil
}

// settingsVolume returns the volume that an add-on's pods read their files from, or an empty one.
func settingsVolume(pod corev1.PodSpec) corev1.Volume {
	for _, container := range pod.Containers {
		for _, mount := range container.VolumeMounts {
			at := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			if at >= 0 && path.Clean(mount.MountPath) == cloudconfig.MountPath && mount.SubPath == "" {
				return pod.Volumes[at]
			}
		}
	}
	return corev1.Volume{}
}

// withFiles replaces our keys of a ConfigMap's or Secret's data, and keeps any others.
func withFiles[V string | []byte](data map[string]V, files map[string]string) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, data)
	maps.DeleteFunc(merged, func(name string, _ V) bool { return cloudconfig.IsCAFile(name) })
	for name, text := range files {
		merged[name] = V(text)
	}
	return merged
}
