package orphans

import (
	"context"
	"errors"
	"strings"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
)

// Verdict is what a deletion does with a VM.
type Verdict string

// The verdicts.
const (
	// Kept is a VM that the proof fails for.
	Kept Verdict = "kept"
	// Deletable awaits the confirmation.
	Deletable Verdict = "deletable"
	Deleted   Verdict = "deleted"
	// Failed was confirmed, and then failed the second check, or its task.
	Failed Verdict = "failed"
)

// Deletion is a VM's part in vesper orphans --delete.
type Deletion struct {
	Verdict Verdict `json:"verdict"`
	// Reason says why it is kept, or what failed.
	Reason string `json:"reason,omitempty"`
	// KeptDisks are not the VM's own, and stay on their datastores.
	KeptDisks []string `json:"keptDisks,omitempty"`
}

// Count returns how many VMs and replicas have a verdict.
func (r *Report) Count(verdict Verdict) int {
	return r.CountReplicas(verdict) + len(lists.Filter(r.VMs, func(vm VM) bool { return vm.Deletion.Verdict == verdict }))
}

// CountReplicas leaves out the VMs.
func (r *Report) CountReplicas(verdict Verdict) int {
	return len(lists.Filter(r.Replicas, func(replica Replica) bool { return replica.Deletion.Verdict == verdict }))
}

// delete destroys the VMs that are proved to be unowned and the replicas that are unused, one at a time, once they are confirmed.
func (s Search) delete(ctx context.Context, report *Report) error {
	for i := range report.VMs {
		vm := &report.VMs[i]
		disks, err := s.check(ctx, vm)
		vm.Deletion = deletionOf(Deletable, Kept, disks, err)
	}
	for i := range report.Replicas {
		r := &report.Replicas[i]
		r.Deletion = deletionOf(Deletable, Kept, nil, r.check(ctx))
	}
	if report.Count(Deletable) == 0 {
		return nil
	}
	if err := s.Confirm(report); err != nil {
		return err
	}
	for i := range report.VMs {
		if vm := &report.VMs[i]; vm.Deletion.Verdict == Deletable {
			marked := vm.found.MarkedVM
			disks, err := vm.destroyer().session.DestroyOrphan(ctx, marked, func() error { return s.proveUnowned(ctx, marked) })
			vm.Deletion = deletionOf(Deleted, Failed, disks, err)
		}
	}
	s.deleteReplicas(ctx, report)
	return nil
}

func deletionOf(good, bad Verdict, disks []string, err error) Deletion {
	if err != nil {
		return Deletion{Verdict: bad, Reason: err.Error(), KeptDisks: disks}
	}
	return Deletion{Verdict: good, KeptDisks: disks}
}

func (s Search) check(ctx context.Context, vm *VM) (keptDisks []string, _ error) {
	switch {
	case vm.Kind == ImageTemplate:
		return nil, errors.New("nothing on a template shows that its VSphereImage has not moved, or was not abandoned")
	case vm.Status != Orphan || vm.claimed:
		return nil, errors.New(vm.Note)
	}
	if err := s.proveUnowned(ctx, vm.found.MarkedVM); err != nil {
		return nil, err
	}
	if vm.destroyer() == nil {
		return nil, errors.New("only other namespaces' accounts see it: pass --vcenter to use your own")
	}
	return vm.destroyer().session.CheckOrphan(ctx, vm.found.MarkedVM)
}

func (vm *VM) destroyer() *source {
	namespace, _, _ := strings.Cut(vm.Marker, "/")
	return preferredFor(namespace, vm.found.seenBy)
}
