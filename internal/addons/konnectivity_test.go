package addons

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

func TestAgentsDialOftenEnoughAndNoMore(t *testing.T) {
	for workers := int32(1); workers <= 5000; workers++ {
		perSecond := float64(workers) * float64(time.Second) / float64(syncInterval(workers))
		NewWithT(t).Expect(perSecond).To(And(BeNumerically(">=", min(workers, 4)), BeNumerically("<", 17)), "%d workers", workers)
	}
}

func TestAgentsAreReplacedForANewCertificate(t *testing.T) {
	g := NewWithT(t)
	c := newCluster(g, "10.9.0.0/24")
	before, _ := c.konnectivityAgents()[1].(*appsv1.DaemonSet)
	c.AgentFiles = map[string][]byte{"client.crt": []byte("renewed")}
	g.Expect(c.konnectivityAgents()[1]).NotTo(HaveField("Spec.Template", before.Spec.Template))
}
