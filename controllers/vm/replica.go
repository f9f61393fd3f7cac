package vm

import (
	"errors"
	"time"

	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// staleRetry outlasts the inventory's shortest cache.
const staleRetry = time.Second

// explainReplica gives a reason to what keeps a VM with fastClone from its replica, and passes other errors on.
func explainReplica(vm *infrav1.VSphereVM, err error) error {
	if _, pending := errors.AsType[*vsphere.ReplicaPendingError](err); pending {
		return progress(vm, infrav1.WaitingForReplicaReason, err.Error())
	}
	if _, failed := errors.AsType[*vsphere.ReplicaError](err); failed {
		return outcome.Fail(infrav1.ReplicaFailedReason, err)
	}
	if errors.Is(err, vsphere.ErrReplicaStale) {
		return progress(vm, infrav1.WaitingForReplicaReason, err.Error()).WithRetry(staleRetry)
	}
	return err
}

func notLinked(why string) *outcome.Outcome {
	return outcome.Wait(infrav1.CannotLinkReason, "the VM is a full clone in spite of fastClone: %s", why)
}

// warnNotLinked takes the record of the last attempt, and the cause that the next one has.
func warnNotLinked(ctx *context.VMContext, stored record.Record, why string) {
	if why != "" && why != stored.NotLinked {
		loop.Warn(ctx.Recorder, ctx.VSphereVM, infrav1.CannotLinkReason, notLinked(why).Message)
	}
}

func reportLink(vm *infrav1.VSphereVM, stored record.Record) {
	vm.Status.Replica = stored.Replica
	if stored.NotLinked != "" {
		outcome.Set(vm, infrav1.FastClonedCondition, "", notLinked(stored.NotLinked))
	} else if vm.Spec.FastClone != nil {
		conditions.Delete(vm, infrav1.FastClonedCondition)
	}
}
