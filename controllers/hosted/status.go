package hosted

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// readiness is nil if a component has all of its pods, and each is ready. Otherwise it says what holds the first one up.
func (p *pass) readiness(w *workload) error {
	if p.stops(w) {
		return outcome.Wait(infrav1.RestoringReason, "%s is stopped until a restore is done", w.component)
	}
	ready := len(p.readyPods(w.component))
	progress := fmt.Sprintf("%s has %d of %d pods ready", w.component, ready, w.size)
	for _, pod := range p.pods[w.component] {
		if isLive(pod) && !isReady(pod) && pod.DeletionTimestamp.IsZero() {
			return outcome.Wait(infrav1.WaitingForPodsReason, "%s, and Pod %s %s", progress, pod.Name, troubleOf(pod))
		}
	}
	if deployment, ok := w.present.(*appsv1.Deployment); ok {
		for _, c := range deployment.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				return outcome.Wait(infrav1.WaitingForPodsReason, "%s: %s", progress, c.Message)
			}
		}
	}
	if ready < int(w.size) {
		return outcome.Wait(infrav1.WaitingForPodsReason, "%s; if no more come, see the Events of %s", progress, p.plane.Name(w.component))
	}
	return nil
}

// troubleOf ends a sentence that starts with a pod's name.
func troubleOf(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "is not scheduled: " + c.Message
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && c.State.Running == nil {
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			const mostOfLog = 400
			return fmt.Sprintf("has ended with status %d (%s): %s", ended.ExitCode, ended.Reason, outcome.Shorten(lines[len(lines)-1], mostOfLog))
		}
		if waiting := c.State.Waiting; waiting != nil {
			return strings.TrimSuffix("waits: "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "is not ready"
}

func (p *pass) hasQuorum() bool { return len(p.readyPods(hosted.Etcd)) > int(p.plane.Data.Members)/2 }

// reportAvailability says whether the cluster works, even if some of its pods do not.
func (p *pass) reportAvailability() {
	var lacks []string
	if !p.hasQuorum() {
		lacks = append(lacks, "etcd has no quorum")
	}
	for _, c := range []hosted.Component{hosted.APIServer, hosted.ControllerManager, hosted.Scheduler} {
		if len(p.readyPods(c)) == 0 {
			lacks = append(lacks, fmt.Sprintf("no %s is ready", c))
		}
	}
	if p.Object.Status.Initialization.ControlPlaneInitialized == nil {
		lacks = append(lacks, "workers cannot join yet")
	}
	var o *outcome.Outcome
	if len(lacks) > 0 {
		o = outcome.Wait(clusterv1.NotAvailableReason, "%s", strings.Join(lacks, ", "))
		if len(p.unfinished) > 0 {
			o.Message += ": " + p.unfinished[0].Message // Cluster API shows this condition alone.
		}
	}
	outcome.Set(p.Object, clusterv1.AvailableCondition, clusterv1.AvailableReason, o)
}

// reportReplicas counts API servers. While none is ready, the versions stay as they last were.
func (p *pass) reportReplicas(workloads []*workload) {
	status, apiServer := &p.Object.Status, shapeOf(workloads[1].present)
	if workloads[1].held {
		apiServer.updated = 0
	}
	status.Selector = labels.FormatLabels(p.plane.Labels(hosted.APIServer))
	status.Replicas, status.UpToDateReplicas, status.ReadyReplicas, status.AvailableReplicas = &apiServer.total, &apiServer.updated, &apiServer.ready, &apiServer.available

	counts := map[string]int32{}
	for _, pod := range p.readyPods(hosted.APIServer) {
		counts[pod.Annotations[hosted.VersionAnnotation]]++
	}
	if len(counts) == 0 {
		return
	}
	for _, pod := range slices.Concat(p.readyPods(hosted.ControllerManager), p.readyPods(hosted.Scheduler)) {
		counts[pod.Annotations[hosted.VersionAnnotation]] += 0
	}
	delete(counts, "")
	status.Versions = nil
	for _, version := range slices.SortedFunc(maps.Keys(counts), hosted.CompareVersions) {
		status.Versions = append(status.Versions, clusterv1.StatusVersion{Version: version, Replicas: counts[version]})
	}
}
