package controllers

import (
	"cmp"
	stdcontext "context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/clustermodule"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedeployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspheremachinetemplates,verbs=get;list;watch

// Reconciler keeps a cluster's cluster modules: one for each control plane or MachineDeployment and compute cluster.
type Reconciler struct {
	*context.ControllerContext

	ClusterModuleService clustermodule.Service
}

// NewReconciler returns a Reconciler that works on vCenter.
func NewReconciler(ctx *context.ControllerContext) Reconciler {
	return Reconciler{ControllerContext: ctx, ClusterModuleService: clustermodule.NewService()}
}

// Reconcile brings vCenter and spec.clusterModules into line, and sets ClusterModulesReady. The caller saves the
// VSphereCluster, after an error too. Each call makes at most one module, so that it is saved before the next.
func (r Reconciler) Reconcile(ctx *context.ClusterContext) (reconcile.Result, error) {
	cluster := ctx.VSphereCluster
	r.recall(ctx)
	var again bool
	var err error
	switch {
	case !cluster.DeletionTimestamp.IsZero() || r.NodeAntiAffinity && ptr.Deref(cluster.Spec.DisableClusterModule, false):
		err = r.remove(ctx, func(infrav1.ClusterModule) bool { return true })
	case !r.NodeAntiAffinity:
		conditions.Delete(cluster, infrav1.ClusterModulesReadyCondition)
		return reconcile.Result{}, nil
	case !supportsModules(cluster):
		err = outcome.Wait(infrav1.InvalidVCenterVersionReason, "cluster modules need vCenter 7 or later, and this is %s: "+
			"machines run without anti-affinity; set disableClusterModule to accept that", cluster.Status.VCenterVersion)
	default:
		again, err = r.converge(ctx)
	}
	o := cmp.Or(vCenterOutcome(err), outcome.Of(err, clusterv1.NotReadyReason))
	outcome.Set(cluster, infrav1.ClusterModulesReadyCondition, clusterv1.ReadyReason, o)
	if o != nil {
		return reconcile.Result{}, o
	}
	if again {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	return reconcile.Result{}, nil
}

func supportsModules(cluster *infrav1.VSphereCluster) bool {
	v, err := version.ParseGeneric(cluster.Status.VCenterVersion)
	return err == nil && v.Major() >= 7
}

// recall records the modules that were made, but whose record was never saved or has been overwritten.
func (r Reconciler) recall(ctx *context.ClusterContext) {
	modules := &ctx.VSphereCluster.Spec.ClusterModules
	for _, made := range r.ClusterModuleService.Created(ctx) {
		if !slices.ContainsFunc(*modules, func(m infrav1.ClusterModule) bool { return m.ModuleUUID == made.ModuleUUID }) {
			*modules = append(*modules, made)
		}
	}
}

func (r Reconciler) converge(ctx *context.ClusterContext) (again bool, _ error) {
	demand, err := r.demand(ctx)
	if err != nil {
		return false, err
	}
	if err := r.verify(ctx); err != nil {
		return false, err
	}
	removal := r.remove(ctx, func(m infrav1.ClusterModule) bool { return !demand.groups[groupOfModule(m)] })
	var failures []error
	for _, wanted := range demand.modules {
		if recordedModule(ctx.VSphereCluster, wanted) != "" {
			continue
		}
		// One compute cluster's trouble must not hold back another's machines.
		err := r.create(ctx, wanted)
		if err == nil {
			return true, removal
		}
		failures = append(failures, err)
	}
	return false, errors.Join(append(failures, removal)...)
}

// verify drops the records of modules that someone has deleted, and completes those that CAPV wrote.
func (r Reconciler) verify(ctx *context.ClusterContext) error {
	modules := ctx.VSphereCluster.Spec.ClusterModules
	if len(modules) == 0 {
		return nil
	}
	existing, err := r.ClusterModuleService.List(ctx)
	if err != nil {
		return err
	}
	for i, m := range modules {
		modules[i].ComputeCluster = cmp.Or(existing[m.ModuleUUID], m.ComputeCluster)
	}
	return r.remove(ctx, func(m infrav1.ClusterModule) bool { return existing[m.ModuleUUID] == "" })
}

// remove deletes the chosen modules. A record goes only when its module has.
func (r Reconciler) remove(ctx *context.ClusterContext, chosen func(infrav1.ClusterModule) bool) error {
	var failures []error
	spec := &ctx.VSphereCluster.Spec
	spec.ClusterModules = slices.DeleteFunc(spec.ClusterModules, func(m infrav1.ClusterModule) bool {
		if !chosen(m) {
			return false
		}
		err := r.ClusterModuleService.Remove(ctx, m.ModuleUUID)
		failures = append(failures, err)
		return err == nil
	})
	return errors.Join(failures...)
}

func (r Reconciler) create(ctx *context.ClusterContext, key moduleKey) error {
	module, err := r.ClusterModuleService.Create(ctx, infrav1.ClusterModule{
		ControlPlane:     new(key.controlPlane),
		TargetObjectName: cmp.Or(key.deployment, ctx.Cluster.Spec.ControlPlaneRef.Name, ctx.Cluster.Name),
		ComputeCluster:   key.computeCluster,
	})
	if errors.Is(err, vsphere.ErrAnswerLost) {
		// It cannot be told from someone else's new module, so it stays.
		err = fmt.Errorf("%w; an empty module may be left in vCenter, where it does no harm", err)
		loop.Warn(r.Recorder, ctx.VSphereCluster, "ClusterModuleMayBeLeft", err.Error())
	}
	if err != nil {
		return err
	}
	ctx.VSphereCluster.Spec.ClusterModules = append(ctx.VSphereCluster.Spec.ClusterModules, module)
	return nil
}

// PopulateWatchesOnController makes the VSphereCluster controller wake for whatever adds or ends the need for a module.
func (r Reconciler) PopulateWatchesOnController(controller controller.Controller) error {
	if !r.NodeAntiAffinity {
		return nil
	}
	forDeployment := enqueue(func(ctx stdcontext.Context, md *clusterv1.MachineDeployment) []reconcile.Request {
		return vsphereClusterFor(ctx, r.Client, md, md.Spec.ClusterName)
	})
	templateChanged := loop.Differs(func(md *clusterv1.MachineDeployment) string { return md.Spec.Template.Spec.InfrastructureRef.Name })
	return errors.Join(
		controller.Watch(source.Kind[client.Object](r.Cache, &clusterv1.MachineDeployment{}, forDeployment, templateChanged)),
		controller.Watch(source.Kind[client.Object](r.Cache, &infrav1.VSphereVM{}, enqueue(r.forVM), loop.Differs(moduleNeedOf))),
	)
}
