// Package chaos_test creates, scales and deletes machines while it injects faults and kills the leading
// manager, and checks the invariants throughout. docs/development/chaos.md describes it.
package chaos_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "The seed of the one run to make. 0 makes a run for each of the fixed seeds.")
	faultsFlag = flag.Int("faults", 60, "How many faults must hit in each run.")

	fixedSeeds = []uint64{1, 2}
)

func TestChaos(t *testing.T) {
	seeds := fixedSeeds
	if *seedFlag != 0 {
		seeds = []uint64{*seedFlag}
	}
	box := startSandbox(t)
	for _, seed := range seeds {
		if !t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { testSeed(t, box, seed) }) {
			break // What it has left would fail the next.
		}
	}
	for _, path := range box.Manager.Logs() {
		text, err := os.ReadFile(path) //nolint:gosec // The sandbox names its own logs.
		if crash := crashLine.Find(text); crash != nil || err != nil {
			t.Errorf("%s: %s", path, cmp.Or(string(crash), fmt.Sprint(err)))
		}
	}
}

// crashLine finds what a restart, or controller-runtime's recovery from a panic, would hide.
var crashLine = regexp.MustCompile(`(panic: |fatal error: |Observed a panic|WARNING: DATA RACE).*`)

func startSandbox(t *testing.T) *sandbox.Sandbox {
	ctrl.SetLogger(logr.Discard())
	log.SetOutput(io.Discard) // The simulator logs each file name that it finds taken.
	// Few clones at once, so that machines also wait in the queue.
	box, err := sandbox.Start(t.Context(), "--leader-elect-retry-period=250ms", "--max-concurrent-clones=6", "--replica-grace-period="+replicaGrace.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		box.Stop()
		if err := box.Discard(!t.Failed()); err != nil {
			t.Error(err)
		}
	})
	for _, step := range []func(context.Context) error{box.InitAlone, box.Manager.AddStandby} {
		if err := step(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return box
}

func testSeed(t *testing.T, box *sandbox.Sandbox, seed uint64) {
	decoy, err := vcenter.Start(t.Context(), "8.0.3")
	if err != nil {
		t.Fatal(err)
	}
	defer decoy.Close()
	r := newRun(t.Context(), box, decoy, seed)
	err = r.execute(*faultsFlag, t.Logf)
	t.Log(r.journal.summary())
	if err != nil {
		const shown = 40
		path := filepath.Join(box.Logs, "actions.log")
		t.Errorf("%v\n\nThe last actions (all are in %s):\n%s\n\nRepeat it with: make chaos SEED=%d FAULTS=%d",
			err, path, strings.Join(r.journal.lines[max(0, len(r.journal.lines)-shown):], "\n"), seed, *faultsFlag)
		if err := os.WriteFile(path, fmt.Appendf(nil, "%s\n\n%v\n", strings.Join(r.journal.lines, "\n"), err), 0o600); err != nil {
			t.Error(err)
		}
	}
}
