package evacuation

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
)

func TestRoomIsPromisedOnlyForAWhile(t *testing.T) {
	g, made := NewWithT(t), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var p promises
	p.give(client.ObjectKey{Name: "stuck"}, "vcenter", inventory.Destination{}, made)
	g.Expect(p.on("vcenter", made.Add(promiseLife-time.Second))).To(HaveLen(1))
	g.Expect(p.on("vcenter", made.Add(promiseLife))).To(BeEmpty())
}
