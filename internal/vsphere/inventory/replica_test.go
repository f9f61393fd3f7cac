package inventory

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

func TestAReplicaCountsAgainstEachDatastoreThatHasNone(t *testing.T) {
	const replicaBytes, machineBytes = 10, 2
	for name, tc := range map[string]struct {
		freeA, freeB           int64
		known, waitedFor, want string
	}{
		"no replica yet":                        {freeA: 50, freeB: 55, want: "b"},
		"one beats a little more room":          {freeA: 50, freeB: 55, known: "a", want: "a"},
		"much more room beats one":              {freeA: 50, freeB: 70, known: "a", want: "b"},
		"room for the machine alone is enough":  {freeA: 3, freeB: 11, known: "a", want: "a"},
		"one may be there after a restart":      {freeA: 3, freeB: 4, want: "b"},
		"a machine keeps to the one it awaited": {freeA: 50, freeB: 70, known: "a", waitedFor: "a", want: "a"},
		"unless that has filled up":             {freeA: 1, freeB: 70, known: "a", waitedFor: "a", want: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			datastore := func(id string, free int64) *Datastore {
				return &Datastore{Entity: Entity{Ref: client.Ref{Value: id}}, FreeBytes: free}
			}
			p := Placement{Candidates: []*Datastore{datastore("a", tc.freeA), datastore("b", tc.freeB)}}
			p.Template = &vmspec.Template{UsedBytes: replicaBytes, Current: vmspec.Source{Devices: object.VirtualDeviceList{&types.VirtualDisk{}}}}
			linking := Linking{Datastore: &client.Ref{Value: tc.waitedFor}, Known: func(r *vmspec.ReplicaPlan) bool { return r.Datastore.Value == tc.known }}
			candidates, err := linking.candidates(infrav1.VirtualMachineCloneSpec{}, p, machineBytes)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(NewReservations().chooseDatastore(candidates, nil, machineBytes, nil)).To(HaveField("Ref.Value", tc.want))
		})
	}
}
