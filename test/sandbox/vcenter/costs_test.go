package vcenter

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"
)

// The clock of these tests is synctest's, so they take no time.
func TestCloneTimes(t *testing.T) {
	a, b, c := moRef{Value: "a"}, moRef{Value: "b"}, moRef{Value: "c"}
	full := func(from, to moRef, datastore string) cloneJob {
		return cloneJob{source: from, target: to, datastore: datastore, disks: 1}
	}
	times := func(n int, job cloneJob) []cloneJob { return slices.Repeat([]cloneJob{job}, n) }
	const task, copying = 4, UsedBytes >> 30 // In seconds.
	for name, tc := range map[string]struct {
		jobs                []cloneJob
		first, last, queued int
	}{
		"a copy has the whole rate":           {times(1, full(a, b, "x")), task + copying, task + copying, 0},
		"each disk is copied":                 {[]cloneJob{{source: a, target: b, disks: 2}}, task + 2*copying, task + 2*copying, 0},
		"a datastore's copies share its rate": {times(3, full(a, b, "x")), task + 3*copying, task + 3*copying, 0},
		"datastores share nothing":            {[]cloneJob{full(a, b, "x"), full(a, b, "y")}, task + copying, task + copying, 0},
		"a host copies to itself 4 at once":   {times(8, full(a, a, "x")), task + 4*copying, 2*task + 8*copying, 4},
		"a source host feeds 8 copies":        {append(times(5, full(a, b, "x")), times(5, full(a, c, "x"))...), task + 8*copying, 2*task + 10*copying, 2},
		"a source host links 16 at once":      {times(33, cloneJob{source: a, target: b, linked: true}), task, 3 * task, 17},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				model := newCosts(nil)
				model.cost = Cost{Tasks: map[string]time.Duration{cloneMethod: task * time.Second}, BytesPerSecond: 1 << 30, Speedup: 10}
				start, seconds, states := time.Now(), make([]float64, len(tc.jobs)), make(chan types.TaskInfoState, 2*len(tc.jobs))
				var all sync.WaitGroup
				for i, job := range tc.jobs {
					all.Go(func() {
						model.payClone(job, func(state types.TaskInfoState) { states <- state })
						seconds[i] = 10 * time.Since(start).Seconds()
					})
				}
				all.Wait()
				g := NewWithT(t)
				g.Expect(slices.Min(seconds)).To(BeNumerically("~", tc.first, 0.5))
				g.Expect(slices.Max(seconds)).To(BeNumerically("~", tc.last, 0.5))
				g.Expect(states).To(HaveLen(2*tc.queued), "each that waits is queued, and then running")
			})
		})
	}
}
