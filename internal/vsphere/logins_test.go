package vsphere

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"
)

// gatedAccount is an account behind a gate, with its own clock. Its password is "right".
type gatedAccount struct {
	gate     *loginGate
	now      time.Time
	failures []time.Time
}

func newGatedAccount() *gatedAccount {
	a := &gatedAccount{gate: newLoginGate(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	a.gate.now = func() time.Time { return a.now }
	return a
}

func (a *gatedAccount) loginAfter(wait time.Duration, password string) error {
	if wait > 0 {
		a.now = a.now.Add(wait)
	}
	return a.gate.login(context.Background(), password, func() error {
		if password == "right" {
			return nil
		}
		a.failures = append(a.failures, a.now)
		return wireFault("Cannot complete login", types.InvalidLogin{})
	})
}

func TestLoginsNeverLockTheAccount(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Runs must repeat.
	for passwords := 1; passwords <= 20; passwords++ {
		a := newGatedAccount()
		for range 500 {
			g.Expect(a.loginAfter(time.Duration(r.IntN(30))*time.Second, fmt.Sprint(r.IntN(passwords)))).NotTo(Succeed())
		}
		g.Expect(len(a.failures)).To(BeNumerically(">", 20), "the gate must keep trying")
		for i, fifth := range a.failures[4:] {
			g.Expect(fifth.Sub(a.failures[i])).To(BeNumerically(">", 3*time.Minute))
		}
	}
}

func TestCorrectedPasswordIsTriedAtOnce(t *testing.T) {
	g := NewWithT(t)
	for seconds := 1; seconds < 600; seconds += 7 {
		a := newGatedAccount()
		for range seconds {
			g.Expect(a.loginAfter(time.Second, "old")).To(MatchError(ContainSubstring("Cannot complete login")))
		}
		g.Expect(a.loginAfter(0, "typo")).NotTo(Succeed())
		g.Expect(a.loginAfter(0, "right")).To(Succeed(), "after %d s", seconds)
	}
}

func TestSpentLoginBudgetSaysWhenItEnds(t *testing.T) {
	g, a := NewWithT(t), newGatedAccount()
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() { _ = a.loginAfter(0, fmt.Sprint(i)) })
	}
	all.Wait()
	g.Expect(a.failures).To(HaveLen(4))
	g.Expect(a.loginAfter(0, "right")).To(MatchError(ContainSubstring("until 2030-01-01T00:03:10Z")))
	g.Expect(a.loginAfter(191*time.Second, "right")).To(Succeed())
}

func TestNetworkErrorsCostNoLoginBudget(t *testing.T) {
	g, a := NewWithT(t), newGatedAccount()
	for range 10 {
		g.Expect(a.gate.login(t.Context(), "right", func() error { return io.EOF })).To(MatchError(io.EOF))
	}
	g.Expect(a.loginAfter(0, "right")).To(Succeed())
}

func TestLoginStopsWaitingWhenCancelled(t *testing.T) {
	gate := newLoginGate()
	ctx, cancel := context.WithCancel(t.Context())
	err := gate.login(ctx, "right", func() error {
		cancel()
		return gate.login(ctx, "right", func() error { return nil })
	})
	NewWithT(t).Expect(err).To(MatchError(context.Canceled))
}

func TestSpellingsOfAnAccountShareOneBudget(t *testing.T) {
	g, pool := NewWithT(t), NewPool()
	gate := pool.gate(Target{Username: "vesper@vsphere.local"})
	g.Expect(pool.gate(Target{Username: `VSPHERE.LOCAL\Vesper`})).To(BeIdenticalTo(gate))
	g.Expect(pool.gate(Target{Username: "vesper@example.com"})).NotTo(BeIdenticalTo(gate))
}
