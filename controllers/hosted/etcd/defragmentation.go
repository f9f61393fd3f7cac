package etcd

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

func (s State) hasDefragmentationSchedule() bool {
	return strings.TrimSpace(s.Spec.Etcd.DefragmentationSchedule) != ""
}

// syncDefragmentationCronJob keeps one only for a schedule of the user's. It lists the ready members, the leader last.
func syncDefragmentationCronJob(ctx *objects.Context, s State) error {
	if !s.hasDefragmentationSchedule() {
		cron := &batchv1.CronJob{}
		err := ctx.Cached.Get(ctx, loop.KeyInNamespace(ctx.Object, s.Name(hosted.Defragmentation)), cron)
		if err != nil || !metav1.IsControlledBy(cron, ctx.Object) {
			return client.IgnoreNotFound(err)
		}
		return ctx.Delete(cron)
	}
	var followers, leader []string
	for _, pod := range s.Pods.Ready(hosted.Etcd) {
		if slices.ContainsFunc(s.live.Members, func(m repair.Member) bool { return m.Name == pod.Name && m.Leader }) {
			leader = append(leader, pod.Name)
		} else {
			followers = append(followers, pod.Name)
		}
	}
	return ctx.Apply(hosted.DefragmentationCronJob(s.Plane, slices.Concat(followers, leader)))
}
