package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
)

const testVersion = "v2.3.4"

func run(args ...string) error {
	command := newCommand()
	command.SetArgs(args)
	command.SetOut(io.Discard)
	return command.Execute()
}

// built returns a new folder with an image. Its managers are copies of the test's own program, with that mode and time.
func built(t *testing.T, mode os.FileMode, modified time.Time, arches ...string) folder {
	g := NewWithT(t)
	self, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())
	program, err := os.ReadFile(filepath.Clean(self))
	g.Expect(err).NotTo(HaveOccurred())
	dir := t.TempDir()
	args := []string{"build", "--folder", dir, "--version", testVersion, "--license", "../../LICENSE"}
	for _, arch := range arches {
		programs := t.TempDir()
		for name, content := range map[string][]byte{managerPath: program, backupPath: []byte("a program")} {
			file := filepath.Join(programs, name)
			g.Expect(os.WriteFile(file, content, mode)).To(Succeed())
			g.Expect(os.Chtimes(file, modified, modified)).To(Succeed())
		}
		args = append(args, "--programs", arch+"="+programs)
	}
	g.Expect(run(args...)).To(Succeed())
	return folder(dir)
}

func validDigest(g *WithT, f folder) v1.Hash {
	image, _, err := f.readImage()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Index(image)).To(Succeed())
	digest, err := image.Digest()
	g.Expect(err).NotTo(HaveOccurred())
	return digest
}

func TestTheDigestDependsOnContentsAlone(t *testing.T) {
	g := NewWithT(t)
	first := built(t, 0o755, time.Now(), "amd64", "arm64")
	second := built(t, 0o600, time.Now().AddDate(-1, 0, 0), "arm64", "amd64")
	g.Expect(validDigest(g, second)).To(Equal(validDigest(g, first)))
}

func TestTheIndexHasNoArtifactType(t *testing.T) {
	g := NewWithT(t)
	image, _, err := built(t, 0o755, time.Now(), "amd64").readImage()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(image.IndexManifest()).To(HaveField("Manifests", ConsistOf(HaveField("ArtifactType", ""))))
}

func TestAnImageNeedsAManager(t *testing.T) {
	NewWithT(t).Expect(run("build", "--folder", t.TempDir())).To(MatchError(ContainSubstring("needs a manager for Linux")))
}

func TestExportTakesOnePlatform(t *testing.T) {
	g := NewWithT(t)
	from, file := string(built(t, 0o755, time.Now(), "amd64", "arm64")), filepath.Join(t.TempDir(), "image.tar")
	g.Expect(run("export", "--folder", from, "--arch", "s390x", "localhost/vesper:v1", file)).To(MatchError(ContainSubstring("no image for linux/s390x")))
	g.Expect(run("export", "--folder", from, "--arch", "arm64", "localhost/vesper:v1", file)).To(Succeed())
	image, err := tarball.ImageFromPath(file, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(image.ConfigFile()).To(HaveField("Architecture", "arm64"))
}
