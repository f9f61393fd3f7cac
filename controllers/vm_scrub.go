package controllers

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// scrubbingWhileRunning reports whether the VM's only task is one that leaves it ready.
func (p *vmPass) scrubbingWhileRunning() bool {
	vm := p.seen.VM
	return p.seen.Task.Operation == vsphere.Scrub && !p.deleting() && vm != nil && vm.Power == vsphere.PoweredOn
}

// scrub takes the bootstrap data off a running VM whose Node has joined.
func (p *vmPass) scrub() error {
	vm, task := p.VSphereVM, p.seen.Task
	switch {
	case p.record.Scrubbed || !ptr.Deref(vm.Spec.RemoveBootstrapData, false) || !metav1.HasAnnotation(vm.ObjectMeta, infrav1.NodeJoinedAnnotation):
		return nil
	case p.scrubFailure != nil:
		return p.scrubFailure
	case task == nil && p.seen.Succeeded == vsphere.Scrub:
		p.record.Scrubbed = true
		record.Write(vm, &p.record)
		return nil
	case task == nil:
		var err error
		if task, err = p.tracker.Scrub(p); err != nil {
			return err
		}
	}
	if task.LastFailure == "" {
		return nil
	}
	return outcome.Wait(infrav1.ConfiguringReason, "%s; the last attempt failed: %s", task.Action, task.LastFailure)
}
