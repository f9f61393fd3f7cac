package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
)

func TestOnlyAScheduleHasACronJobWhichTakesTheLeaderLast(t *testing.T) {
	f := newServed(t)
	s := f.observe()
	s.Pods[hosted.Etcd], s.live.Members = f.readyMembers(), []repair.Member{{Name: members[0], Leader: true}}
	s.Spec.Etcd.DefragmentationSchedule = "0 3 * * 1"
	cron := &batchv1.CronJob{ObjectMeta: f.Meta("a-defrag")}
	f.Expect(syncDefragmentationCronJob(f.ctx, s)).To(Succeed())
	f.Expect(f.Get(cron)).To(Succeed())
	f.Expect(cron.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Args).To(ContainElement(MatchRegexp(`a-etcd-1.*a-etcd-2.*a-etcd-0`)))

	s.Spec.Etcd.DefragmentationSchedule = ""
	f.Expect(syncDefragmentationCronJob(f.ctx, s)).To(Succeed())
	f.Expect(f.Get(cron)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
}
