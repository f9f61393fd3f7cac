package dist_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/version"
)

var _ = Describe("The archive", Ordered, func() {
	const programs = "bin/" + runtime.GOOS + "-" + runtime.GOARCH
	// The archive is of a later release, to show that VERSION reaches everything.
	later := release + "-rc.7"
	name := "vesper-" + later
	var downloads, unpacked shell
	var registry testRegistry
	var image string

	BeforeAll(func() {
		needLinux()
		registry = startRegistry()
		image = registry.address + "/team/manager:1.10"
		shell{dir: clone, env: map[string]string{"GOFLAGS": "-buildvcs=true"}}.run("make", "dist", "VERSION="+later, quickBuild())
		downloads.dir = filepath.Join(GinkgoT().TempDir(), `My Downloads #2, 100% "new"? $HOME's \n é`)
		Expect(os.Rename(filepath.Join(clone, "out/dist"), downloads.dir)).To(Succeed())
		Expect(os.RemoveAll(filepath.Join(clone, "out"))).To(Succeed())
		downloads.run("tar", "-xzf", name+".tar.gz")
		unpacked.dir = filepath.Join(downloads.dir, name)
	})

	It("has a checksum, and one for each file in it", func() {
		Expect(downloads.run("sha256sum", "-c", name+".tar.gz.sha256")).To(Equal(name + ".tar.gz: OK\n"))
		checked := strings.Split(unpacked.run("sha256sum", "-c", "SHA256SUMS"), "\n")
		Expect(fs.WalkDir(os.DirFS(unpacked.dir), ".", func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && file != "SHA256SUMS" {
				Expect(checked).To(ContainElement(file + ": OK"))
			}
			return err
		})).To(Succeed())
	})

	It("has programs for Linux and macOS, which report its version", func() {
		for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
			Expect(fs.Glob(os.DirFS(filepath.Join(unpacked.dir, "bin", platform)), "*")).To(ConsistOf("vesper", "vesper-backup", "vesper-publish"))
		}
		expectVersion(unpacked, programs, later)
	})

	It("has the monitoring manifests, which kubectl takes as they are", func() {
		Expect(unpacked.run(filepath.Join(root, "bin/kubectl"), "kustomize", "monitoring")).To(And(
			ContainSubstring("kind: PodMonitor"), ContainSubstring("kind: PrometheusRule"), ContainSubstring("name: vesper-dashboard")))
	})

	DescribeTable("refuses an image that clusterctl could not use", func(image string) {
		Expect(unpacked.fail("./configure.sh", image)).To(ContainSubstring("registry/name:tag"))
		Expect(filepath.Join(unpacked.dir, "clusterctl.yaml")).NotTo(BeAnExistingFile())
	},
		Entry("no registry", "vesper:v1"), Entry("no tag", "registry.example.com:5000/vesper"), Entry("nothing", ""),
		Entry("a digest", "registry.example.com/vesper@sha256:00"), Entry("a quote", `registry.example.com/vesper:v1"`),
	)

	It("can name an image that some other tool has pushed", func() {
		const mirrored = "registry.example.com:5000/team/manager:1.10"
		downloads.run(name+"/configure.sh", "https://"+mirrored+"\r\n")
		user := shell{dir: unpacked.dir, env: map[string]string{"XDG_CONFIG_HOME": GinkgoT().TempDir(), "CLUSTERCTL_DISABLE_VERSIONCHECK": "true"}}
		Expect(user.run(filepath.Join(root, "bin/clusterctl"), "generate", "provider", "--config", "clusterctl.yaml", "--infrastructure", "vsphere")).To(
			ContainSubstring("image: " + mirrored + "\n"))
	})

	It("pushes its image and the Operator's artifact, with no other program", func() {
		user := shell{dir: unpacked.dir, env: registry.account()}
		user.env["PATH"] = ""
		output := user.run(programs+"/vesper-publish", "push", image)
		Expect(output).To(ContainSubstring("Pushed " + image + "@" + registry.digest(image) + "\n"))
		expectArtifact(registry, registry.address+"/team/manager-components:1.10", filepath.Join(unpacked.dir, "infrastructure-vsphere", later), image)
	})

	It("has an image for amd64 and arm64, each with its own manager", func() {
		pulled := registry.pull(image)
		Expect(pulled).To(HaveLen(2))
		for _, arch := range []string{"amd64", "arm64"} {
			Expect(pulled).To(HaveKey("linux/" + arch))
			expectImage(pulled["linux/"+arch], arch, later)
		}
	})

	It("has the image that make push builds later, to the digest", func() {
		again := registry.address + "/again:" + later
		user := shell{dir: clone, env: registry.dockerLogin()}
		user.env["GOFLAGS"] = "-buildvcs=true"
		user.env["TZ"] = "Asia/Tokyo"
		user.run("sh", "-c", `umask 077 && make push "$@"`, "sh", "IMAGE="+again, "VERSION="+later, quickBuild())
		DeferCleanup(os.RemoveAll, filepath.Join(clone, "out"))
		Expect(registry.digest(again)).To(Equal(registry.digest(image)))
		repository := filepath.Join(clone, "out/infrastructure-vsphere", later)
		expectArtifact(registry, registry.address+"/again-components:"+later, repository, again)
		Expect(read(clone, "out/clusterctl.yaml")).To(ContainSubstring("/out/infrastructure-vsphere/" + later + "/"))
	})

	It("installs with clusterctl init from where it was unpacked, and the pulled image's manager reconciles", func() {
		downloads.run(name + "/configure.sh")
		pulled := registry.pull(image)["linux/"+runtime.GOARCH]
		manager, err := filepath.Rel(filepath.Join(root, "bin"), filepath.Join(pulled.root, pulled.Config.Entrypoint[0]))
		Expect(err).NotTo(HaveOccurred())
		GinkgoT().Setenv("VESPER_SANDBOX_MANAGER", manager)
		box := startSandbox()
		user := shell{dir: unpacked.dir, env: box.Variables}
		clusterctl := filepath.Join(root, "bin/clusterctl")

		user.run(clusterctl, "init", "--config", withLocalClusterAPI(box, filepath.Join(unpacked.dir, "clusterctl.yaml")), "--infrastructure", "vsphere", "--wait-providers")
		Expect(expectManager(box, image).Spec.Template.Spec.Containers[0].Command).To(Equal(pulled.Config.Entrypoint))
		Expect(read(box.Manager.Logs()[0])).To(ContainSubstring(`"Starting Vesper" version="` + later + `"`))
		expectReconciles(box)

		cluster := user.run(clusterctl, "generate", "cluster", "first", "--config", "clusterctl.yaml", "--infrastructure", "vsphere")
		Expect(os.WriteFile(filepath.Join(box.Dir, "first.yaml"), []byte(cluster), 0o600)).To(Succeed())
		Expect(user.run(programs+"/vesper", "doctor", "-f", filepath.Join(box.Dir, "first.yaml"))).To(ContainSubstring("0 problems"))
	})
})

var _ = Describe("A clone", func() {
	It("builds programs that report their version and commit", func() {
		user := shell{dir: clone, env: map[string]string{"GOFLAGS": "-buildvcs=true"}}
		user.run("make", "build")
		info := expectVersion(user, "bin", release)
		Expect(info.Commit).To(Equal(user.run("git", "rev-parse", "HEAD")[:12]))
		Expect(user.run("bin/manager", "--version")).To(Equal("manager version " + info.String() + "\n"))
		Expect(user.run("make", "--silent", "version")).To(Equal(release + "\n"))
	})
})

func expectVersion(user shell, programs, wanted string) (info version.Info) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(user.run(programs+"/vesper", "version", "-o", "json")), &info)).To(Succeed())
	Expect(info.Version).To(Equal(wanted))
	Expect(user.run(programs+"/vesper", "version")).To(Equal("vesper version " + info.String() + "\n"))
	Expect(user.run(programs+"/vesper", "--version")).To(Equal("vesper version " + info.String() + "\n"))
	return info
}
