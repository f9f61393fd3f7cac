package etcd

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// ReplaceMember takes one step of the StatefulSet's rollout: it deletes the pod of an outdated member, or returns what that waits for.
func ReplaceMember(ctx *objects.Context, s State, set *appsv1.StatefulSet) (waiting *outcome.Outcome, _ error) {
	if set.Status.ObservedGeneration != set.Generation {
		return nil, nil
	}
	var members []hosted.Member
	for i, name := range s.Members(s.ordinals()) {
		pod := s.memberPod(name)
		member := hosted.Member{Name: name, Health: s.rolloutHealth(i, pod), Outdated: pod != nil && isOutdated(pod, set)}
		// Nothing waits for one that has yet to join, unless the others can spare none until it has.
		if i < int(s.Data.Members) || s.Data.Members%2 == 0 || member.Outdated && member.Health != hosted.Absent {
			members = append(members, member)
		}
	}
	next, awaited := hosted.NextToReplace(members)
	switch claim := s.deletingClaim(); {
	case awaited != "":
		return outcome.Wait(infrav1.WaitingForEtcdReason, "etcd's members are replaced one at a time, and the next waits for %s", awaited), nil
	case next == "" || s.healing && hosted.IsReady(s.memberPod(next)):
		return nil, nil
	case claim != nil:
		return outcome.Wait(infrav1.WaitingForEtcdReason, "no member of etcd is replaced while PersistentVolumeClaim %s is being deleted", claim.Name), nil
	}
	ctrl.LoggerFrom(ctx).Info("Replacing an outdated member of etcd", "pod", next)
	return nil, ctx.Delete(s.memberPod(next))
}

// rolloutHealth believes etcd over a probe, which takes seconds to notice. An empty member has shown that its template starts.
func (s State) rolloutHealth(ordinal int, pod *corev1.Pod) hosted.Health {
	health := healthOf(pod)
	if health == hosted.Ready && s.live.HasQuorum() && !s.live.Members[ordinal].Serves || health == hosted.Down && isEmpty(pod) {
		return hosted.Running
	}
	return health
}

func isOutdated(pod *corev1.Pod, set *appsv1.StatefulSet) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
}

func healthOf(pod *corev1.Pod) hosted.Health {
	switch {
	case pod == nil || !pod.DeletionTimestamp.IsZero():
		return hosted.Absent
	case hosted.IsReady(pod):
		return hosted.Ready
	case slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == string(hosted.Etcd) && ptr.Deref(c.Started, false)
	}):
		return hosted.Running
	}
	return hosted.Down
}

// survivor names a member that runs with the data while no quorum is known to have it, and is otherwise "".
func (s State) survivor() string {
	if len(s.Pods.Ready(hosted.Etcd)) > 0 && !s.MayBeEmpty() {
		return ""
	}
	for _, pod := range s.Pods[hosted.Etcd] {
		if healthOf(pod) >= hosted.Running && !slices.Contains(s.lostMembers(), pod.Name) {
			return pod.Name
		}
	}
	return ""
}
