package hosted

import (
	"fmt"
	"hash/crc32"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

const jobDeadlineSeconds = 3600

func (p Plane) job(c Component, command []string, flags ...flag) batchv1.JobSpec {
	pod := p.pod(c, corev1.Container{Image: p.Image("etcd", etcdTag), Command: command, Args: arguments(flags, nil), Resources: requests("50m", "64Mi")})
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(int64(jobDeadlineSeconds))}
}

// cronJob runs etcdctl against some members.
func (p Plane) cronJob(c Component, schedule, endpoints string, args ...string) *batchv1.CronJob {
	job := p.job(c, append([]string{"etcdctl"}, args...), flag{"endpoints", endpoints}, flag{"command-timeout", "10m"},
		flag{"cacert", pki("ca.crt")}, flag{"cert", pki("client.crt")}, flag{"key", pki("client.key")})
	mount(&job.Template, "pki", pkiDir, secretVolume(p.secretName(etcdClient)))
	return p.scheduled(c, schedule, job)
}

func (p Plane) scheduled(c Component, schedule string, job batchv1.JobSpec) *batchv1.CronJob {
	cron := &batchv1.CronJob{ObjectMeta: p.meta(c), Spec: batchv1.CronJobSpec{
		Schedule: strings.TrimSpace(schedule), TimeZone: new("Etc/UTC"), ConcurrencyPolicy: batchv1.ForbidConcurrent, Suspend: new(false),
		JobTemplate: batchv1.JobTemplateSpec{Spec: job},
	}}
	cron.Spec.JobTemplate.Labels = p.Labels(c)
	return cron
}

// spreadTime is a minute and an hour in cron's format, so that a fleet's Jobs do not all start at once.
func spreadTime(p Plane, c Component) string {
	n := crc32.ChecksumIEEE([]byte(p.Cluster.Namespace + "/" + p.Name(c)))
	return fmt.Sprintf("%d %d", n%60, n/60%24)
}

// DefragmentationCronJob is for the spec's schedule, and the members that are ready. etcdctl takes them in turn, and goes on if one has failed since.
func DefragmentationCronJob(p Plane, ready []string) *batchv1.CronJob {
	cron := p.cronJob(Defragmentation, p.Spec.Etcd.DefragmentationSchedule, p.clientURLs(ready), "defrag")
	cron.Spec.Suspend = new(len(ready) == 0)
	return cron
}
