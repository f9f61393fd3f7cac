package main

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
)

// feature is a row of the report.
type feature string

const (
	setup         feature = "setup"
	survey        feature = "site survey"
	fullClone     feature = "full clone"
	linkedClone   feature = "linked clone"
	fastClone     feature = "fast clone"
	diskGrowth    feature = "disk growth"
	dataDisks     feature = "data disks"
	tagging       feature = "tags"
	clusterModule feature = "cluster module"
	storagePolicy feature = "storage policy"
	// combination is in the report only if it fails.
	combination   feature = "features together"
	guestBoot     feature = "guest and addresses"
	bootstrapData feature = "bootstrap data removal"
	foreignDisk   feature = "foreign disk"
	lostSession   feature = "lost session"
	deletion      feature = "deletion"
	cleanup       feature = "cleanup"
)

var features = []feature{
	setup, survey, fullClone, linkedClone, fastClone, diskGrowth, dataDisks, tagging, clusterModule, storagePolicy, combination,
	guestBoot, bootstrapData, foreignDisk, lostSession, deletion, cleanup,
}

// option is a feature that a machine is asked for, and that its VM shows once it runs.
type option struct {
	feature feature
	apply   func(*machine)
	check   func(context.Context, *mo.VirtualMachine) error
}

// preparation makes what an option needs, or returns a skip.
type preparation func(context.Context, *run) (option, error)

var preparations = map[feature]preparation{
	fullClone: prepareFullClone, linkedClone: prepareLinkedClone, fastClone: prepareFastClone, diskGrowth: prepareDiskGrowth, dataDisks: prepareDataDisks,
	tagging: prepareTag, clusterModule: prepareModule, storagePolicy: preparePolicy,
}

// tryFeatures runs one machine at a time, since they share SMOKE_ADDRESS. What the full clone leaves untried, the linked one tries.
func tryFeatures(ctx context.Context, r *run) {
	options := prepareOptions(ctx, r, diskGrowth, dataDisks, tagging, clusterModule, storagePolicy)
	var working []option
	for _, kind := range []feature{fullClone, linkedClone} {
		for _, clone := range prepareOptions(ctx, r, kind) {
			if tryClone(ctx, r, clone, options) {
				working, options = append(working, clone), nil
			}
		}
		if ctx.Err() == nil && r.report.outcome(diskGrowth) == "" {
			r.report.record(diskGrowth, resultOf(skip("it needs a full clone, and none could be started")))
		}
		options = slices.DeleteFunc(options, func(o option) bool { return o.feature == diskGrowth })
	}
	if len(working) > 0 {
		tryLostSession(ctx, r, working[len(working)-1]) // A linked clone is the quicker.
		tryFastClone(ctx, r)
	}
	if r.report.outcome(clusterModule) == passed && !slices.ContainsFunc(r.machines, func(m *machine) bool { return !m.gone }) {
		r.attempt(ctx, clusterModule, "Deleting the cluster, and checking that its module is gone", func(ctx context.Context) error { return deleteClusterAndModules(ctx, r) })
	}
}

func prepareOptions(ctx context.Context, r *run, wanted ...feature) (options []option) {
	for _, f := range wanted {
		r.prepare(ctx, f, "Preparing the "+string(f), func(ctx context.Context) error {
			o, err := preparations[f](ctx, r)
			if err == nil {
				o.feature = f
				options = append(options, o)
			}
			return err
		})
	}
	return options
}

// tryClone asks one machine for all the options. If that does not start, a plain machine and then one for each option show which is at fault.
func tryClone(ctx context.Context, r *run, clone option, options []option) (started bool) {
	if len(options) > 0 {
		all := append([]option{clone}, options...)
		m := newMachine(r, all...)
		res := r.measure(ctx, "Starting a "+string(clone.feature)+" with every feature", m.start)
		if res.Outcome == passed {
			r.report.record(clone.feature, result{Seconds: res.Seconds})
			checkOptions(ctx, m, all...)
			tryLifeCycle(ctx, m, clone.feature)
			return true
		}
		r.report.record(combination, res)
		discard(ctx, m)
	}
	m := newMachine(r, clone)
	if !r.prepare(ctx, clone.feature, "Starting a "+string(clone.feature), m.start) {
		discard(ctx, m)
		return false
	}
	checkOptions(ctx, m, clone)
	tryLifeCycle(ctx, m, clone.feature)
	for _, o := range options {
		m := newMachine(r, clone, o)
		if r.prepare(ctx, o.feature, "Starting a machine with only the "+string(o.feature), m.start) {
			checkOptions(ctx, m, o)
		}
		discard(ctx, m)
	}
	return true
}

func checkOptions(ctx context.Context, m *machine, options ...option) {
	for _, o := range options {
		m.run.attempt(ctx, o.feature, "Checking the "+string(o.feature), func(ctx context.Context) error {
			vm, err := m.readVM(ctx)
			if err != nil {
				return err
			}
			return o.check(ctx, vm)
		})
	}
}

// tryLifeCycle takes the first machine that runs through its whole life. A later one only has to boot, if the first did.
func tryLifeCycle(ctx context.Context, m *machine, kind feature) {
	r := m.run
	if earlier := r.report.outcome(guestBoot); earlier != "" {
		if earlier == passed {
			r.attempt(ctx, kind, "Waiting for the guest", m.checkGuest)
		}
		discard(ctx, m)
		return
	}
	if r.attempt(ctx, guestBoot, "Comparing the machine with its VM and its guest", m.checkGuest) {
		r.attempt(ctx, bootstrapData, "Removing the bootstrap data", m.removeBootstrapData)
	} else if ctx.Err() == nil {
		r.report.record(bootstrapData, resultOf(skip("it needs a guest that is ready")))
	}
	attached := r.prepare(ctx, foreignDisk, "Attaching another VM's disk", func(ctx context.Context) error { return attachForeignDisk(ctx, m) })
	deleted := r.attempt(ctx, deletion, "Deleting the machine", m.deleteAndCheck)
	if attached && deleted {
		r.attempt(ctx, foreignDisk, "Checking that the foreign disk has outlived the VM", func(ctx context.Context) error { return returnForeignDisk(ctx, r) })
	} else if attached && ctx.Err() == nil {
		r.report.record(foreignDisk, r.report.results[deletion])
	}
}

// discard deletes a machine that has served its purpose, if it was ever asked for.
func discard(ctx context.Context, m *machine) {
	if slices.Contains(m.run.machines, m) {
		m.run.prepare(ctx, deletion, "Deleting the machine", m.deleteAndCheck)
	}
}
