package vsphere

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25/types"
)

// By default, five failed logins in three minutes lock a single sign-on account.
const (
	lockoutWindow = 190 * time.Second
	loginBudget   = 4
	// repeatBudget is the part of the budget that a password known to be wrong may use.
	// The rest is kept for new passwords, so that a correction is tried at once.
	repeatBudget = 2
	repeatDelay  = time.Minute
)

// loginGate spends the failed logins of one account, for all its sessions.
type loginGate struct {
	turn     chan struct{} // one login at a time, so that none is in flight uncounted
	now      func() time.Time
	refusals []refusal
}

type refusal struct {
	at       time.Time
	password [sha256.Size]byte
	err      error
}

func newLoginGate() *loginGate { return &loginGate{turn: make(chan struct{}, 1), now: time.Now} }

// login calls attempt unless a refusal could bring the account near its lockout.
func (g *loginGate) login(ctx context.Context, password string, attempt func() error) error {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	digest := sha256.Sum256([]byte(password))
	if err := g.objection(digest); err != nil {
		return err
	}
	err := attempt()
	if isFault[*types.InvalidLogin](err) || rest.IsStatusError(err, http.StatusUnauthorized) {
		g.refusals = append(g.refusals, refusal{at: g.now(), password: digest, err: err})
	}
	return err
}

func (g *loginGate) objection(password [sha256.Size]byte) error {
	now := g.now()
	g.refusals = slices.DeleteFunc(g.refusals, func(r refusal) bool { return now.Sub(r.at) > lockoutWindow })
	for _, r := range g.refusals {
		if r.password == password && (now.Sub(r.at) < repeatDelay || len(g.refusals) >= repeatBudget) {
			return r.err
		}
	}
	if len(g.refusals) >= loginBudget {
		return fmt.Errorf("holding back until %s, since one more wrong password would lock the account",
			g.refusals[0].at.Add(lockoutWindow).UTC().Format(time.RFC3339))
	}
	return nil
}
