package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// cleanUp lets the manager delete its objects, since it knows of a clone in flight. It then does without the manager, which may be at fault.
func cleanUp(ctx context.Context, r *run) error {
	var failures []error
	if r.cluster != nil {
		failures = append(failures, deleteObjects(ctx, r))
		announce("Stopping the management cluster")
		failures = append(failures, r.cluster.stop(ctx))
	}
	if r.relay != nil {
		r.relay.close()
	}
	defer r.vc.logOut(ctx)
	remove := func(what, leftover string, do step) {
		if err := r.take(ctx, "Removing "+what, r.vc.loggedIn(do)); err != nil {
			failures = append(failures, fmt.Errorf("%w; %s may be left in vCenter, to be removed by hand", err, leftover))
		}
	}
	if r.folderPath != "" {
		remove("the folder and its VMs", "the folder "+r.folderPath, func(ctx context.Context) error { return removeVMsAndFolder(ctx, r) })
	}
	if r.category != nil {
		remove("the tag and its category", "the tag category "+r.name, func(ctx context.Context) error { return r.category.remove(ctx, r.vc) })
	}
	if r.cluster != nil {
		for module := range r.cluster.modules {
			remove("a cluster module", "the cluster module "+module, func(ctx context.Context) error { return removeModule(ctx, r.vc, module) })
		}
	}
	return errors.Join(failures...)
}

// deleteObjects leaves out what the manager has already failed to delete.
func deleteObjects(ctx context.Context, r *run) error {
	var failures []error
	for _, m := range r.machines {
		if !m.gone && !m.stuck {
			failures = append(failures, r.take(ctx, "Cleaning up the machine "+m.name, m.delete))
		}
	}
	if r.cluster.mayDelete() && !slices.ContainsFunc(r.machines, func(m *machine) bool { return !m.gone }) {
		failures = append(failures, r.take(ctx, "Cleaning up the cluster", r.cluster.delete))
	}
	return errors.Join(failures...)
}

// removeVMsAndFolder goes from the newest VM to the oldest, so a linked clone goes before its base.
func removeVMsAndFolder(ctx context.Context, r *run) error {
	if err := r.vc.awaitUnfinished(ctx); err != nil {
		return err
	}
	var failures []error
	for _, name := range slices.Backward(r.vmNames) {
		if name != holderName(r) {
			failures = append(failures, r.destroyVM(ctx, name))
		}
	}
	if err := errors.Join(append(failures, destroyHolder(ctx, r))...); err != nil {
		return err
	}
	if err := r.destroyReplicas(ctx); err != nil {
		return err
	}
	return r.removeFolder(ctx)
}
