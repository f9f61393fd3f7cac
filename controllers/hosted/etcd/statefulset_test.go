package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func TestMembersAreKeptApartUnlessThatCouldStrandOne(t *testing.T) {
	f := newServed(t)
	apply := func(s State, stopped bool, nodes ...string) *appsv1.StatefulSet {
		s.Pods[hosted.Etcd] = nil
		for i, node := range nodes {
			s.Pods[hosted.Etcd] = append(s.Pods[hosted.Etcd], &corev1.Pod{ObjectMeta: f.Meta(members[i]), Spec: corev1.PodSpec{NodeName: node}})
		}
		set, err := StatefulSet(f.ctx, s, stopped)
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(f.ctx.Apply(set)).To(Succeed())
		return set
	}
	s, apart := f.observe(), Satisfy(hosted.KeepsMembersApart)
	f.Expect(apply(s, false)).NotTo(apart, "nothing shows where the volumes are")
	f.Expect(apply(s, false, "a", "b", "b")).NotTo(apart)
	f.Expect(apply(s, false, "a", "b", "")).NotTo(apart)
	f.Expect(apply(s, false, "a", "b", "c")).To(apart)
	f.Expect(apply(s, false, "a")).To(apart, "it stays so while pods are replaced")

	s.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "b"}
	f.Expect(apply(s, true)).To(apart, "a restore keeps the volumes where they are")
	s.records[hosted.ClaimName(members[1])] = hosted.Data{Lost: true}
	f.Expect(apply(s, true)).NotTo(apart)
}
