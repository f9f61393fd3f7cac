package watch

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

func TestAnObjectThatIsNeverReportedIsAskedForAgain(t *testing.T) {
	g, w := NewWithT(t), New()
	unreported, reported := client.Ref{Type: client.TypeTask, Value: "task-1"}, client.Ref{Type: client.TypeTask, Value: "task-2"}
	added := func() []client.Ref {
		add, _ := w.takeEdits(false)
		return add[stateView]
	}
	w.Follow(&Subscriber{Wake: func() {}}, []client.Ref{unreported, reported})
	g.Expect(added()).To(ConsistOf(unreported, reported))

	w.askAgainForOverdue()
	g.Expect(added()).To(BeEmpty())
	w.apply(stateView, types.ObjectUpdate{Kind: types.ObjectUpdateKindEnter, Obj: reported})
	w.askAgainForOverdue()
	g.Expect(added()).To(ConsistOf(unreported))

	w.markLost([]client.Ref{unreported})
	w.askAgainForOverdue()
	w.askAgainForOverdue()
	g.Expect(added()).To(BeEmpty())
}

func TestARemovalTakesNoRequestOfItsOwnUntilTheViewsAreTidied(t *testing.T) {
	g, w, subscriber := NewWithT(t), New(), &Subscriber{Wake: func() {}}
	first, second := client.Ref{Type: client.TypeTask, Value: "task-1"}, client.Ref{Type: client.TypeTask, Value: "task-2"}
	removed := func(tidy bool) []client.Ref {
		_, remove := w.takeEdits(tidy)
		return remove[stateView]
	}
	w.Follow(subscriber, []client.Ref{first})
	g.Expect(removed(false)).To(BeEmpty())
	w.Follow(subscriber, nil)
	g.Expect(removed(false)).To(BeEmpty())
	w.Follow(subscriber, []client.Ref{second})
	g.Expect(removed(false)).To(ConsistOf(first))

	w.Unsubscribe(subscriber)
	g.Expect(removed(false)).To(BeEmpty())
	g.Expect(removed(true)).To(ConsistOf(second))
	g.Expect(w.objects).To(BeEmpty())
}

func TestNothingIsAskedForAgainWhileVCenterHasMoreToSend(t *testing.T) {
	g, w := NewWithT(t), New()
	unreported := client.Ref{Type: client.TypeTask, Value: "task-1"}
	addedAfter := func(answer types.UpdateSet) []client.Ref {
		w.applyAll(&collector{}, answer)
		w.askAgainForOverdue()
		w.askAgainForOverdue()
		add, _ := w.takeEdits(false)
		return add[stateView]
	}
	w.Follow(&Subscriber{Wake: func() {}}, []client.Ref{unreported})
	w.takeEdits(false)
	g.Expect(addedAfter(types.UpdateSet{Truncated: new(true)})).To(BeEmpty())
	g.Expect(addedAfter(types.UpdateSet{})).To(ConsistOf(unreported))
}
