package pods

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pod is a Pod. Only its own goroutine touches the fields that are not atomic.
type pod struct {
	node   *Node
	object *corev1.Pod
	cancel context.CancelFunc

	ready, ended atomic.Bool
	// inits has the sidecars too. initialized counts those that have let the next one start.
	inits, containers []*container
	initialized       int
	reported          corev1.PodStatus
	// ip is set only for etcd, whose Pods the manager dials.
	ip string
}

func (n *Node) startPod(ctx context.Context, object *corev1.Pod) *pod {
	p := &pod{node: n, object: object}
	for _, spec := range object.Spec.InitContainers {
		p.inits = append(p.inits, p.newContainer(spec, true))
	}
	for _, spec := range object.Spec.Containers {
		p.containers = append(p.containers, p.newContainer(spec, false))
	}
	ctx, p.cancel = context.WithCancel(ctx)
	n.running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			p.step(ctx)
			p.report(ctx)
		}, interval)
		p.ready.Store(false)
		p.stop()
		p.ended.Store(true)
	})
	return p
}

func (p *pod) all() []*container { return slices.Concat(p.inits, p.containers) }

// stop ends the sidecars last.
func (p *pod) stop() {
	for _, c := range slices.Backward(p.all()) {
		c.stop()
	}
}

// step takes the init containers in turn, and then all others together.
func (p *pod) step(ctx context.Context) {
	if p.hasFinished() {
		p.stop()
		return
	}
	if p.exposeEtcd(ctx) != nil {
		return
	}
	for i, c := range p.all() {
		if i > p.initialized && p.initialized < len(p.inits) {
			break
		}
		c.step(ctx)
		if i == p.initialized && c.isInit && c.letsNextStart() {
			p.initialized++
		}
	}
	p.ready.Store(!slices.ContainsFunc(p.all(), func(c *container) bool { return !c.isReady() }))
}

func (p *pod) hasFinished() bool {
	return p.phase() == corev1.PodSucceeded || p.phase() == corev1.PodFailed
}

func (p *pod) phase() corev1.PodPhase {
	switch {
	case slices.ContainsFunc(p.inits, (*container).hasFailed):
		return corev1.PodFailed
	case slices.ContainsFunc(p.containers, func(c *container) bool { return !c.hasRun }):
		return corev1.PodPending
	case slices.ContainsFunc(p.containers, func(c *container) bool { return !c.isDone() }):
		return corev1.PodRunning
	case slices.ContainsFunc(p.containers, (*container).hasFailed):
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func (p *pod) report(ctx context.Context) {
	ready := corev1.ConditionFalse
	if p.ready.Load() {
		ready = corev1.ConditionTrue
	}
	status := corev1.PodStatus{Phase: p.phase(), PodIP: p.ip, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
	for _, c := range p.inits {
		status.InitContainerStatuses = append(status.InitContainerStatuses, c.status())
	}
	for _, c := range p.containers {
		status.ContainerStatuses = append(status.ContainerStatuses, c.status())
	}
	if reflect.DeepEqual(status, p.reported) {
		return
	}
	// The UID keeps it from a StatefulSet's next Pod of that name.
	before := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.object.Namespace, Name: p.object.Name}}
	after := before.DeepCopy()
	after.UID, after.Status = p.object.UID, *status.DeepCopy()
	after.Status.Conditions[0].LastTransitionTime = metav1.Now()
	if p.node.api.Status().Patch(ctx, after, client.MergeFrom(before)) == nil {
		p.reported = status
	}
}
