// The hostedbench command is behind `make hostedbench`. It measures one hosted control plane on the sandbox, as docs/tasks/hosted.md describes.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

// idle lets the controllers fill their caches before memory is read.
const idle = 20 * time.Second

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run() error {
	ctrl.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end this program before its children.

	box, err := sandbox.StartHosting(ctx)
	if err != nil {
		return err
	}
	err = measureAll(ctx, box)
	box.Stop()
	return errors.Join(err, box.Discard(err == nil))
}

func measureAll(ctx context.Context, box *sandbox.Sandbox) error {
	box.Variables["EXP_HOSTED_CONTROL_PLANE"] = "true"
	if err := box.Init(ctx); err != nil {
		return err
	}
	if err := box.GrantHostedRole(ctx); err != nil {
		return err
	}
	// The first also waits for the manager to find its role, and for the programs to be read from disk.
	if _, err := measure(ctx, box, "warm-up", 1, 1); err != nil {
		return err
	}
	for _, size := range []struct{ members, replicas int }{{1, 1}, {3, 2}} {
		figures, err := measure(ctx, box, fmt.Sprint("of-", size.members), size.members, size.replicas)
		if err != nil {
			return err
		}
		fmt.Printf("members %d, replicas %d: %s\n", size.members, size.replicas, figures)
	}
	return nil
}

// measure creates a cluster without workers, and deletes it again.
func measure(ctx context.Context, box *sandbox.Sandbox, name string, members, replicas int) (string, error) {
	manifest, err := box.GenerateFlavour(ctx, "default", name, 0, "hosted", map[string]string{"ETCD_MEMBER_COUNT": strconv.Itoa(members)})
	if err != nil {
		return "", err
	}
	start := time.Now()
	if _, err := box.Apply(ctx, strings.Replace(manifest, "\n  replicas: 1\n", fmt.Sprintf("\n  replicas: %d\n", replicas), 1)); err != nil {
		return "", err
	}
	if _, err := box.Run(ctx, "", nil, "kubectl", "wait", "vspherehostedcontrolplane", name, "--for", "condition=Ready", "--timeout", "5m"); err != nil {
		return "", err
	}
	figures := fmt.Sprintf("Ready after %.0f s; MiB:", time.Since(start).Seconds())

	time.Sleep(idle)
	peaks, err := box.Pods.PeakMemory()
	if err != nil {
		return "", err
	}
	var total int64
	for _, container := range slices.Sorted(maps.Keys(peaks)) {
		figures += fmt.Sprintf(" %s %d,", container, peaks[container]>>20)
		total += peaks[container]
	}
	_, err = box.Run(ctx, "", nil, "kubectl", "delete", "cluster", name, "--timeout", "5m")
	if err == nil {
		_, err = box.Run(ctx, "", nil, "kubectl", "wait", "pods", "--all", "--for", "delete", "--timeout", "5m")
	}
	return fmt.Sprintf("%s in all %d", figures, total>>20), err
}
