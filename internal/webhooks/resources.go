package webhooks

import (
	"cmp"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// maxUnits is far beyond any host, in MHz and in MiB.
const maxUnits = 1 << 30

// allocation is the request and the limit of one resource, in vSphere's unit for it.
type allocation struct {
	name, unit, advice string
	request, limit     float64
}

// allocations uses floats, since exact arithmetic on a quantity with a huge exponent takes minutes.
func allocations(resources infrav1.VirtualMachineResources) (cpu, memory allocation) {
	in := func(unit float64, q resource.Quantity) float64 { return q.AsApproximateFloat64() / unit }
	requests, limits := resources.Requests, resources.Limits
	return allocation{"cpu", "MHz", "it is in hertz, not cores, so write 2G for 2 GHz", in(1e6, requests.CPU), in(1e6, limits.CPU)},
		allocation{"memory", "MiB", "it is in bytes, so write 4Gi for 4 GiB", in(1<<20, requests.Memory), in(1<<20, limits.Memory)}
}

func (a allocation) check(resources *field.Path) error {
	request, limit := resources.Child("requests", a.name), resources.Child("limits", a.name)
	inRange := func(amount float64) bool { return amount >= 0 && amount <= maxUnits }
	outOfRange := fmt.Sprintf("must be between 0 and %d %s", maxUnits, a.unit)
	switch {
	case !inRange(a.request):
		return invalid(request, outOfRange)
	case !inRange(a.limit):
		return invalid(limit, outOfRange)
	case a.limit > 0 && a.limit < 1:
		return invalid(limit, a.tooSmall())
	case a.limit > 0 && math.Ceil(a.request) > math.Ceil(a.limit):
		return invalid(request, "must not be above "+limit.String())
	}
	return nil
}

func (a allocation) tooSmall() string { return fmt.Sprintf("is less than 1 %s: %s", a.unit, a.advice) }

func checkResources(path *field.Path, spec infrav1.VirtualMachineCloneSpec) error {
	path = path.Child("resources")
	cpu, memory := allocations(spec.Resources)
	if err := cmp.Or(cpu.check(path), memory.check(path)); err != nil {
		return err
	}
	size := cmp.Or(spec.MemoryMiB, infrav1.DefaultMemoryMiB)
	if memory.request > float64(size) {
		return invalid(path.Child("requests", "memory"), fmt.Sprintf("must not be above memoryMiB, which is %d", size))
	}
	if len(spec.PCIDevices) > 0 && memory.limit > 0 && math.Ceil(memory.limit) < float64(size) {
		return invalid(path.Child("limits", "memory"), fmt.Sprintf("must not be below memoryMiB, which is %d, since pciDevices reserve all of it", size))
	}
	return nil
}

// resourceWarnings covers requests that were surely meant in another unit, but do no harm.
func resourceWarnings(path *field.Path, resources infrav1.VirtualMachineResources) (warnings []string) {
	cpu, memory := allocations(resources)
	for _, a := range []allocation{cpu, memory} {
		if a.request > 0 && a.request < 1 {
			warnings = append(warnings, fmt.Sprintf("%s %s", path.Child("resources", "requests", a.name), a.tooSmall()))
		}
	}
	return warnings
}
