package etcd

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// StatefulSet renders etcd's, with what must carry over from the present one. After an error it is as for a new cluster.
func StatefulSet(ctx *objects.Context, s State, stopped bool) (*appsv1.StatefulSet, error) {
	set := hosted.EtcdStatefulSet(s.Plane)
	stored, err := ctx.Present(set)
	present, _ := stored.(*appsv1.StatefulSet)
	var presentQuota int64
	if s.Data.Served() {
		presentQuota = hosted.QuotaOf(present)
	}
	hosted.SetQuota(set, hosted.Quota(s.volumeSize(), presentQuota, s.live.LargestSize()))
	if s.mayShareNodes(present, stopped) {
		hosted.AllowSharedNodes(set)
	}
	set.Spec.Replicas = new(s.ordinals())
	if present != nil {
		// These cannot change, so the volumes themselves are grown.
		set.Spec.VolumeClaimTemplates = present.Spec.VolumeClaimTemplates
	}
	return set, err
}

// ordinals is the number of pods and claims. Those of members that are yet to join come at once, which shows whether there are nodes for all.
func (s State) ordinals() int32 {
	if s.restoring() || !s.Data.Served() {
		return s.Data.Members
	}
	return max(s.Data.Members, s.Spec.Etcd.Members)
}

// volumeSize is the spec's, or less while a volume with the data has yet to grow.
func (s State) volumeSize() (size int64) {
	if wanted := s.Spec.Etcd.Storage.Size; wanted != nil {
		size = wanted.Value()
	}
	for _, claim := range s.claims {
		if capacity := claim.Status.Capacity.Storage().Value(); capacity > 0 && !s.records[claim.Name].Lost {
			size = min(size, capacity)
		}
	}
	return size
}

// mayShareNodes is true where volumes may already be tied to one node, so that anti-affinity would strand a member.
// It ends for good once the members are seen apart.
func (s State) mayShareNodes(present *appsv1.StatefulSet, stopped bool) bool {
	lacksData := func(member string) bool { return s.records[hosted.ClaimName(member)].Lost }
	if restored := s.Members(s.Spec.Etcd.Members); stopped && s.restoring() && len(restored) > 1 && slices.ContainsFunc(restored, lacksData) {
		return true // A new volume is made where its restore Job runs.
	}
	if s.Data.Members == 1 || present == nil && !s.Data.Served() || hosted.KeepsMembersApart(present) {
		return false
	}
	return slices.ContainsFunc(s.Members(s.Data.Members), func(member string) bool {
		pod := s.memberPod(member)
		return pod == nil || pod.Spec.NodeName == "" || s.sharesNode(pod)
	})
}

func (s State) sharesNode(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && slices.ContainsFunc(s.Pods[hosted.Etcd], func(other *corev1.Pod) bool {
		return other.Name != pod.Name && other.Spec.NodeName == pod.Spec.NodeName
	})
}

// CheckNodes names a member that finds no node of its own.
func CheckNodes(s State) error {
	for _, pod := range s.Pods[hosted.Etcd] {
		if c := conditionOf(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse && strings.Contains(c.Message, "anti-affinity") {
			return outcome.Wait(infrav1.TooFewNodesReason, "each of etcd's %d members needs a node of its own: add nodes, or lower spec.etcd.members; Pod %s %s",
				s.ordinals(), pod.Name, hosted.WhyNotReady(pod))
		}
	}
	return nil
}

// NoteSharedNode leaves the control plane ready, since those members run as they did.
func NoteSharedNode(s State) error {
	pod := find(s.Pods[hosted.Etcd], s.sharesNode)
	if pod == nil {
		return nil
	}
	return outcome.Wait(clusterv1.ReadyReason, "%s shares Node %s with another member of etcd: once another node has room, delete its claim to move it",
		pod.Name, pod.Spec.NodeName).WithStatus(metav1.ConditionTrue)
}
