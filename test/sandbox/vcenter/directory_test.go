package vcenter

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
)

func TestASearchByUUIDFindsAVMUntilItIsDestroyed(t *testing.T) {
	f := newFamily(t)
	var base mo.VirtualMachine
	f.Expect(f.base.Properties(f, f.base.Reference(), []string{"config"}, &base)).To(Succeed())
	search := func(uuid string, byInstance bool) ([]object.Reference, error) {
		return object.NewSearchIndex(f.client).FindAllByUuid(f, nil, uuid, true, &byInstance)
	}
	itself := ConsistOf(HaveField("Reference()", f.base.Reference()))
	f.Expect(search(base.Config.InstanceUuid, true)).To(itself)
	f.Expect(search(base.Config.Uuid, false)).To(itself)
	f.Expect(search(base.Config.Uuid, true)).To(BeEmpty())

	f.Expect(Done(f.base.Destroy(f))).To(Succeed())
	f.Expect(search(base.Config.InstanceUuid, true)).To(BeEmpty())
}
