// Package controllers is the table of contents of Vesper's controllers. Each lives in a package below this one.
package controllers

import (
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/addons"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/cluster"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/evacuation"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/identity"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/image"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/ipaddress"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/machine"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/nodes"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/replica"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/vm"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/zone"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch

// AddClusterControllerToManager adds the VSphereCluster controller, which also keeps cluster modules
// and the record of failed logins, and protects credentials. clusterControlledType must be a *VSphereCluster.
func AddClusterControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager, clusterControlledType client.Object) error {
	if err := checkControlledType[*infrav1.VSphereCluster](clusterControlledType); err != nil {
		return err
	}
	ctx.Sessions.KeepLoginsIn(connect.NewLoginStore(ctx))
	return errors.Join(cluster.Add(ctx, mgr), identity.AddSecret(ctx, mgr))
}

// AddMachineControllerToManager adds the VSphereMachine controller. controlledType must be a *VSphereMachine.
func AddMachineControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager, controlledType client.Object) error {
	if err := checkControlledType[*infrav1.VSphereMachine](controlledType); err != nil {
		return err
	}
	return machine.Add(ctx, mgr)
}

// AddMachineTemplateControllerToManager adds the controllers that tell the cluster autoscaler what a pool's Nodes are like,
// and the one that makes a Cluster the owner of what its cluster template made.
func AddMachineTemplateControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return errors.Join(machine.AddTemplate(ctx, mgr), machine.AddAutoscaler(ctx, mgr), cluster.AddTemplateObjects(ctx, mgr))
}

// AddVMControllerToManager adds the VSphereVM and VSphereImage controllers, the sweeper of replicas, and the one that records which clusters have moved.
func AddVMControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return errors.Join(vm.Add(ctx, mgr), image.Add(ctx, mgr), replica.Add(ctx, mgr), cluster.AddMoves(ctx, mgr), cluster.AddTombstones(ctx, mgr))
}

// AddVsphereClusterIdentityControllerToManager adds the VSphereClusterIdentity controller.
func AddVsphereClusterIdentityControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return identity.Add(ctx, mgr)
}

// AddVSphereDeploymentZoneControllerToManager adds the VSphereDeploymentZone controller.
func AddVSphereDeploymentZoneControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return zone.Add(ctx, mgr)
}

// AddIPAddressControllerToManager adds the controllers of VSphereIPPools and of the IPAddressClaims on them.
func AddIPAddressControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return ipaddress.Add(ctx, mgr)
}

// AddHostedControlPlaneControllerToManager adds the VSphereHostedControlPlane controller, which starts once it has its role.
func AddHostedControlPlaneControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return hosted.Add(ctx, mgr)
}

// AddNodeControllerToManager adds the controllers of the workload clusters' Nodes.
func AddNodeControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return nodes.Add(ctx, mgr)
}

// AddEvacuationControllerToManager adds the controller that has machines replaced to empty their hosts.
func AddEvacuationControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return evacuation.Add(ctx, mgr)
}

// AddAddonsControllerToManager adds the controller that gives the workload clusters' cloud provider and CSI their settings.
func AddAddonsControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	return addons.Add(ctx, mgr)
}

// Reconciler keeps a cluster's cluster modules.
type Reconciler = cluster.ModuleReconciler

// NewReconciler returns a Reconciler that works on vCenter.
func NewReconciler(ctx *context.ControllerContext) Reconciler {
	return cluster.NewModuleReconciler(ctx)
}

func checkControlledType[T client.Object](controlledType client.Object) error {
	if want, ok := controlledType.(T); !ok {
		return fmt.Errorf("the controlled type must be %T, not %T", want, controlledType)
	}
	return nil
}
