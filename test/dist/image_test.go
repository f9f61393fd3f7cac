package dist_test

import (
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("make push", func() {
	It("says what is wrong before it builds the manager", func() {
		registry := startRegistry()
		user := shell{dir: clone, env: registry.account()}
		user.env["REGISTRY_PASSWORD"] = "wrong"
		for setting, words := range map[string]string{
			"PUSH_FLAGS=":                       "make push IMAGE=registry.example.com/vesper:" + release,
			"IMAGE=":                            "must be registry/name:tag",
			"IMAGE=" + registry.address + "/it": "must be registry/name:tag",
			"IMAGE=" + registry.address + "/vesper:v1": "401 Unauthorized",
		} {
			Expect(user.fail("make", "push", setting, quickBuild())).To(And(ContainSubstring(words), Not(ContainSubstring("Building manager"))), setting)
		}
	})
})

const systemRoots = "etc/ssl/certs/ca-certificates.crt"

func expectImage(image pulledImage, arch, version string) {
	GinkgoHelper()
	Expect(image.Platform).To(Equal(ocispec.Platform{OS: "linux", Architecture: arch}))
	Expect(image.Config.User).To(Equal("65532:65532"))
	Expect(image.Config.Labels).To(And(HaveKeyWithValue(ocispec.AnnotationVersion, version), HaveKeyWithValue(ocispec.AnnotationLicenses, "Apache-2.0")))
	// That user owns nothing, and so needs the rights of others.
	Expect(modes(image.root)).To(Equal(map[string]string{
		"LICENSE": "-rw-r--r--", "manager": "-rwxr-xr-x", "vesper-backup": "-rwxr-xr-x", systemRoots: "-rw-r--r--",
		"etc": "drwxr-xr-x", "etc/ssl": "drwxr-xr-x", "etc/ssl/certs": "drwxr-xr-x",
	}))
	Expect(read(image.root, "LICENSE")).To(Equal(read(root, "LICENSE")))
	Expect(subjects(read(image.root, systemRoots))).To(ContainElements("ISRG Root X1", "GTS Root R1"))
	if arch != runtime.GOARCH {
		Expect(strings.HasSuffix(read(image.root, "manager"), "linux/"+arch)).To(BeTrue(), "the manager was not built for %s", arch)
		return
	}
	commit := strings.TrimSpace(shell{dir: clone}.run("git", "rev-parse", "HEAD"))
	Expect(image.Config.Labels).To(HaveKeyWithValue(ocispec.AnnotationRevision, commit))
	Expect(shell{dir: image.root}.run("./manager", "--version")).To(HavePrefix("manager version " + version + " (commit " + commit[:12]))
	Expect(shell{dir: image.root}.run("./vesper-backup", "snapshot", "--help")).To(ContainSubstring("--keep"))
}

func modes(dir string) map[string]string {
	GinkgoHelper()
	found := map[string]string{}
	Expect(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir {
			found[strings.TrimPrefix(path, dir+"/")] = info.Mode().String()
		}
		return err
	})).To(Succeed())
	return found
}

func subjects(certificates string) (names []string) {
	GinkgoHelper()
	for block, rest := pem.Decode([]byte(certificates)); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		Expect(err).NotTo(HaveOccurred())
		names = append(names, certificate.Subject.CommonName)
	}
	return names
}

// expectArtifact checks that the Operator and clusterctl get the same manifests, and that those name the image.
func expectArtifact(registry testRegistry, artifact, repository, image string) {
	GinkgoHelper()
	const metadata, components = "metadata.yaml", "infrastructure-components.yaml"
	fetched := registry.download(artifact)
	Expect(fs.Glob(os.DirFS(fetched), "*")).To(ConsistOf(metadata, components))
	Expect(read(fetched, metadata)).To(Equal(read(root, metadata)))
	Expect(read(fetched, components)).To(And(Equal(read(repository, components)), ContainSubstring(" image: "+image+"\n")))
}

// expectReconciles has the manager log in to vCenter for a new cluster.
func expectReconciles(box *sandbox.Sandbox) {
	GinkgoHelper()
	name := metav1.ObjectMeta{Namespace: "default", Name: "pulled"}
	secret := &corev1.Secret{ObjectMeta: name, StringData: map[string]string{"username": vcenter.Username, "password": vcenter.Password}}
	infra := &infrav1.VSphereCluster{ObjectMeta: name, Spec: infrav1.VSphereClusterSpec{
		Server: infrav1.Server(box.VCenter.Server), Thumbprint: infrav1.Thumbprint(box.VCenter.Thumbprint()),
		IdentityRef:          infrav1.VSphereIdentityReference{Kind: infrav1.SecretKind, Name: name.Name},
		ControlPlaneEndpoint: infrav1.APIEndpoint{Host: "127.0.0.1"},
	}}
	cluster := &clusterv1.Cluster{ObjectMeta: name, Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "VSphereCluster", Name: name.Name},
	}}
	for _, object := range []client.Object{secret, infra, cluster} {
		Expect(box.Client.Create(ctx, object)).To(Succeed())
	}
	Eventually(func() (*metav1.Condition, error) {
		err := box.Client.Get(ctx, client.ObjectKeyFromObject(infra), infra)
		return meta.FindStatusCondition(infra.Status.Conditions, clusterv1.ReadyCondition), err
	}, time.Minute, 100*time.Millisecond).Should(HaveValue(HaveField("Status", metav1.ConditionTrue)))
}
