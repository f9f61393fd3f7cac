// Package sandbox is a management cluster, a vCenter and its guests, all on loopback and with no container engine.
// It runs the programs that `make build tools release` leaves in bin/ and out/.
package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/guests"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/pods"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// KubernetesVersion is that of the sandbox's clusters.
const KubernetesVersion = "v1.36.3"

// Sandbox is one running sandbox.
type Sandbox struct {
	// Dir holds its files, and Logs its logs.
	Dir, Logs string
	Config    *rest.Config
	Client    client.Client
	VCenter   *vcenter.VCenter
	Guests    *guests.Fleet
	Manager   *Manager
	// Pods runs the management cluster's Pods. It is nil unless the sandbox is from StartHosting.
	Pods *pods.Node
	// Variables are what clusterctl and kubectl need in their environment.
	Variables map[string]string

	root     string // of the repository
	released bool   // clusterctl knows the last release, and not this one
	hosting  bool
	kubelet  *kubelet
	cleanups []func()
}

// Start starts an empty management cluster and a vCenter. managerArgs are added to those of Vesper's Deployment.
func Start(ctx context.Context, managerArgs ...string) (*Sandbox, error) {
	return (&Sandbox{}).launch(ctx, managerArgs)
}

// StartBeside starts another empty management cluster, for the same vCenter and guests.
func (s *Sandbox) StartBeside(ctx context.Context) (*Sandbox, error) {
	return (&Sandbox{VCenter: s.VCenter, Guests: s.Guests, hosting: s.hosting}).launch(ctx, s.kubelet.managerArgs)
}

// StartHosting is Start for a management cluster that also runs Pods, such as those of hosted control planes.
func StartHosting(ctx context.Context, managerArgs ...string) (*Sandbox, error) {
	return (&Sandbox{hosting: true}).launch(ctx, managerArgs)
}

func (s *Sandbox) launch(ctx context.Context, managerArgs []string) (_ *Sandbox, err error) {
	s.root, err = findRoot()
	if err != nil {
		return nil, err
	}
	s.Dir, err = os.MkdirTemp("", "vesper-sandbox-")
	if err != nil {
		return nil, err
	}
	s.Logs = filepath.Join(s.Dir, "logs")
	if err := s.start(ctx, managerArgs); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the sandbox: %w (logs in %s)", err, s.Logs)
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, managerArgs []string) (err error) {
	if err := os.Mkdir(s.Logs, 0o700); err != nil {
		return err
	}
	if s.VCenter == nil {
		s.VCenter, err = vcenter.Start(ctx, "8.0.3")
		if err != nil {
			return err
		}
		s.Guests = guests.Start(s.VCenter, s.bin(""), s.Logs)
		s.cleanups = append(s.cleanups, s.VCenter.Close, s.Guests.Stop)
	}
	if err := s.startManagementCluster(ctx); err != nil {
		return err
	}
	s.kubelet = startKubelet(s, managerArgs)
	s.Manager = &Manager{sandbox: s, kubelet: s.kubelet}
	s.cleanups = append(s.cleanups, s.kubelet.stop)
	if s.hosting {
		s.Pods = pods.Start(s.Client, s.bin(""), filepath.Join(s.Dir, "volumes"), s.Logs)
		s.cleanups = append(s.cleanups, s.Pods.Stop)
	}
	return s.configureClusterctl(ctx)
}

// Stop ends everything that the sandbox started. It leaves Dir, for the logs.
func (s *Sandbox) Stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}

// Discard removes a stopped sandbox's files if all went well. Otherwise it says where the logs are.
func (s *Sandbox) Discard(wentWell bool) error {
	if wentWell {
		return os.RemoveAll(s.Dir)
	}
	_, err := fmt.Fprintf(os.Stderr, "The manager's log is %s, with the others beside it.\n", s.log(managerDeployment))
	return err
}

// findRoot returns the repository that the working directory is in.
func findRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "bin", "kube-apiserver")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("bin/kube-apiserver was not found: run `make build tools release` in the repository"), err)
}

func (s *Sandbox) bin(name string) string { return filepath.Join(s.root, "bin", name) }

func (s *Sandbox) log(name string) string { return filepath.Join(s.Logs, name+".log") }

// Run runs clusterctl or kubectl on the sandbox, and returns what it printed. env adds to Variables.
func (s *Sandbox) Run(ctx context.Context, stdin string, env map[string]string, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.bin(program), args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Environ(), strings.NewReader(stdin), &stdout, &stderr
	for _, variables := range []map[string]string{s.Variables, env} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, stderr.String())
	}
	return stdout.String(), nil
}

// Apply runs kubectl apply on a manifest.
func (s *Sandbox) Apply(ctx context.Context, manifest string) (string, error) {
	return s.Run(ctx, manifest, nil, "kubectl", "apply", "-f", "-")
}

// Poll waits until done holds. It gives up early if a guest fails to boot.
func (s *Sandbox) Poll(ctx context.Context, limit time.Duration, done func(context.Context) (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, limit, true, func(ctx context.Context) (bool, error) {
		if err := s.Guests.Failures(); err != nil {
			return false, err
		}
		return done(ctx)
	})
}
