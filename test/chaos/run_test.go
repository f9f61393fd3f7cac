package chaos_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	stepInterval = 120 * time.Millisecond
	replicaGrace = 2 * time.Second
	// patience covers the manager's longest back-off, twice.
	patience = 5 * time.Minute
	// timePerFault bounds a run in which faults no longer find anything to hit.
	timePerFault = 3 * time.Second
)

// run plays one seed: it deals the actions, and then waits for the fleet to converge.
type run struct {
	*driver

	accounts    *accounts
	fleet       *fleet
	faults      *faults
	operator    *operator
	intruder    *intruder
	site        *site
	restorer    *restorer
	replicas    *replicaFaults
	convergence *convergence
}

func newRun(ctx context.Context, box *sandbox.Sandbox, decoy *vcenter.VCenter, seed uint64) *run {
	d := newDriver(ctx, box, seed)
	r := &run{driver: d, accounts: &accounts{driver: d}}
	r.fleet = &fleet{driver: d, accounts: r.accounts, golden: &golden{driver: d}}
	r.faults = &faults{driver: d, fleet: r.fleet, accounts: r.accounts}
	r.replicas = &replicaFaults{driver: d, fleet: r.fleet, faults: r.faults}
	r.operator = &operator{driver: d, fleet: r.fleet}
	r.intruder = &intruder{driver: d, fleet: r.fleet, decoy: decoy}
	r.site = &site{driver: d, fleet: r.fleet}
	r.restorer = &restorer{driver: d, fleet: r.fleet, accounts: r.accounts, pause: r.pause}
	r.convergence = &convergence{driver: d, fleet: r.fleet}
	return r
}

// execute returns the first failure, the driver's or the checker's.
func (r *run) execute(faults int, progress func(string, ...any)) error {
	r.must(r.check.start(r.ctx, r.box, r.namespace))
	r.dice.roll(0)
	r.fleet.populate()
	r.play(faults, progress)
	if r.journal.hits[restored] == 0 {
		r.restorer.backUpAndRestore() // A short run may not have been dealt one.
	}
	r.await("the faults did not end", func() []string { return slices.Repeat([]string{"an appointment"}, len(r.agenda)) })
	r.journal.note("no more faults")
	r.replicas.askAgain()
	r.await("the machines did not converge", r.convergence.unsettled)
	r.await("the manager keeps replicas that nothing needs", r.replicas.unswept)
	r.journal.note("deleting everything")
	r.fleet.deleteEverything()
	r.await("something is left", r.convergence.leftovers)
	r.await("replicas are left", r.replicas.deleteRest)
	r.must(r.box.Guests.Failures())
	r.check.sample()
	return context.Cause(r.ctx)
}

// play deals the deck, shuffled anew for each round, until enough faults have hit.
func (r *run) play(faults int, progress func(string, ...any)) {
	deadline := time.Now().Add(patience + time.Duration(faults)*timePerFault)
	var hand []func()
	for step := uint64(1); r.journal.faultCount() < faults && r.ctx.Err() == nil; step++ {
		r.dice.roll(step)
		if len(hand) == 0 {
			hand = r.deck()
			r.dice.Shuffle(len(hand), reflect.Swapper(hand))
			progress("%s: %d faults, %d machines", r.journal.elapsed(), r.journal.faultCount(), r.journal.made[machinePrefix])
		}
		hand[0]()
		hand = hand[1:]
		r.pause()
		if time.Now().After(deadline) {
			r.fail(fmt.Errorf("only %d faults have hit in %s", r.journal.faultCount(), r.journal.elapsed()))
		}
	}
}

// pause is what happens between two steps.
func (r *run) pause() {
	time.Sleep(stepInterval)
	slices.SortStableFunc(r.agenda, func(a, b appointment) int { return a.at.Compare(b.at) })
	for len(r.agenda) > 0 && time.Now().After(r.agenda[0].at) {
		due := r.agenda[0]
		r.agenda = r.agenda[1:]
		due.do()
	}
	r.fleet.playClusterAPI()
	r.accounts.checkAccounts()
	r.intruder.checkDecoy()
}

// await goes on until nothing is missing.
func (r *run) await(failure string, missing func() []string) {
	for deadline := time.Now().Add(patience); r.ctx.Err() == nil; r.pause() {
		left := missing()
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.fail(fmt.Errorf("%s:\n%s", failure, strings.Join(left, "\n")))
		}
	}
}

// deck has each action as often as it is played in a round. What cuts off all of vCenter is
// rare, or the manager would never get as far as the tasks that the other faults wait for.
func (r *run) deck() (cards []func()) {
	for _, action := range []struct {
		copies int
		play   func()
	}{
		{20, r.fleet.addMachine}, {7, r.fleet.dropMachine}, {2, r.fleet.scale}, {1, r.fleet.replaceCluster},

		{18, r.faults.loseAnswer}, {10, r.faults.vanishTask}, {9, r.faults.failTask}, {7, r.faults.slowTask},
		{6, r.faults.refuseCall}, {4, r.faults.ignoreCall}, {2, r.faults.deleteInMidClone}, {2, r.faults.killLeader},
		{1, r.faults.outage}, {1, r.faults.silence}, {1, r.faults.restartVCenter}, {1, r.faults.dropConnections}, {1, r.faults.rotatePassword},

		{4, r.operator.powerOffByHand}, {4, r.operator.renameByHand}, {4, r.operator.moveByHand}, {3, r.operator.makeInaccessible},
		{2, r.operator.destroyByHand}, {5, r.operator.attachVolume}, {2, r.operator.takeName}, {4, r.operator.stallOnQuestion}, {3, r.operator.disconnectNIC},

		{5, r.replicas.disturbBuild}, {1, r.replicas.killBuilder}, {2, r.fleet.golden.replace},
		{4, r.replicas.abandon}, {4, r.replicas.askForHarmed}, {2, r.replicas.makeInaccessible},

		{4, r.site.takeHostOut}, {2, r.site.limitDRS}, {1, r.site.fillDatastore},

		{1, r.restorer.backUpAndRestore}, {4, r.intruder.copyObject}, {5, r.intruder.nameAnothersVM}, {2, r.intruder.nameAnotherServer},
	} {
		for range action.copies {
			cards = append(cards, action.play)
		}
	}
	return cards
}
