// Package etcd keeps the members, volumes and data of a hosted control plane's etcd.
// Each step takes a State, and one that changes what the volumes hold returns the next.
package etcd

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// backupGrace is how long after one claim the others of a backup may still come.
const backupGrace = time.Minute

// State is what a reconcile has observed. Plane.Data says what the volumes hold.
type State struct {
	hosted.Plane

	Pods hosted.Pods
	jobs map[hosted.Component][]*batchv1.Job
	// claims are the members' volumes, and records say, by claim name, what each holds.
	claims  []*corev1.PersistentVolumeClaim
	records map[string]hosted.Data
	// hadClaims means that the control plane has had volumes, here or before a backup.
	hadClaims bool
	now       time.Time

	live live
	// healing means that this reconcile has acted on etcd, so that the pods may not show how it is.
	healing bool
}

// Observe reads the control plane's pods, Jobs and volumes.
func Observe(ctx *objects.Context, plane hosted.Plane) (State, error) {
	selector := hosted.Selector(plane.Cluster.Name)
	pods, podsErr := objects.List[*corev1.Pod](ctx, ctx.Cached, &corev1.PodList{}, selector)
	jobs, jobsErr := objects.List[*batchv1.Job](ctx, ctx.Cached, &batchv1.JobList{}, selector)
	if err := cmp.Or(podsErr, jobsErr); err != nil {
		return State{}, err
	}
	return readRecords(ctx, State{Plane: plane, Pods: pods, jobs: jobs})
}

// IsNew means that nothing shows the cluster to have had volumes, or to have served.
func (s State) IsNew() bool { return len(s.records) == 0 && !s.hadClaims && !s.Data.Served() }

// IsRecorded means that a volume says what it holds, or that the data is known to be lost. No pod is made before that.
func (s State) IsRecorded() bool { return len(s.records) > 0 || s.Data.Lost }

// HasQuorum means that most members are ready. Those that were removed do not count.
func (s State) HasQuorum() bool {
	return len(s.Pods.Ready(hosted.Etcd)) > int(s.Data.Members)/2 || s.live.HasQuorum() && !s.live.Corrupt && s.live.Voters() < int(s.Data.Members)
}

// MayBeEmpty means that the members without data are enough to form a quorum of their own. Those that were removed are not.
func (s State) MayBeEmpty() bool {
	return len(s.lostMembers()) > int(s.Data.Members)/2 && !s.live.HasQuorum()
}

// Usage returns the largest database's size, and the lowest quota. Both are 0 if no member has answered.
func (s State) Usage() (size, quota int64) {
	for _, m := range s.live.Members {
		if m.Serves && (quota == 0 || m.Quota < quota) {
			quota = m.Quota
		}
	}
	return s.live.LargestSize(), quota
}

// lostMembers names those whose volumes lack the data.
func (s State) lostMembers() []string {
	return slices.DeleteFunc(s.Members(s.Data.Members), func(member string) bool { return !s.records[hosted.ClaimName(member)].Lost })
}

func (s State) restoring() bool {
	id := s.Spec.Etcd.Restore.ID
	return id != "" && id != s.Data.Restore
}

// mayGetClaims means that a backup may be bringing claims back. An empty one of the same name would keep each out.
func (s State) mayGetClaims() bool {
	isRecent := func(claim *corev1.PersistentVolumeClaim) bool {
		return s.now.Sub(claim.CreationTimestamp.Time) < backupGrace
	}
	return s.Data.Served() && (len(s.claims) == 0 || slices.ContainsFunc(s.claims, isRecent))
}

// awaitsClaims keeps a stopped etcd stopped, since its StatefulSet would make the missing ones.
func (s State) awaitsClaims() bool {
	return s.mayGetClaims() && !s.restoring() && len(s.claims) < int(s.Data.Members) && len(s.Pods[hosted.Etcd]) == 0
}

// deletingClaim returns a volume with the data that only its member's pod still keeps, or nil.
func (s State) deletingClaim() *corev1.PersistentVolumeClaim {
	return find(s.claims, func(claim *corev1.PersistentVolumeClaim) bool {
		return !claim.DeletionTimestamp.IsZero() && !s.records[claim.Name].Lost
	})
}

// memberClaim returns nil if there is none.
func (s State) memberClaim(member string) *corev1.PersistentVolumeClaim {
	return find(s.claims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Name == hosted.ClaimName(member) })
}

// memberPod returns nil if there is none.
func (s State) memberPod(name string) *corev1.Pod {
	return find(s.Pods[hosted.Etcd], func(pod *corev1.Pod) bool { return pod.Name == name })
}

// find returns the first that matches, or nil.
func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
