package hosted

import (
	"encoding/base64"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func TestANewClusterEncryptsFromItsFirstPod(t *testing.T) {
	f := newKeysFixture(t)
	keys := f.sync()
	f.Expect(keys).To(And(HaveField("Encryption", HaveLen(1)), HaveField("Writer", keys.Newest()), HaveField("CAs", HaveLen(4)), HaveField("OwnsNumbered", false)))
	f.Expect(f.keysSecret(keys).OwnerReferences).To(BeEmpty())
	f.Expect(f.plane.Annotations[infrav1.EtcdDataAnnotation]).To(ContainSubstring(string(keys.Series)))
	f.Expect(f.sync()).To(Equal(keys))
}

func TestAKeyEncryptsOnlyOnceEveryAPIServerHasIt(t *testing.T) {
	f := newKeysFixture(t)
	f.sync()
	// As an earlier Vesper has left it: it has served, with no keys.
	f.Expect(f.Context.Client.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(f.Namespace), client.MatchingLabels{hosted.ComponentLabel: string(hosted.Keys)})).To(Succeed())
	f.Edit(f.plane, func() { f.plane.Annotations[infrav1.EtcdDataAnnotation] = `{"members":1,"version":"v1.36.3"}` })
	old := f.startAPIServer("")

	writer := ""
	for _, rotation := range []string{"", "2030"} {
		f.Edit(f.plane, func() { f.plane.Spec.Encryption.Rotation = rotation })
		keys := f.sync()
		f.Expect(keys.Newest()).NotTo(Equal(writer))
		f.Expect(keys).To(And(HaveField("Writer", writer), HaveField("OwnsNumbered", true)))
		f.Expect(f.encryption()).To(steps.BeWait(infrav1.EncryptingReason, "rollout 1 of 2"))
		f.expectConfig(keys, writer)

		reader := f.startAPIServer(f.config())
		f.Expect(f.sync().Writer).To(Equal(writer), "an old pod still runs")
		f.Delete(old)
		f.setAPIServerStatus(appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1})
		f.Expect(f.sync().Writer).To(Equal(writer), "the old ReplicaSet may start another")
		f.setAPIServerStatus(appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1})
		writer = keys.Newest()
		f.Expect(f.sync().Writer).To(Equal(writer))
		f.expectConfig(keys, writer)

		old = f.startAPIServer(f.config())
		f.sync()
		f.Expect(f.encryption()).To(steps.BeWait(infrav1.EncryptingReason, "to encrypt with the new key"))
		f.Delete(reader)
	}
	f.Expect(f.sync().Encryption).To(HaveLen(2))
}

func TestKeysThatAreDeletedAreNeverReplaced(t *testing.T) {
	f := newKeysFixture(t)
	before := f.sync()
	f.Delete(f.keysSecret(before))
	f.Expect(f.trySync()).To(steps.BeWait(infrav1.KeysMissingReason, before.Series.KeysSecret()))

	f.startAPIServer(hosted.EncryptionSecret(hosted.Plane{Cluster: f.cluster, Keys: before}).Name)
	f.Expect(f.sync()).To(And(HaveField("Encryption", ContainElements(before.Encryption)), HaveField("Writer", before.Writer), HaveField("CAs", before.CAs)))
}

func TestAUsersOwnEncryptionMustHaveTheKeysInUse(t *testing.T) {
	own := []infrav1.HostedArg{{Name: "--encryption_provider_config", Value: "/etc/extra//mine/config"}}
	f := newKeysFixture(t)
	guard := func(config string) error {
		f.secrets.byName["mine"] = &corev1.Secret{Data: map[string][]byte{"config": []byte(config)}}
		w := &workload{}
		guardOwnEncryption(f.state, f.secrets, w)
		return w.err
	}
	f.Edit(f.plane, func() { f.plane.Spec.APIServer.ExtraArgs = own })
	f.Expect(f.sync().Writer).To(BeEmpty())
	f.Expect(hosted.APIServerDeployment(f.state.Plane).Spec.Template.Spec.Containers[0].Args).To(
		And(ContainElement(HaveSuffix(own[0].Value)), Not(ContainElement(ContainSubstring("/etc/encryption")))))
	f.Expect(guard("")).To(Succeed())

	f.Edit(f.plane, func() { f.plane.Spec.APIServer.ExtraArgs = nil })
	key := f.sync().Encryption[0]
	f.Edit(f.plane, func() { f.plane.Spec.APIServer.ExtraArgs = own })
	f.sync()
	f.Expect(guard("")).To(steps.BeWait(infrav1.KeysMissingReason, "extraArgs"))
	f.Expect(guard(key.Name + base64.StdEncoding.EncodeToString(key.Secret))).To(Succeed())
}

