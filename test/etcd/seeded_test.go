package etcd_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the faults, and how far each repair gets before the next")
	faults = flag.Int("faults", 10, "the number of faults")
)

// run is one seeded run.
type run struct {
	*fixture

	random *rand.Rand
	// doomed are the IDs of the members whose data it has destroyed.
	doomed []uint64
}

// advance reconciles some times, so that the next fault may come in the middle of a repair.
func (r *run) advance() {
	for range r.random.IntN(12) {
		_ = r.reconcile()
		time.Sleep(250 * time.Millisecond)
	}
}

// doom waits until a quorum would survive the loss of a member's data.
func (r *run) doom(name string) {
	r.t.Helper()
	r.Eventually(func(g Gomega) {
		_ = r.reconcile()
		voters, err := r.voters()
		g.Expect(err).NotTo(HaveOccurred())
		doomed := append(slices.Clone(r.doomed), voters[name])
		intact := slices.DeleteFunc(slices.Collect(maps.Values(voters)), func(id uint64) bool { return slices.Contains(doomed, id) })
		g.Expect(len(intact)).To(BeNumerically(">", len(voters)/2))
		r.doomed = doomed
	}).Should(Succeed())
}

func TestNoAcknowledgedWriteIsLostWhileAQuorumSurvives(t *testing.T) {
	r := &run{fixture: newServing(t, "seeded", infrav1.HostedEtcd{Members: 3}), random: rand.New(rand.NewPCG(*seed, 0))} //nolint:gosec // It must repeat.
	kinds := map[string]func(victim string){
		"kill": func(victim string) {
			defer r.kill(victim)()
			r.advance()
		},
		"delete the volume": func(victim string) {
			r.doom(victim)
			r.deleteVolume(victim)
		},
		"delete the claim": func(victim string) {
			r.doom(victim)
			r.delete(r.claim(victim))
		},
		"wipe": func(victim string) {
			r.doom(victim)
			r.wipe(victim)
		},
		"resize": func(string) { r.object.Spec.Etcd.Members = 3 + 5 - r.object.Spec.Etcd.Members },
	}
	verify := r.keepWriting()
	var deck []string
	for i := range *faults {
		// Each kind comes once in five faults.
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(kinds))
			r.random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		kind, victim := deck[0], member(r.random.IntN(int(r.object.Spec.Etcd.Members)))
		deck = deck[1:]
		t.Logf("fault %d, after %d changes: %s, %s", i, len(r.changes), kind, victim)
		kinds[kind](victim)
		r.advance()
	}
	r.settle(r.doomed...)
	writes := verify()
	r.Expect(writes).To(BeNumerically(">", *faults), "etcd served in between")
	t.Logf("seed %d: %d faults, %d changes, %d acknowledged writes, none lost", *seed, *faults, len(r.changes), writes)
}
