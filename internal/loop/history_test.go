package loop

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// Otherwise each VM in a long queue would be reconciled every five seconds for as long as reconciles have to wait their turn.
func TestAWaitForATurnDoesNotRestartAStepsGrace(t *testing.T) {
	g, h, start := NewWithT(t), &history{}, time.Now()
	queued := outcome.Wait("Queued", "").WithGrace(5 * time.Second)
	turn := outcome.Wait("Turn", "").WithStatus(metav1.ConditionUnknown).WithGrace(10 * time.Second)
	for _, step := range []struct {
		at, left int
		o        *outcome.Outcome
	}{
		{0, 5, queued}, {2, 10, turn}, {3, 2, queued}, {5, 10, turn}, {6, 9, turn}, {7, -2, queued},
		{60, 10, turn}, {61, -56, queued}, {62, 0, nil}, {63, 5, queued},
	} {
		left := h.graceLeft(step.o, start.Add(time.Duration(step.at)*time.Second))
		g.Expect(left).To(Equal(time.Duration(step.left)*time.Second), "at second %d", step.at)
	}
}
