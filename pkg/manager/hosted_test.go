package manager

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func TestHostedListsAreReadAsTypedAndKeptOneByOne(t *testing.T) {
	g := NewWithT(t)
	first := hostedLists{repositories: " a.example/k8s, b.example\n", mirror: "mirror.example", args: "config", s3: "s3.example"}
	kept := first.given()

	upgraded := hostedLists{repositories: `""`, mirror: "other.example", args: "none", annotations: "kube-vip.io/*"}
	maps.Copy(kept, upgraded.given())
	upgraded.restore(kept)
	g.Expect(upgraded.allowed()).To(Equal(hosted.Allowed{
		Repositories: []string{"a.example/k8s", "b.example", "other.example"}, Flags: []string{},
		S3Endpoints: []string{"s3.example"}, ServiceAnnotations: []string{"kube-vip.io/*"},
	}))
}