func TestTheListOfSnapshotsOutlastsJobsAndStatus(t *testing.T) {
	f := newKeysFixture(t)
	series := f.sync().Series
	report := func(taken time.Time) *corev1.Pod {
		pod := f.createPod(hosted.Snapshots, nil)
		ended := &corev1.ContainerStateTerminated{Message: backup.Report([]backup.Snapshot{{File: series.File(taken), Time: taken}})}
		f.EditStatus(pod, func() {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a", State: corev1.ContainerState{Terminated: ended}}}
		})
		return pod
	}
	report(time.Unix(1, 0))
	newest := report(time.Unix(2, 0))
	f.sync()
	f.Delete(newest)
	f.EditStatus(f.plane, func() { f.plane.Status.Snapshots = nil })
	f.sync()
	f.Expect(f.plane.Status.Snapshots).To(ConsistOf(HaveField("File", series.File(time.Unix(2, 0)))))
}

func TestOnlyARestoreTakesAnEarlierClustersKeys(t *testing.T) {
	f := newKeysFixture(t)
	f.Edit(f.plane, func() {
		f.plane.Spec.ControlPlaneEndpoint = infrav1.HostedEndpoint{Host: "old.example", Port: 443}
	})
	f.sync()
	f.Edit(f.plane, func() {
		f.plane.Annotations[infrav1.EtcdDataAnnotation] = `{"version":"v1.35.4","series":"` + string(f.state.Data.Series) + `"}`
	})
	kept := f.sync()
	restore := infrav1.EtcdRestore{ID: "back", Snapshot: kept.Series.File(time.Now())}

	f.replaceCluster()
	namesake := f.sync()
	f.Expect(namesake.Series).NotTo(Equal(kept.Series))
	f.Expect(namesake.Lacks(kept)).To(Equal(kept.Encryption))
	f.Expect(namesake.CAs).NotTo(ContainElement(kept.CAs["ca"]))
	f.Edit(f.plane, func() { f.plane.Spec.Etcd.Restore = restore })
	f.Expect(f.trySync()).To(steps.BeWait(infrav1.RestoreRefusedReason, "other CAs"))
	f.Expect(f.state.SnapshotToRestore()).To(BeEmpty())

	f.replaceCluster()
	f.Edit(f.plane, func() {
		f.plane.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "typo", Snapshot: backup.Series("a-00000000").File(time.Now())}
	})
	f.Expect(f.trySync()).To(steps.BeWait(infrav1.KeysMissingReason, "a-00000000-keys"))
	f.Edit(f.plane, func() { f.plane.Spec.Etcd.Restore = restore })
	secret := f.keysSecret(kept)
	f.Edit(secret, func() { secret.Labels[clusterv1.ClusterNameLabel] = "neighbour" })
	f.Expect(f.trySync()).To(steps.BeFailure(infrav1.NotAllowedReason, "lacks the label"))
	f.Edit(secret, func() { secret.Labels[clusterv1.ClusterNameLabel] = "a" })
	restored := f.sync()
	f.Expect(restored).To(And(HaveField("CAs", kept.CAs), HaveField("Host", "old.example"), HaveField("Port", kept.Port),
		HaveField("KubernetesVersion", "v1.35.4"), HaveField("Series", Not(Equal(kept.Series))), HaveField("OwnsNumbered", false)))
	f.Expect(restored.Lacks(kept)).To(BeEmpty())
	f.Expect(backup.ParseKeys(f.keysSecret(kept).Data[backup.KeysFile])).To(Equal(kept))

	f.Edit(f.plane, func() { f.plane.Spec.Etcd.Restore = infrav1.EtcdRestore{} })
	f.sync()
	f.Expect(f.state.Data.Lost).To(BeTrue(), "an empty cluster must not serve the old kubelets")
}
