package version

import (
	"os"
	"runtime/debug"
	"testing"

	. "github.com/onsi/gomega"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/yaml"
)

func TestCommit(t *testing.T) {
	const revision = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct{ revision, modified, want string }{
		{revision, "false", "v1.2.3 (commit 0123456789ab, go1.26.0, linux/arm64)"},
		{revision, "true", "v1.2.3 (commit 0123456789ab-dirty, go1.26.0, linux/arm64)"},
		{"", "true", "v1.2.3 (go1.26.0, linux/arm64)"}, // A repository with no commit yet.
	} {
		commit := commitOf([]debug.BuildSetting{{Key: "vcs.revision", Value: c.revision}, {Key: "vcs.modified", Value: c.modified}})
		NewWithT(t).Expect(Info{Version: "v1.2.3", Commit: commit, Go: "go1.26.0", Platform: "linux/arm64"}.String()).To(Equal(c.want))
	}
}

// clusterctl refuses a release whose series is not listed.
func TestMetadataListsTheRelease(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("../../metadata.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var metadata clusterctlv1.Metadata
	g.Expect(yaml.UnmarshalStrict(text, &metadata)).To(Succeed())
	g.Expect(metadata.GetReleaseSeriesForVersion(utilversion.MustParseSemantic(release))).To(HaveField("Contract", "v1beta2"))
}
