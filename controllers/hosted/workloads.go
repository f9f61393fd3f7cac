package hosted

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// workload is one component's StatefulSet or Deployment.
type workload struct {
	component hosted.Component
	condition string
	size      int32
	// present is nil if there is none. Once wanted is applied, it is that.
	wanted, present client.Object
	// changed means that applying wanted would replace pods, and held that this reconcile keeps the present template.
	changed, held bool
	// stopped means that it may have no pods.
	stopped bool
	// err keeps it from being applied, or is why that failed.
	err error
}

func (w *workload) replacesPods() bool { return w.changed && !w.held }

type workloads struct{ etcd, apiServer, controllerManager, scheduler *workload }

// all has them in the order in which they are applied.
func (w workloads) all() []*workload {
	return []*workload{w.etcd, w.apiServer, w.controllerManager, w.scheduler}
}

// shape is what a StatefulSet and a Deployment have in common.
type shape struct {
	template *corev1.PodTemplateSpec
	replicas **int32
	// rolledOut means that no pod is left to be replaced.
	rolledOut bool
}

func shapeOf(object client.Object) shape {
	if o, ok := object.(*appsv1.StatefulSet); ok {
		return shape{&o.Spec.Template, &o.Spec.Replicas, o.Status.ObservedGeneration == o.Generation && o.Status.UpdatedReplicas == o.Status.Replicas}
	}
	o, _ := object.(*appsv1.Deployment)
	return shape{&o.Spec.Template, &o.Spec.Replicas, o.Status.ObservedGeneration == o.Generation && o.Status.UpdatedReplicas == o.Status.Replicas}
}

// planWorkloads renders the four servers, and compares them with those that are there.
func planWorkloads(ctx *objects.Context, s etcd.State, secrets *secrets, stopAll bool) (all workloads) {
	plan := func(c hosted.Component, condition string, size int32, wanted client.Object) *workload {
		// etcd goes on running while some member has the data, which a snapshot can still save.
		w := &workload{component: c, condition: condition, size: size, wanted: wanted, stopped: stopAll || c != hosted.Etcd && s.MayBeEmpty()}
		w.present, w.err = ctx.Present(wanted)
		if w.err == nil {
			w.err = objects.NotAllowed(s.CheckAllowed(c))
		}
		if w.err == nil {
			w.err = addDigests(ctx, secrets, wanted)
		}
		w.changed = w.err == nil && w.present != nil && templateDigest(w.present) != templateDigest(wanted)
		return w
	}
	replicas := ptr.Deref(s.Spec.Replicas, 1)
	all.apiServer = plan(hosted.APIServer, infrav1.APIServerReadyCondition, replicas, hosted.APIServerDeployment(s.Plane))

	set, err := etcd.StatefulSet(ctx, s, stopAll)
	all.etcd = plan(hosted.Etcd, infrav1.EtcdReadyCondition, s.Data.Members, set)
	all.etcd.err = cmp.Or(all.etcd.err, err)
	version := oldestAPIServer(s, all.apiServer)
	all.controllerManager = plan(hosted.ControllerManager, infrav1.ControllerManagerReadyCondition, replicas, hosted.ControllerManagerDeployment(s.Plane, version))
	all.scheduler = plan(hosted.Scheduler, infrav1.SchedulerReadyCondition, replicas, hosted.SchedulerDeployment(s.Plane, version))
	return all
}

// oldestAPIServer is the version that the others may have, which is how an upgrade goes API server first.
func oldestAPIServer(s etcd.State, apiServer *workload) string {
	versions := []string{hosted.Version(s.Spec.Version)}
	if apiServer.present != nil {
		versions = append(versions, shapeOf(apiServer.present).template.Annotations[hosted.VersionAnnotation])
	}
	for _, pod := range s.Pods[hosted.APIServer] {
		if hosted.IsLive(pod) {
			versions = append(versions, pod.Annotations[hosted.VersionAnnotation])
		}
	}
	return slices.MinFunc(slices.DeleteFunc(versions, func(v string) bool { return v == "" }), hosted.CompareVersions)
}

// addDigests annotates the pod template with the Secrets that it mounts, so that a change to one replaces its pods and no others.
// It then annotates the workload with that template.
func addDigests(ctx *objects.Context, secrets *secrets, wanted client.Object) error {
	template := shapeOf(wanted).template
	var contents []map[string][]byte
	for _, volume := range template.Spec.Volumes {
		if volume.Secret != nil {
			mounted, err := secrets.get(ctx, volume.Secret.SecretName)
			if err != nil {
				return err
			}
			contents = append(contents, mounted.Data)
		}
	}
	template.Annotations[hosted.MountsAnnotation] = hosted.DigestOf(contents)
	wanted.SetAnnotations(map[string]string{hosted.TemplateAnnotation: hosted.DigestOf(template)})
	return nil
}

func templateDigest(object client.Object) string {
	return object.GetAnnotations()[hosted.TemplateAnnotation]
}

// apply writes all but a held template, so that scaling never waits.
func (w *workload) apply(ctx *objects.Context, plane hosted.Plane) error {
	wanted := shapeOf(w.wanted)
	if w.stopped {
		*wanted.replicas = new(int32(0))
	}
	if w.held {
		*wanted.template = *shapeOf(w.present).template
		w.wanted.GetAnnotations()[hosted.TemplateAnnotation] = templateDigest(w.present)
		w.wanted.SetResourceVersion(w.present.GetResourceVersion()) // A stale cache must not bring an old template back.
	}
	if err := ctx.Apply(w.wanted); err != nil {
		return err
	}
	w.present = w.wanted
	return ctx.Apply(hosted.Budget(plane, w.component, w.size))
}
