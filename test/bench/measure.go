package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
)

const (
	// quietTime without a request to vCenter ends a phase's counting.
	quietTime = 5 * time.Second

	tableHead = "| Phase | Seconds in all | Seconds | vCenter requests | API writes | Manager CPU, ms | Peak memory in all, MiB |\n|---|--:|--:|--:|--:|--:|--:|\n"
)

// reading is the running totals at one moment. Those of the manager begin again when it does.
type reading struct {
	requests                    int
	started, writes, cpuSeconds float64
	peakBytes                   int64
}

func (b *bench) requests() (total int) {
	for _, count := range b.box.VCenter.Calls() {
		total += count
	}
	return total
}

func (b *bench) read(ctx context.Context) (reading, error) {
	metrics, errScrape := sandbox.Scrape(ctx, b.metricsURL, "")
	peak, errPeak := b.box.Manager.PeakMemory()
	r := reading{requests: b.requests(), peakBytes: peak, started: metrics.Sum("process_start_time_seconds"), cpuSeconds: metrics.Sum("process_cpu_seconds_total")}
	// The manager's roles allow PUT only on its Lease, which it renews whatever the load.
	for _, method := range []string{"POST", "PATCH", "DELETE"} {
		r.writes += metrics.Sum("rest_client_requests_total", "method="+method)
	}
	return r, errors.Join(errScrape, errPeak)
}

func (b *bench) settle(ctx context.Context) error {
	last, since := b.requests(), time.Now()
	return await(ctx, func(context.Context) (bool, error) {
		if now := b.requests(); now != last {
			last, since = now, time.Now()
		}
		return time.Since(since) >= quietTime, nil
	})
}

// measure runs a phase, and returns its row.
func (b *bench) measure(ctx context.Context, p phase) (string, error) {
	before, err := b.read(ctx)
	if err != nil {
		return "", err
	}
	start := time.Now()
	if err := p.run(ctx); err != nil {
		return "", err
	}
	seconds := time.Since(start).Seconds()
	if err := b.settle(ctx); err != nil {
		return "", err
	}
	if p.machines == 0 {
		return fmt.Sprintf("| %s | %.1f | | | | | |\n", p.name, b.handedOverIn.Seconds()), nil
	}
	after, err := b.read(ctx)
	if after.started-before.started > quietTime.Seconds() { // It is another process.
		before.writes, before.cpuSeconds = 0, 0
	}
	n := float64(p.machines)
	return fmt.Sprintf("| %s | %.1f | %.3f | %.2f | %.2f | %.1f | %d |\n", p.name, seconds, seconds/n,
		float64(after.requests-before.requests)/n, (after.writes-before.writes)/n, (after.cpuSeconds-before.cpuSeconds)*1000/n, after.peakBytes>>20), err
}
