// Package replica deletes the replicas of fastClone that no machine needs any more.
package replica

import (
	stdcontext "context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	// vmsByReplica indexes the VSphereVMs of all namespaces by their record's ReplicaHold.
	vmsByReplica = "vesper.replica"

	sweepsPerGrace = 12
	leastInterval  = 250 * time.Millisecond
)

// Add adds the sweeper, which runs on the leader.
func Add(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	if ctx.ReplicaGracePeriod <= 0 {
		return nil
	}
	if err := loop.Index(ctx, &infrav1.VSphereVM{}, vmsByReplica, holds); err != nil {
		return err
	}
	if err := mgr.Add(&folderKeeper{manager: ctx}); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(running stdcontext.Context) error {
		wait.UntilWithContext(running, func(running stdcontext.Context) {
			ctx.Sessions.SweepReplicas(running, vsphere.Sweep{Now: ctx.Clock.Now(), Grace: ctx.ReplicaGracePeriod, Held: func(hold string) bool {
				return isHeld(running, ctx.Client, hold)
			}})
		}, max(ctx.ReplicaGracePeriod/sweepsPerGrace, leastInterval))
		return nil
	}))
}

func holds(vm *infrav1.VSphereVM) []string {
	if !ptr.Deref(vm.Spec.FastClone, false) {
		return nil
	}
	stored, _ := record.Read(vm) // vCenter is asked too.
	if stored.Replica == "" {
		return nil
	}
	return []string{stored.ReplicaHold()}
}

// isHeld also counts the machines that are paused, or whose VM the account can no longer see.
func isHeld(ctx stdcontext.Context, reader client.Reader, hold string) bool {
	var vms infrav1.VSphereVMList
	err := reader.List(ctx, &vms, client.MatchingFields{vmsByReplica: hold}, client.Limit(1), client.UnsafeDisableDeepCopy)
	return err != nil || len(vms.Items) > 0
}
