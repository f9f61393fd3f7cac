package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestTheManagersImageReachesJobsAndNoServer(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	p.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "mine"}}
	before := p.servers()
	p.ManagerImage = ManagerImage{Name: "registry.example/vesper:v3", PullSecrets: []corev1.LocalObjectReference{{Name: "managers"}}}
	pulls, runsIt := HaveField("ImagePullSecrets", ConsistOf(HaveField("Name", "mine"), HaveField("Name", "managers"))), ConsistOf(HaveField("Image", p.ManagerImage.Name))
	g.Expect(SnapshotCronJob(p, "").Spec.JobTemplate.Spec.Template.Spec).To(And(pulls, HaveField("Containers", runsIt)))
	g.Expect(RestoreJobs(p)[1].Spec.Template.Spec).To(And(pulls, HaveField("InitContainers", runsIt)))
	g.Expect(p.servers()).To(Equal(before))
}

func TestJobsMayReachOnlyThePortOfS3(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	g.Expect(p.s3Policy(Snapshots).Spec.Egress).To(BeEmpty())
	for endpoint, port := range map[string]int32{"s3.example": 443, "http://s3.example/": 80, "s3.example:9000\n": 9000} {
		p.Spec.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: endpoint}
		p.Allowed.S3Endpoints = nil
		g.Expect(p.s3Policy(Snapshots).Spec.Egress).To(BeEmpty())
		p.Allowed.S3Endpoints = []string{"*"}
		g.Expect(p.s3Policy(Snapshots).Spec.Egress).To(ConsistOf(HaveField("Ports", ConsistOf(HaveField("Port.IntVal", port)))), endpoint)
	}
}
