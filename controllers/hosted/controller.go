// Package hosted runs the control planes of VSphereHostedControlPlanes as pods in the management cluster.
package hosted

import (
	"cmp"
	stdcontext "context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vpa"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// These make a role of their own, which clusterctl does not install.
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherehostedcontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherehostedcontrolplanes/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherehostedcontrolplanes/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;delete
// +kubebuilder:rbac:groups="",resources=secrets;services;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=cronjobs;jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=autoscaling.k8s.io,resources=verticalpodautoscalers,verbs=get;list;watch;create;patch;delete

const (
	controllerName = "vspherehostedcontrolplane"
	concurrency    = 20
	// The role is looked for this often while the feature gate is on, and while it is off.
	rolePoll, idleRolePoll = 5 * time.Second, time.Minute
)

type controlPlane = infrav1.VSphereHostedControlPlane

// Add adds the VSphereHostedControlPlane controller. It starts once its role is granted,
// so that a missing role stops nothing else, and whatever the feature gate says, which an upgrade may turn off.
func Add(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	kinds := runtime.NewSchemeBuilder(appsv1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme, discoveryv1.AddToScheme,
		networkingv1.AddToScheme, vpa.AddToScheme)
	if err := kinds.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	r := &reconciler{ControllerContext: ctx.ForController(mgr, controllerName), slots: &updateSlots{ControllerManagerContext: ctx}}
	return mgr.Add(manager.RunnableFunc(func(running stdcontext.Context) error {
		if !r.awaitRole(running) {
			return nil
		}
		if err := r.start(mgr); err != nil {
			return fmt.Errorf("starting the controller of hosted control planes: %w", err)
		}
		return nil
	}))
}

type reconciler struct {
	*context.ControllerContext

	// labelled has only the objects with infrav1.HostedLabel, and cached reads from it. live has no cache.
	labelled     cache.Cache
	cached, live client.Client
	controller   controller.Controller

	slots   *updateSlots
	applied loop.PerObject[objects.Applied]
	image   managerImage

	mu                 sync.Mutex
	watchesAutoscalers bool
	watchesPolicies    bool
}

// awaitRole is false if the manager stops first. Without the feature gate, a missing role is as it should be.
func (r *reconciler) awaitRole(ctx stdcontext.Context) bool {
	var last string
	expected, interval := r.HostedControlPlanes.Enabled, idleRolePoll
	if expected {
		interval = rolePoll
	}
	return wait.PollUntilContextCancel(ctx, interval, true, func(ctx stdcontext.Context) (bool, error) {
		err := access.CheckHostedRole(ctx, r.APIReader, r.WatchNamespace)
		if expected && err != nil && err.Error() != last {
			last = err.Error()
			r.Logger.Error(err, "Hosted control planes wait")
		}
		return err == nil, nil
	}) == nil
}

func (r *reconciler) start(mgr manager.Manager) (err error) {
	options := cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{infrav1.HostedLabel: "true"}), DefaultTransform: dropUnread,
	}
	if r.WatchNamespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{r.WatchNamespace: {}}
	}
	r.labelled, err = cache.New(mgr.GetConfig(), options)
	if err != nil {
		return err
	}
	clientOptions := client.Options{HTTPClient: options.HTTPClient, Scheme: options.Scheme, Mapper: options.Mapper}
	r.live, err = client.New(mgr.GetConfig(), clientOptions)
	if err != nil {
		return err
	}
	clientOptions.Cache = &client.CacheOptions{Reader: r.labelled}
	r.cached, err = client.New(mgr.GetConfig(), clientOptions)
	if err != nil {
		return err
	}
	r.controller, err = controller.NewUnmanaged(controllerName, controller.Options{Reconciler: r.newLoop(), MaxConcurrentReconciles: concurrency, Logger: r.Logger})
	if err != nil {
		return err
	}
	return cmp.Or(r.watch(), errors.Join(mgr.Add(r.labelled), mgr.Add(r.controller)))
}

func (r *reconciler) newLoop() *loop.Loop[*controlPlane] {
	l := loop.New(r.ControllerContext, infrav1.HostedControlPlaneFinalizer, r.withClients(r.sync), r.withClients(r.delete))
	l.Condition, l.OKReason, l.FailReason = clusterv1.ReadyCondition, clusterv1.ReadyReason, clusterv1.NotReadyReason
	l.ClusterName, l.Paused = loop.ClusterName, forgetMetrics
	l.Forget = func(key client.ObjectKey) {
		r.applied.Drop(key)
		forgetMetrics(key)
	}
	return l
}

func (r *reconciler) withClients(step func(*objects.Context) error) func(*loop.Reconcile[*controlPlane]) error {
	return func(current *loop.Reconcile[*controlPlane]) error {
		applied := r.applied.Of(client.ObjectKeyFromObject(current.Object))
		return step(&objects.Context{Reconcile: current, Cached: r.cached, Live: r.live, Clock: r.Clock, Applied: applied, Allowed: r.HostedControlPlanes.Allowed})
	}
}

// dropUnread keeps out of the cache what no reconcile reads.
func dropUnread(item any) (any, error) {
	if pod, ok := item.(*corev1.Pod); ok {
		pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork}
	}
	return cache.TransformStripManagedFields()(item)
}
