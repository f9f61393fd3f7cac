package vsphere

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"
)

func TestAnObjectThatIsNeverReportedIsAskedForAgain(t *testing.T) {
	g, w := NewWithT(t), newWatcher()
	silent, reported := moRef{Type: typeTask, Value: "task-1"}, moRef{Type: typeTask, Value: "task-2"}
	added := func() []moRef {
		add, _ := w.takeEdits()
		return add[stateView]
	}
	w.follow(&Lease{wake: func() {}}, []moRef{silent, reported})
	g.Expect(added()).To(ConsistOf(silent, reported))

	w.askAgainForOverdue()
	g.Expect(added()).To(BeEmpty())
	w.apply(stateView, types.ObjectUpdate{Kind: types.ObjectUpdateKindEnter, Obj: reported})
	w.askAgainForOverdue()
	g.Expect(added()).To(ConsistOf(silent))

	w.markLost([]moRef{silent})
	w.askAgainForOverdue()
	w.askAgainForOverdue()
	g.Expect(added()).To(BeEmpty())
}
