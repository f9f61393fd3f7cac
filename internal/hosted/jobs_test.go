package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestSchedules(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	g.Expect(SnapshotCronJob(p, "").Spec.Schedule).To(And(MatchRegexp(`^\d+ \d+ \* \* \*$`), Not(Equal(SnapshotCronJob(newPlane("test"), "").Spec.Schedule))))
	g.Expect(DefragmentationCronJob(p, nil).Spec).To(HaveField("Suspend", HaveValue(BeTrue())))

	p.Spec.Etcd.Snapshots.Schedule, p.Spec.Etcd.DefragmentationSchedule = "@hourly\n", " 0 3 * * 1"
	g.Expect(SnapshotCronJob(p, "").Spec.Schedule).To(Equal("@hourly"))
	g.Expect(DefragmentationCronJob(p, p.Members(1)).Spec).To(And(HaveField("Schedule", "0 3 * * 1"), HaveField("Suspend", HaveValue(BeFalse()))))
}

func TestAUsersClaimHasTheSnapshots(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	p.Spec.Etcd.Snapshots.ClaimName = "backups"
	mountsIt := HaveField("Spec.Template.Spec.Volumes", ContainElement(HaveField("VolumeSource", claimVolume("backups"))))
	g.Expect(SnapshotCronJob(p, "").Spec.JobTemplate).To(mountsIt)
	g.Expect(RestoreJobs(p)).To(HaveEach(mountsIt))
}

func TestARestoreLeavesTheDataInUse(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	const restored = "--data-dir=/var/lib/etcd/restore-a"
	g.Expect(RestoreJobs(p)[1].Spec.Template.Spec.Containers[0].Args).To(ContainElement(restored))
	g.Expect(p.servers()[0].Containers[0].Args).To(ContainElement("--data-dir=/var/lib/etcd/original"))
	p.Data = p.Restored()
	g.Expect(p.servers()[0].Containers[0].Args).To(ContainElement(restored))
}
