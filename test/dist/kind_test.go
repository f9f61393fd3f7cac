package dist_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

var _ = Describe("make kind", func() {
	DescribeTable("says what it lacks before it builds", func(docker, words string) {
		path := GinkgoT().TempDir()
		for _, name := range []string{"awk", "date", "grep", "printenv"} {
			program, err := exec.LookPath(name)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.Symlink(program, filepath.Join(path, name))).To(Succeed())
		}
		if docker != "" {
			Expect(os.WriteFile(filepath.Join(path, "docker"), []byte("#!/bin/sh\n"+docker), 0o700)).To(Succeed()) //nolint:gosec // It is a program.
		}
		output := shell{dir: clone, env: map[string]string{"PATH": path}}.fail("make", "kind")
		Expect(output).To(And(ContainSubstring(words), Not(ContainSubstring("uild"))))
	},
		Entry("Docker", "", "needs Docker, which is not installed"),
		Entry("its engine", "exit 1", "needs Docker, whose engine does not answer"),
	)

	It("creates a cluster from a clone and installs Vesper, and the next time reuses it", func() {
		needLinux()
		box := startSandbox()
		user, state := withDockerStandIn(box)
		user.run("make", "release")
		config := "KIND_CLUSTERCTL_CONFIG=" + withLocalClusterAPI(box, filepath.Join(clone, "out/clusterctl.yaml"))
		first, second := "localhost/vesper:"+release, "localhost/vesper:next"

		Expect(user.run("make", "kind", config, quickBuild())).To(And(ContainSubstring("Creating cluster"), ContainSubstring("export KUBECONFIG='"+clone)))
		installed := expectManager(box, first)
		expectImported(state, first)

		kubeconfig := filepath.Join(clone, "out/kind-vesper.kubeconfig")
		Expect(os.Remove(kubeconfig)).To(Succeed())
		Expect(user.run("make", "kind", config, quickBuild(), "IMAGE="+second)).To(ContainSubstring("Reusing the kind cluster vesper"))
		Expect(expectManager(box, second)).To(And(
			HaveField("UID", installed.UID), HaveField("Spec.Template.Annotations", HaveKey("kubectl.kubernetes.io/restartedAt"))))

		Expect(strings.Count(read(state, "calls"), "\nrun ")).To(Equal(1))
		expectImported(state, second)
		Expect(user.run(user.env["KUBECTL"], "get", "providers", "--all-namespaces", "--kubeconfig", kubeconfig)).To(ContainSubstring(release))
		Expect(user.env["KUBECONFIG"]).NotTo(BeAnExistingFile())
	})

	It("keeps the libraries for kind, registries and S3 out of the manager and vesper", func() {
		Expect(shell{dir: clone}.run("go", "list", "-deps", ".", "./cmd/vesper")).NotTo(MatchRegexp(`sigs.k8s.io/kind|go-containerregistry|oras.land|minio`))
	})
})

// savedImage is an entry of the manifest in a file from docker save.
type savedImage struct{ RepoTags, Layers []string }

// expectImported checks the file that the node's containerd was last given.
func expectImported(state, image string) {
	GinkgoHelper()
	node := shell{dir: GinkgoT().TempDir()}
	node.run("tar", "-xf", filepath.Join(state, "imported.tar"))
	var saved []savedImage
	Expect(json.Unmarshal([]byte(read(node.dir, "manifest.json")), &saved)).To(Succeed())
	Expect(saved).To(ConsistOf(HaveField("RepoTags", ConsistOf(image))))
	node.run("tar", "-xzf", saved[0].Layers[0])
	Expect(node.run("./manager", "--version")).To(HavePrefix("manager version " + release + " "))
}

// withDockerStandIn returns a shell in the clone whose docker is testdata's, and the folder in which that keeps its state.
func withDockerStandIn(box *sandbox.Sandbox) (_ shell, state string) {
	GinkgoHelper()
	const name = "kubernetes"
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: box.Config.Host, CertificateAuthorityData: box.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: box.Config.CertData, ClientKeyData: box.Config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	Expect(err).NotTo(HaveOccurred())
	state = GinkgoT().TempDir()
	endpoint := strings.Trim(strings.TrimPrefix(box.Config.Host, "https://"), "/")
	Expect(process.WriteFiles(state, map[string][]byte{"kubeconfig": kubeconfig, "endpoint": []byte(endpoint)})).To(Succeed())
	env := maps.Clone(box.Variables)
	maps.Copy(env, map[string]string{
		"PATH": filepath.Join(root, "test/dist/testdata") + ":" + os.Getenv("PATH"), "STATE": state, "KUBECTL": filepath.Join(root, "bin/kubectl"),
		"KUBECONFIG": filepath.Join(state, "the user's own"), "DOCKER_HOST": "unix://" + filepath.Join(state, "no.sock"),
	})
	return shell{dir: clone, env: env}, state
}
