// The bench command is behind `make bench`. It measures the manager on the sandbox, as docs/reference/performance.md describes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

const maxMachines, maxBystanders = 10_000, 100_000

// size is how much a run creates.
type size struct{ machines, clusters, vms, secrets int }

func (s size) valid() bool {
	return 1 <= s.clusters && s.clusters <= s.machines && s.machines <= maxMachines && min(s.vms, s.secrets) >= 0 && max(s.vms, s.secrets) <= maxBystanders
}

func main() {
	var s size
	flag.IntVar(&s.machines, "machines", 200, "Machines in the fleet.")
	flag.IntVar(&s.clusters, "clusters", 1, "Clusters that the machines are dealt out to.")
	flag.IntVar(&s.vms, "bystander-vms", 0, "VMs in vCenter that are not ours.")
	flag.IntVar(&s.secrets, "bystander-secrets", 0, "Secrets that nothing uses.")
	storage := flag.String("storage", "", "Compare full clones with fastClone on slow, ordinary or offloaded storage.")
	flag.Parse()
	_, known := storageProfiles[*storage]
	if flag.NArg() > 0 || *storage != "" && !known || !s.valid() {
		fmt.Fprintf(os.Stderr, "usage: bench [-storage slow|ordinary|offloaded] [-machines 1..%d] [-clusters 1..machines] [-bystander-vms 0..%[2]d] [-bystander-secrets 0..%[2]d]\n", maxMachines, maxBystanders)
		os.Exit(2)
	}
	if err := run(s, *storage); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(s size, storage string) error {
	ctrl.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end this program before its children.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute+time.Duration(s.machines)*2*time.Second)
	defer cancel()

	ports, err := process.FreePorts(ctx, 1)
	if err != nil {
		return err
	}
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	step("starting the sandbox")
	// Checking a token would be an API write of the manager's.
	box, err := sandbox.Start(ctx, "--diagnostics-address="+address, "--insecure-diagnostics")
	if err != nil {
		return err
	}
	b := &bench{box: box, size: s, metricsURL: "http://" + address + "/metrics"}
	err = b.setUp(ctx)
	switch {
	case err != nil:
	case storage != "":
		err = b.compareClones(ctx, storage)
	default:
		err = b.runPhases(ctx)
	}
	cancel()
	box.Stop()
	return errors.Join(err, box.Discard(err == nil))
}

var started = time.Now()

// step reports progress beside the table, which has the standard output to itself.
func step(what string) { fmt.Fprintf(os.Stderr, "[%3.0fs] %s\n", time.Since(started).Seconds(), what) }

func (s size) String() string {
	return fmt.Sprintf("%d machines, %d clusters, %d other VMs and %d other Secrets, on %d cores (%s/%s)", s.machines, s.clusters, s.vms, s.secrets, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
}
