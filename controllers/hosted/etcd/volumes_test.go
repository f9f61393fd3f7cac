package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestMembersMayFoundAClusterOnlyUntilItHasServed(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.observe().IsNew()).To(BeTrue())
	s := f.syncVolumes()
	f.Expect(s.records).To(And(HaveLen(3), HaveEach(hosted.Data{Members: 3, Series: series})))
	f.Expect(s.claims).To(HaveEach(HaveField("OwnerReferences", BeEmpty())))
	f.Expect(s.IsNew()).To(BeFalse())
	f.Expect(f.clusterState()).To(Equal("new"))

	f = newServed(t)
	f.Expect(f.observe().records).To(HaveEach(hosted.Data{Members: 3, Version: version, Series: series}))
	f.Expect(f.clusterState()).To(Equal("existing"))
	f.Expect(f.ca.Annotations).To(HaveKeyWithValue(infrav1.EtcdDataAnnotation, ContainSubstring(version)))
}

func TestAVolumeThatIsMadeAgainCountsAsLost(t *testing.T) {
	f := newServed(t)
	f.Clock.Step(2 * backupGrace)
	f.loseVolumes(members[0])
	f.syncVolumes()
	s := f.observe()
	f.Expect(s.Data).To(Equal(hosted.Data{Members: 3, Version: version, Series: series}), "the other volumes have the data")
	f.Expect(s.MayBeEmpty()).To(BeFalse())
	f.Expect(CheckVolumes(s)).To(steps.BeWait(infrav1.VolumesLostReason, "a-etcd-0 has lost its volume", "quorum"))

	f.loseVolumes(members[1])
	s = f.syncVolumes()
	f.Expect(s.MayBeEmpty()).To(BeTrue())
	f.Expect(CheckVolumes(s)).To(steps.BeWait(infrav1.VolumesLostReason, "a-etcd-0, a-etcd-1", "API server is stopped"))
}

func TestAMissingClaimWaitsAMinuteForABackup(t *testing.T) {
	f := newServed(t)
	f.loseVolumes(members[2])
	s := f.syncVolumes()
	f.Expect(f.observe().claims).To(HaveLen(2))
	_, stopAll, err := Restore(f.ctx, s, f.ca)
	f.Expect(stopAll).To(BeTrue())
	f.Expect(err).To(steps.BeWait(infrav1.VolumesLostReason, "2 of its 3 claims"))

	f.Clock.Step(2 * backupGrace)
	f.Expect(f.syncVolumes().claims).To(HaveLen(3))
}

func TestTheCAAloneShowsThatTheDataIsLost(t *testing.T) {
	f := newServed(t)
	f.loseVolumes(members...)
	f.ctx.Object.Annotations = nil
	s := f.syncVolumes()
	f.Expect(s.Data).To(Equal(hosted.Data{Members: 3, Version: version, Lost: true, Series: series}))
	f.Expect(f.observe().claims).To(BeEmpty())
	_, stopAll, err := Restore(f.ctx, s, f.ca)
	f.Expect(stopAll).To(BeTrue())
	f.Expect(err).To(steps.BeWait(infrav1.VolumesLostReason, "none of its volumes"))
}

func TestVolumesGoOnlyWithTheCluster(t *testing.T) {
	f := newServed(t)
	cluster := &clusterv1.Cluster{ObjectMeta: f.Meta("a"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	f.Create(cluster)
	f.Expect(ReleaseVolumes(f.ctx, f.Context.Recorder, "a")).To(Succeed())
	f.Expect(f.observe().claims).To(HaveEach(And(
		HaveField("DeletionTimestamp", BeNil()), HaveField("OwnerReferences", ConsistOf(HaveField("UID", cluster.UID))))))
	f.Expect(f.Events()).To(ConsistOf(ContainSubstring(infrav1.VolumesKeptReason)))

	f.Delete(cluster)
	f.Expect(ReleaseVolumes(f.ctx, f.Context.Recorder, "a")).To(Succeed())
	f.Expect(f.observe().claims).To(HaveEach(HaveField("DeletionTimestamp", Not(BeNil()))))
	f.Expect(readCA(f.ctx, "a")).To(HaveField("Annotations", Not(HaveKey(infrav1.EtcdDataAnnotation))))
}
