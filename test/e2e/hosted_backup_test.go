package e2e_test

import (
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

// bucket is an S3 server on loopback, and the folder in which a user keeps its Secret.
type bucket struct{ endpoint, secretDir string }

func startBucket() bucket {
	GinkgoHelper()
	backend := s3mem.New()
	Expect(backend.CreateBucket("backups")).To(Succeed())
	server := httptest.NewTLSServer(gofakes3.New(backend).Server())
	DeferCleanup(server.Close)
	b := bucket{server.URL, GinkgoT().TempDir()}
	Expect(process.WriteFiles(b.secretDir, map[string][]byte{
		"accessKeyID": []byte("id\n"), "secretAccessKey": []byte("secret\n"), "passphrase": []byte("correct horse battery staple\n"),
		"ca.crt": certs.EncodeCertPEM(server.Certificate()),
	})).To(Succeed())
	return b
}

// allowed is what the operator gives clusterctl init.
func (b bucket) allowed() map[string]string {
	return map[string]string{"VSPHERE_ALLOWED_S3_ENDPOINTS": b.endpoint}
}

func (b bucket) createSecret(ctx context.Context) {
	GinkgoHelper()
	kubectl(ctx, "create", "secret", "generic", "s3", "--from-file", b.secretDir)
	kubectl(ctx, "label", "secret", "s3", "cluster.x-k8s.io/cluster-name=safe")
}

func (b bucket) run(ctx context.Context, args ...string) string {
	GinkgoHelper()
	output, err := box.Run(ctx, "", nil, "vesper-backup", append(args, "--endpoint", b.endpoint, "--bucket", "backups", "--secret-dir", b.secretDir)...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

func (b bucket) createKeys(ctx context.Context, snapshot string) {
	GinkgoHelper()
	Expect(box.Run(ctx, b.run(ctx, "keys", snapshot), nil, "kubectl", "create", "--namespace", namespace, "-f", "-")).To(ContainSubstring("created"))
}

// takeSnapshot returns the file's name.
func (h hostedCluster) takeSnapshot(ctx context.Context, job string) string {
	GinkgoHelper()
	file := regexp.MustCompile(`\S+\.db`).FindString(h.runJob(ctx, hosted.Snapshots, job))
	Eventually(ctx, h.plane).Should(HaveField("Status.Snapshots", ContainElement(HaveField("File", file))))
	return file
}

// volume is the folder of a claim in the sandbox.
func volume(ctx context.Context, claimName string) string {
	GinkgoHelper()
	claim, err := fetch[corev1.PersistentVolumeClaim](box.Client, namespace, claimName)(ctx)
	Expect(err).NotTo(HaveOccurred())
	return filepath.Join(box.Dir, "volumes", string(claim.UID))
}

func (h hostedCluster) keys(ctx context.Context) backup.Keys {
	GinkgoHelper()
	var all corev1.SecretList
	Expect(box.Client.List(ctx, &all, client.InNamespace(namespace), client.MatchingLabels{hosted.ComponentLabel: string(hosted.Keys)})).To(Succeed())
	Expect(all.Items).To(HaveLen(1))
	keys, err := backup.ParseKeys(all.Items[0].Data[backup.KeysFile])
	Expect(err).NotTo(HaveOccurred())
	return keys
}

var _ = Describe("A hosted cluster with backups in S3", Label("hosted"), SpecPriority(300), Ordered, func() {
	const (
		h hostedCluster = "safe"
		// secrets are more than one page of the rewrite.
		secrets, password = 120, "open sesame"
	)
	var (
		s3                 bucket
		manifest, snapshot string
		// api keeps the first kubeconfig, as a kubelet does.
		api client.Client
	)
	expectSecrets := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(ctx, func() ([]corev1.Secret, error) {
			var all corev1.SecretList
			err := api.List(ctx, &all, client.InNamespace(metav1.NamespaceDefault))
			return all.Items, err
		}).Should(And(HaveLen(secrets), HaveEach(HaveField("Data", HaveKeyWithValue("password", []byte(password))))))
	}
	// expectEncrypted reads etcd's own file, and returns the name of the key.
	expectEncrypted := func(ctx context.Context) string {
		GinkgoHelper()
		kubectl(ctx, "wait", "vspherehostedcontrolplane", string(h), "--for", "condition="+infrav1.SecretsEncryptedCondition, "--timeout", "4m")
		key := h.keys(ctx).Newest()
		record := regexp.MustCompile(`(?s)/registry/secrets/default/(s-\d{3}).{1,24}k8s:enc:secretbox:v1:` + key)
		Eventually(ctx, func(g Gomega) int {
			db, err := os.ReadFile(filepath.Clean(filepath.Join(volume(ctx, "data-safe-etcd-0"), "original/member/snap/db")))
			g.Expect(strings.Count(string(db), password), err).To(BeZero())
			names := map[string]bool{}
			for _, match := range record.FindAllSubmatch(db, -1) {
				names[string(match[1])] = true
			}
			return len(names)
		}, "10s").Should(Equal(secrets))
		return key
	}

	BeforeAll(func(ctx context.Context) {
		s3 = startBucket()
		startHosting(ctx, s3.allowed())
		Expect(box.GrantHostedRole(ctx)).To(Succeed())
		s3.createSecret(ctx)
		manifest = strings.Replace(h.manifest(ctx, 1, map[string]string{"ETCD_MEMBER_COUNT": "1"}),
			"    snapshots: {}", fmt.Sprintf("    snapshots: {s3: {endpoint: %q, bucket: backups, secretName: s3}}", s3.endpoint), 1)
		apply(ctx, manifest)
		h.expectSettled(ctx)
		config := workloadConfig(ctx, string(h))
		config.QPS = -1
		var err error
		api, err = client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		for i := range secrets {
			Expect(api.Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("s-%03d", i)},
				Immutable:  new(i == 0), StringData: map[string]string{"password": password},
			})).To(Succeed())
		}
	})

	It("encrypts its Secrets, and all of them again with a new key after one edit", func(ctx context.Context) {
		first, replaced := expectEncrypted(ctx), h.noteServers(ctx)
		h.edit(ctx, func(s *hostedSpec) { s.Encryption.Rotation = "2030-01-01" })
		Expect(expectEncrypted(ctx)).NotTo(Equal(first))
		Expect(replaced(ctx)).To(ConsistOf(hosted.APIServer))
		expectSecrets(ctx)
	})

	It("stops, and moves to an empty management cluster with its data and its worker, and outlasts its deletion", func(ctx context.Context) {
		source, workers := box, nodesOf(ctx, string(h), 1)
		Expect(h.plane(ctx)).To(HaveField("Annotations", HaveKey(clusterctlv1.BlockMoveAnnotation)))
		kubectl(ctx, "scale", "vspherehostedcontrolplane", string(h), "--replicas", "0")
		DeferCleanup(func() { box = source })
		target := untilContainerEnds(source.StartBeside(ctx))
		target.Variables["EXP_HOSTED_CONTROL_PLANE"] = "true"
		maps.Copy(target.Variables, s3.allowed())
		Expect(target.Init(ctx)).To(Succeed())
		Expect(target.GrantHostedRole(ctx)).To(Succeed())
		Eventually(ctx, h.plane).Should(HaveField("Status.FinalSnapshot", Not(BeEmpty())))
		snapshot = strings.TrimSpace(s3.run(ctx, "list"))
		Expect(h.plane(ctx)).To(HaveField("Status", And(HaveField("FinalSnapshot", snapshot), HaveField("Snapshots", ConsistOf(And(HaveField("File", snapshot), HaveField("InS3", true)))))))
		Expect(source.Run(ctx, "", nil, "clusterctl", "move", "--namespace", namespace, "--to-kubeconfig", target.Variables["KUBECONFIG"])).Error().NotTo(HaveOccurred())

		By("restoring it in the target")
		box = target
		s3.createSecret(ctx)
		s3.createKeys(ctx, snapshot)
		h.edit(ctx, func(s *hostedSpec) {
			s.Replicas, s.Etcd.Restore = new(int32(1)), infrav1.EtcdRestore{ID: "move", Snapshot: snapshot}
		})
		Eventually(ctx, h.plane).Should(HaveField("Status.Restored", "move"))
		h.expectSettled(ctx)
		expectSecrets(ctx)
		Expect(nodesOf(ctx, string(h), 1)).To(ConsistOf(And(HaveField("Name", workers[0].Name), HaveField("ProviderID", workers[0].ProviderID))))

		By("deleting it, and bringing it back from its manifests and the bucket alone")
		kubectl(ctx, "delete", "cluster", string(h), "--timeout", "4m")
		kubectl(ctx, "delete", "secret", "s3")
		expectNoParts(ctx)
		Expect(filepath.Join(volume(ctx, h.name(hosted.Snapshots)), snapshot)).To(BeAnExistingFile())
		kubectl(ctx, "delete", "pvc/"+h.name(hosted.Snapshots), "secret/"+h.keys(ctx).Series.KeysSecret())

		s3.createSecret(ctx)
		s3.createKeys(ctx, snapshot)
		apply(ctx, strings.Replace(manifest, "    snapshots: {", "    restore: {id: back, snapshot: "+snapshot+"}\n    snapshots: {", 1))
		h.expectSettled(ctx)
		expectSecrets(ctx)
	})
})
