package chaos_test

import (
	"encoding/json"
	"strings"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

type replica struct {
	vcenter.VM

	marker record.ReplicaMarker
}

func (r replica) isOf(c *cluster) bool { return c.account.name == r.marker.Account }

// replicasIn leaves out a copy that has no marker yet.
func replicasIn(vms []vcenter.VM) (replicas []replica) {
	for _, vm := range vms {
		found := replica{VM: vm}
		if record.IsReplicaName(vm.Name) && json.Unmarshal([]byte(vm.ExtraConfig[record.ReplicaKey]), &found.marker) == nil {
			replicas = append(replicas, found)
		}
	}
	return replicas
}

// checkReplicas takes the simulator's word for what depended on a VM when it went.
func (c *checker) checkReplicas(vms []vcenter.VM) {
	for _, loss := range c.vc.Clones.Losses() {
		if loss.ByClient {
			c.violated("no parent is deleted under a child", "%+v", loss)
		}
	}
	byKey := map[string]replica{}
	for _, found := range replicasIn(vms) {
		if c.excusedReplicas.Has(found.Ref) || strings.HasPrefix(found.Name, record.RetiredPrefix) {
			continue
		}
		if other, twice := byKey[found.marker.Key]; twice {
			c.violated("machines that ask at once make one replica", "%s and %s are alike", other.Name, found.Name)
		}
		byKey[found.marker.Key] = found
	}
}

// excuseReplicas must come before the harm for which the manager may make others in their place.
func (c *checker) excuseReplicas(harmed func(replica) bool) {
	c.locked(func() {
		for _, found := range replicasIn(c.vc.WholeVMsAndTemplates()) {
			if harmed(found) {
				c.excusedReplicas.Insert(found.Ref)
			}
		}
	})
}
