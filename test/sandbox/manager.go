package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

const (
	managerNamespace  = "capv-system"
	managerDeployment = "capv-controller-manager"
	managerLease      = "capv-controller-manager-runtime"
)

// Manager is Vesper's manager, with all its replicas.
type Manager struct {
	sandbox *Sandbox
	kubelet *kubelet
}

// Crash kills Vesper's manager, calls meanwhile, and waits until the manager is back.
func (m *Manager) Crash(ctx context.Context, meanwhile func()) error {
	k := m.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	managers := k.managers()
	if len(managers) == 0 {
		return errors.New("the manager is not running")
	}
	managers[0].process.Kill()
	meanwhile()
	return m.sandbox.Poll(ctx, installTimeout, managers[0].sync)
}

// ExposeMetrics starts the manager afresh with its diagnostics on a known port, and returns that address.
func (m *Manager) ExposeMetrics(ctx context.Context) (string, error) {
	ports, err := process.FreePorts(ctx, 1)
	if err != nil {
		return "", err
	}
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	return address, m.Restart(ctx, "--diagnostics-address="+address)
}

// PeakMemory is the most bytes that the running manager has had resident.
func (m *Manager) PeakMemory() (int64, error) {
	m.kubelet.mu.Lock()
	defer m.kubelet.mu.Unlock()
	for _, p := range m.kubelet.pods {
		if p.provider() == vesperProvider {
			return p.process.PeakMemory()
		}
	}
	return 0, errors.New("the manager is not running")
}

// AddStandby gives Vesper's manager a second replica, and waits until both are ready.
func (m *Manager) AddStandby(ctx context.Context) error {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: managerDeployment}}
	if err := m.sandbox.Client.Patch(ctx, d, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":2}}`))); err != nil {
		return err
	}
	return m.sandbox.Poll(ctx, installTimeout, func(ctx context.Context) (bool, error) {
		err := m.sandbox.Client.Get(ctx, client.ObjectKeyFromObject(d), d)
		return d.Status.ReadyReplicas == 2, err
	})
}

// KillLeader kills the manager that leads, if there is one and a standby is ready. The kubelet starts it again.
//
// The dead leader's Lease is cut to a second. Short leases by flag would also make a living leader step down on a busy machine.
func (m *Manager) KillLeader(ctx context.Context) (killed bool, _ error) {
	m.kubelet.mu.Lock()
	defer m.kubelet.mu.Unlock()
	managers := slices.DeleteFunc(m.kubelet.managers(), func(p *pod) bool { return !p.ready || p.process.Exited() })
	leader := slices.IndexFunc(managers, (*pod).leads)
	if leader < 0 || len(managers) < 2 {
		return false, nil
	}
	managers[leader].process.Kill()
	if err := m.cutLease(ctx); err != nil {
		return true, err
	}
	return true, managers[(leader+1)%len(managers)].serveWebhooks(ctx) // As the Service would.
}

func (m *Manager) cutLease(ctx context.Context) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: managerLease}}
	return m.sandbox.Client.Patch(ctx, lease, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"leaseDurationSeconds":1}}`)))
}

// CrashAll is Crash for the leader and its standbys together.
func (m *Manager) CrashAll(ctx context.Context, meanwhile func()) error {
	m.kubelet.mu.Lock()
	defer m.kubelet.mu.Unlock()
	managers := m.kubelet.managers()
	for _, p := range managers {
		p.process.Kill()
	}
	meanwhile()
	failures := []error{m.cutLease(ctx)}
	for _, p := range managers {
		failures = append(failures, m.sandbox.Poll(ctx, installTimeout, p.sync))
	}
	return errors.Join(failures...)
}

var acquiredLease = regexp.MustCompile(`[Ss]uccessfully acquired lease`)

// leads goes by the log, since the Lease names its holder by a random ID. A manager that stops leading exits.
func (p *pod) leads() bool {
	log, err := os.ReadFile(p.log)
	return err == nil && acquiredLease.Match(log[p.logStart:])
}

// Logs returns the path of each replica's log.
func (m *Manager) Logs() (paths []string) {
	m.kubelet.mu.Lock()
	defer m.kubelet.mu.Unlock()
	for _, p := range m.kubelet.managers() {
		paths = append(paths, p.log)
	}
	return paths
}
