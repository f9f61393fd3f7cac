package hosted

import (
	"fmt"
	"path"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Restored is what the volumes hold once the spec's restore is done.
func (p Plane) Restored() Data {
	return Data{Restore: p.Spec.Etcd.Restore.ID, Members: p.Spec.Etcd.Members, Version: p.Data.Version, Series: p.Data.Series}
}

// RestoreJobs are run one at a time, since they share the snapshots' volume. The first verifies the snapshot, and may fetch it from S3.
func RestoreJobs(p Plane) (jobs []*batchv1.Job) {
	data := p.Restored()
	add := func(step string, spec batchv1.JobSpec) {
		job := &batchv1.Job{ObjectMeta: p.meta(Restore), Spec: spec}
		job.Name += "-" + Digest([]byte(data.Restore))[:8] + "-" + step
		jobs = append(jobs, job)
	}
	add("check", p.backupJob(Restore, []string{"check", p.Spec.Etcd.Restore.Snapshot}))
	for i, member := range p.Members(data.Members) {
		add(fmt.Sprint(i), p.memberRestoreJob(member, data))
	}
	return jobs
}

// memberRestoreJob first deletes all but the folder in use, which stays as the one earlier folder.
func (p Plane) memberRestoreJob(member string, data Data) batchv1.JobSpec {
	// Revisions go on from far ahead and the past is compacted, so that every client's cache starts afresh.
	job := p.job(Restore, []string{"etcdutl", "snapshot", "restore", path.Join(snapshotDir, p.Spec.Etcd.Restore.Snapshot)},
		append(p.identity(member, data), flag{"bump-revision", "1000000000"}, flag{"mark-compacted", "true"})...)
	mount(&job.Template, dataVolume, etcdDir, claimVolume(ClaimName(member)))

	pod := &job.Template.Spec
	prune := pod.Containers[0].DeepCopy()
	prune.Name, prune.Args = "prune", nil
	p.useBackupImage(pod, prune, "prune", path.Join(etcdDir, p.Data.folder()), path.Join(etcdDir, data.folder()))
	pod.InitContainers = []corev1.Container{*prune}
	mountSnapshots(p, &job)
	return job
}

// folder is where each member has the data.
func (d Data) folder() string {
	if d.Restore == "" {
		return "original"
	}
	return "restore-" + d.Restore
}
