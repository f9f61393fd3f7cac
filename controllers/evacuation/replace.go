package evacuation

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/evacuation"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// tryToReplace asks vCenter again first, since the VM's condition may be older than a cancelled task or a change to DRS.
// It returns nil if the machine holds nothing up after all, and a failure if it cannot be replaced.
func (r *reconciler) tryToReplace(ctx *context.ControllerContext, c *evacuation.Cluster, candidate evacuation.Candidate) *outcome.Outcome {
	key, vm := client.ObjectKeyFromObject(c.Infra), candidate.VM
	to, requests := access.OfVM(vm.Spec, c.Infra), evacuation.RequestsFor(c.Infra, vm, ctx.Clock.Now())
	server, handle := to.Target(false).Server, r.handleFor(key, vm)
	if o := connect.Dial(ctx, vm.Namespace, handle, to); o != nil {
		return outcome.Wait(infrav1.WaitingForVCenterReason, "%s", o.Message)
	}
	turn := r.promises.turnOn(server)
	if !turn.TryLock() { // Waiting for a slow vCenter would take the workers of the others.
		return outcome.Wait(infrav1.WaitingForVCenterReason, "waiting for another cluster to look for room on %s", server)
	}
	defer turn.Unlock()
	prospect, err := handle.Prospect(ctx, vm, requests.Names(), r.promises.on(server, ctx.Clock.Now()))
	automatic := prospect.EnteringMaintenance && c.Infra.Spec.HostEvacuation.Mode == infrav1.AutomaticEvacuation
	switch {
	case connect.Outcome(err) != nil:
		return outcome.Wait(infrav1.WaitingForVCenterReason, "%v", err)
	case err != nil:
		return outcome.Fail(infrav1.EvacuationBlockedReason, fmt.Errorf("%s holds up host %s, and cannot be checked: %w", vm.Name, vm.Status.Host, err))
	case len(prospect.Pins) == 0 || !automatic && requests.For(prospect.Host) == nil:
		return nil
	case prospect.Nowhere != "":
		return outcome.Fail(infrav1.EvacuationBlockedReason, fmt.Errorf("%s holds up host %s, and %s", vm.Name, prospect.Host, prospect.Nowhere))
	}
	if err := checkDeletable(ctx, candidate); err != nil {
		return outcome.Fail(infrav1.EvacuationBlockedReason, fmt.Errorf("%s holds up host %s, and its Machine cannot be deleted: %w", vm.Name, prospect.Host, err))
	}
	if err := replace(ctx, candidate, prospect); err != nil {
		return retry(err)
	}
	r.promises.give(key, server, prospect.Destination, ctx.Clock.Now())
	return outcome.Wait(infrav1.ReplacingMachineReason, "replacing Machine %s, of host %s", candidate.Machine.Name, prospect.Host)
}

func (r *reconciler) handleFor(cluster client.ObjectKey, vm *infrav1.VSphereVM) *vsphere.Handle {
	handles := r.handles.Of(cluster)
	if *handles == nil {
		*handles = map[string]*vsphere.Handle{}
	}
	if (*handles)[vm.Name] == nil {
		(*handles)[vm.Name] = r.Sessions.NewHandle(r.waker.For(cluster))
	}
	return (*handles)[vm.Name]
}

// checkDeletable comes before the mark, which a refused deletion would have set and withdrawn without end.
func checkDeletable(ctx *context.ControllerContext, candidate evacuation.Candidate) error {
	if candidate.Method != evacuation.Delete {
		return nil
	}
	return ctx.Client.Delete(ctx, candidate.Machine.DeepCopy(), client.DryRunAll)
}

// replace marks the Machine first, so that a restart finds the replacement under way.
func replace(ctx *context.ControllerContext, candidate evacuation.Candidate, prospect vsphere.Prospect) error {
	machine := candidate.Machine
	err := loop.Patch(ctx, ctx.Client, machine, func() {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, infrav1.EvacuatingAnnotation, prospect.Host)
		if candidate.Method == evacuation.Remediate {
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, clusterv1.RemediateMachineAnnotation, "")
		}
	})
	if err == nil && candidate.Method == evacuation.Delete {
		err = ctx.Client.Delete(ctx, machine, client.Preconditions{UID: &machine.UID})
	}
	if err != nil {
		return fmt.Errorf("having Machine %s replaced: %w", machine.Name, err)
	}
	why := strings.Join(prospect.Pins, "; ")
	ctx.Logger.Info("Replacing a Machine to empty its host", "Machine", machine.Name, "host", prospect.Host, "cause", why)
	ctx.Recorder.Eventf(machine, nil, corev1.EventTypeNormal, infrav1.ReplacingMachineReason, "Evacuate", "replacing it to empty host %s", prospect.Host)
	return nil
}

// withdraw takes back a request that Cluster API has not acted on. Its health check then passes the Machine again.
func withdraw(ctx *context.ControllerContext, machine *clusterv1.Machine) error {
	host := machine.Annotations[infrav1.EvacuatingAnnotation]
	if err := loop.Update(ctx, machine, func() {
		delete(machine.Annotations, infrav1.EvacuatingAnnotation)
		delete(machine.Annotations, clusterv1.RemediateMachineAnnotation)
	}); err != nil {
		return fmt.Errorf("withdrawing the replacement of Machine %s: %w", machine.Name, err)
	}
	ctx.Recorder.Eventf(machine, nil, corev1.EventTypeNormal, infrav1.ReplacementWithdrawnReason, "Evacuate", "it is no longer to be replaced to empty host %.255s", host)
	return nil
}
