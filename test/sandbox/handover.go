package sandbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// HandOver starts a standby and, once that waits for the Lease, stops the manager as a rollout would. It calls meanwhile
// as it does so. Afterwards the first manager is started again, and leads, since the API server calls only its webhooks.
func (m *Manager) HandOver(ctx context.Context, meanwhile func() error) error {
	k := m.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.managers()) != 1 {
		return errors.New("the manager is not running alone")
	}
	leader := k.managers()[0]
	standby, err := newPodBehindNoService(ctx, m.sandbox, leader.deployment, 1, nil)
	if err != nil {
		return err
	}
	defer standby.stop()
	standby.extraArgs = append(slices.Clone(leader.extraArgs), "--diagnostics-address=127.0.0.1:0", "--profiler-address=")
	if err := m.sandbox.Poll(ctx, installTimeout, standby.contends); err != nil {
		return err
	}
	var stopping sync.WaitGroup
	stopping.Go(leader.stop)
	err = meanwhile()
	stopping.Wait()
	err = errors.Join(err, m.sandbox.Poll(ctx, installTimeout, leader.contends))
	standby.stop()
	return errors.Join(err, m.sandbox.Poll(ctx, installTimeout, func(context.Context) (bool, error) { return leader.leads(), nil }))
}

// contends keeps a manager running, and reports whether it has filled its cache and asked for the Lease.
func (p *pod) contends(ctx context.Context) (bool, error) {
	if ready, err := p.sync(ctx); !ready {
		return false, err
	}
	log, err := os.ReadFile(p.log)
	return err == nil && bytes.Contains(log[p.logStart:], []byte("ttempting to acquire leader lease")), err
}

// Restart starts the manager afresh with further arguments, which outrank its others.
func (m *Manager) Restart(ctx context.Context, args ...string) error {
	return m.Crash(ctx, func() {
		for _, p := range m.kubelet.managers() {
			p.extraArgs = append(p.extraArgs, args...)
		}
	})
}

// StartBeside runs a copy of the manager's Deployment, which the kubelet leaves alone, and waits until it leads.
func (m *Manager) StartBeside(ctx context.Context, d *appsv1.Deployment) (stop func(), _ error) {
	d = d.DeepCopy()
	d.Labels = map[string]string{clusterv1.ProviderNameLabel: vesperProvider}
	p, err := newPodBehindNoService(ctx, m.sandbox, d, 0, nil)
	if err != nil {
		return func() {}, err
	}
	return p.stop, m.sandbox.Poll(ctx, installTimeout, func(ctx context.Context) (bool, error) {
		ready, err := p.sync(ctx)
		return ready && p.leads(), err
	})
}
