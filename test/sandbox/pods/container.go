package pods

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

var prober = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // As a kubelet's probes do.
}}

// container is one of a Pod's, and its process.
type container struct {
	pod    *pod
	spec   corev1.Container
	isInit bool

	state   corev1.ContainerState
	process *process.Process
	// latest is for other goroutines.
	latest atomic.Pointer[process.Process]
	// started means that the process has passed its startup probe.
	hasRun, started, ready bool
	// failures counts the readiness probes that have failed in a row.
	failures int32
}

func (p *pod) newContainer(spec corev1.Container, isInit bool) *container {
	return &container{pod: p, spec: spec, isInit: isInit, state: waiting("PodInitializing", "")}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c *container) isSidecar() bool { return c.isInit && c.spec.RestartPolicy != nil }

// isDone means that it has ended, and will not be started again.
func (c *container) isDone() bool {
	if c.state.Terminated == nil || c.isSidecar() {
		return false
	}
	policy := c.pod.object.Spec.RestartPolicy
	return policy == corev1.RestartPolicyNever || c.state.Terminated.ExitCode == 0 && (c.isInit || policy == corev1.RestartPolicyOnFailure)
}

func (c *container) hasFailed() bool { return c.isDone() && c.state.Terminated.ExitCode != 0 }

func (c *container) letsNextStart() bool {
	return c.isSidecar() && c.started || c.isDone() && !c.hasFailed()
}

func (c *container) isReady() bool {
	if c.isInit && !c.isSidecar() {
		return c.letsNextStart()
	}
	return c.ready
}

func (c *container) status() corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: c.spec.Name, Image: c.spec.Image, State: c.state, Ready: c.isReady(), Started: new(c.started)}
}

// step starts, probes or restarts the process.
func (c *container) step(ctx context.Context) {
	switch {
	case c.isDone():
	case c.pod.node.withholds(c.pod.object):
		if c.process != nil {
			c.process.Kill()
		}
		c.setDown(waiting("ImagePullBackOff", "image "+c.spec.Image+" is withheld"))
	case c.process == nil:
		if err := c.start(ctx); err != nil {
			c.setDown(waiting("ContainerCreating", err.Error()))
			return
		}
		c.hasRun, c.state = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	case c.process.Exited():
		c.setDown(c.termination())
	default:
		c.ready = c.passesProbes(ctx)
	}
}

func (c *container) setDown(state corev1.ContainerState) {
	c.state, c.process, c.started, c.ready = state, nil, false, false
}

func (c *container) stop() {
	if c.process != nil {
		c.process.Stop()
		c.setDown(c.termination())
	}
}

func (c *container) termination() corev1.ContainerState {
	ended := &corev1.ContainerStateTerminated{ExitCode: int32(c.process.ExitCode()), Reason: "Completed"} //nolint:gosec // It is one byte.
	if ended.ExitCode != 0 {
		log, _ := os.ReadFile(c.process.Log) // The message is then empty.
		const tail = 2048
		ended.Reason, ended.Message = "Error", strings.ToValidUTF8(string(log[max(0, len(log)-tail):]), "")
	}
	if message, _ := os.ReadFile(c.terminationLog()); len(message) > 0 {
		const tail = 4096
		ended.Message = string(message[max(0, len(message)-tail):])
	}
	return corev1.ContainerState{Terminated: ended}
}

// passesProbes asks all three until they pass, so that a wrong one shows, and after that only for readiness.
func (c *container) passesProbes(ctx context.Context) bool {
	if !c.started && (!c.passes(ctx, c.spec.StartupProbe) || !c.passes(ctx, c.spec.LivenessProbe)) {
		return false
	}
	c.started = true
	if c.passes(ctx, c.spec.ReadinessProbe) {
		c.failures = 0
		return true
	}
	c.failures++
	return c.ready && c.failures < c.spec.ReadinessProbe.FailureThreshold
}

func (c *container) passes(ctx context.Context, probe *corev1.Probe) bool {
	if probe == nil {
		return true
	}
	get := probe.HTTPGet
	port, err := c.pod.node.port(ctx, c.pod.address(get.Port.IntVal))
	return err == nil && process.Answers(ctx, prober, fmt.Sprintf("%s://%s:%d%s", strings.ToLower(string(get.Scheme)), localhost, port, get.Path))
}
