// The sandbox command is behind `make sandbox` and `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

type command struct {
	start func(ctx context.Context, managerArgs ...string) (*sandbox.Sandbox, error)
	use   func(context.Context, *sandbox.Sandbox) error
}

func main() {
	commands := map[string]command{"up": {sandbox.Start, up}, "hosting": {sandbox.StartHosting, up}, "demo": {sandbox.Start, demo}}
	if len(os.Args) != 2 || commands[os.Args[1]].use == nil {
		fmt.Fprintln(os.Stderr, "usage: sandbox up|hosting|demo")
		os.Exit(2)
	}
	if err := run(commands[os.Args[1]]); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(c command) error {
	ctrl.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end this program before its children.

	step("Starting a management cluster and a simulated vCenter, on loopback")
	s, err := c.start(ctx)
	if err != nil {
		return err
	}
	err = c.use(ctx, s)
	step("Stopping the sandbox")
	s.Stop()
	return errors.Join(err, s.Discard(err == nil))
}

var started = time.Now()

func step(what string) { fmt.Printf("\n[%3.0fs] %s\n", time.Since(started).Seconds(), what) }

// up stays until it is interrupted.
func up(ctx context.Context, s *sandbox.Sandbox) error {
	step("clusterctl init --infrastructure vsphere")
	if err := s.Init(ctx); err != nil {
		return err
	}
	bin, err := filepath.Abs("bin")
	if err != nil {
		return err
	}
	exports := fmt.Sprintf("export PATH=%s:\"$PATH\"\n", shellescape.Quote(bin))
	for _, name := range slices.Sorted(maps.Keys(s.Variables)) {
		exports += fmt.Sprintf("export %s=%s\n", name, shellescape.Quote(s.Variables[name]))
	}
	file := filepath.Join(s.Dir, "env")
	if err := os.WriteFile(file, []byte(exports), 0o600); err != nil {
		return err
	}
	step("The sandbox is ready. In another shell, run these, or `. " + file + "`:")
	fmt.Printf(`
%s
Then, for example:

  clusterctl generate cluster first --infrastructure vsphere --worker-machine-count 2 | kubectl apply -f -
  kubectl get vspheremachines --watch

Give each further cluster a free CONTROL_PLANE_ENDPOINT_PORT from 10000 to 19999.
The logs are in %s.
Press Ctrl-C to stop.
`, exports, s.Logs)
	<-ctx.Done()
	return nil
}
