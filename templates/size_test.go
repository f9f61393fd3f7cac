package templates_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

var everySize = variables{
	"VSPHERE_CONTROL_PLANE_NUM_CPUS": "4", "VSPHERE_CONTROL_PLANE_MEMORY_MIB": "4096", "VSPHERE_CONTROL_PLANE_DISK_GIB": "40",
	"VSPHERE_WORKER_NUM_CPUS": "16", "VSPHERE_WORKER_MEMORY_MIB": "65536", "VSPHERE_WORKER_DISK_GIB": "200",
}

func TestSizes(t *testing.T) {
	size := func(cpus int32, memory int64, disk int32) OmegaMatcher {
		return And(HaveField("NumCPUs", cpus), HaveField("MemoryMiB", memory), HaveField("DiskGiB", disk))
	}
	for name, tc := range map[string]struct {
		changes               variables
		controlPlane, workers OmegaMatcher
	}{
		"each":          {everySize, size(4, 4096, 40), size(16, 65536, 200)},
		"disk for both": {variables{"VSPHERE_DISK_GIB": "30"}, size(2, 8192, 30), size(2, 8192, 30)},
		"but for one":   {variables{"VSPHERE_DISK_GIB": "30", "VSPHERE_WORKER_DISK_GIB": "50"}, size(2, 8192, 30), size(2, 8192, 50)},
	} {
		t.Run(name, func(t *testing.T) {
			forEachFlavour(t, func(g *WithT, f flavour) {
				want := HaveExactElements(tc.controlPlane, tc.workers)
				if f == hosted {
					want = HaveExactElements(tc.workers)
				}
				g.Expect(f.generate(g, tc.changes).machines).To(want)
			})
		})
	}
}

func TestOnlyWorkersAreFastClones(t *testing.T) {
	off := Or(HaveField("FastClone", BeNil()), HaveField("FastClone", HaveValue(BeFalse())))
	forEachFlavour(t, func(g *WithT, f flavour) {
		machines := f.generate(g, nil).machines
		g.Expect(machines[len(machines)-1].FastClone).To(HaveValue(BeTrue()))
		if f != hosted {
			g.Expect(machines[0].FastClone).To(BeNil())
		}
		g.Expect(f.generate(g, variables{"VSPHERE_WORKER_FAST_CLONE": "false"}).machines).To(HaveEach(off))
	})
}

func TestAClassDoesNotKeepItsFirstClustersSizes(t *testing.T) {
	g := NewWithT(t)
	later := topology.generate(g, nil)
	g.Expect(later.fromClass(g, topologyOf(g, later), topology.with(everySize)).machines).To(Equal(later.machines))
}
