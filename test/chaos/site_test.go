package chaos_test

import (
	"fmt"

	vim "github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// site changes the hosts, DRS and the datastore that the machines need.
type site struct {
	*driver

	fleet *fleet
}

// placements counts the requests that need a host and a datastore.
func (s *site) placements() int {
	calls := s.vc.Calls()
	return calls[clone] + calls[vcenter.DeployOVF] + calls[vcenter.PowerOnMulti]
}

// during adds a machine, and ends a state after a while. The state counts as a fault if a VM was placed meanwhile.
func (s *site) during(kind, target string, end func()) {
	s.journal.note("arm %s: %s", kind, target)
	before := s.placements()
	s.fleet.addMachine()
	s.after(s.dice.upTo(longestFault), func() {
		end()
		if s.placements() > before {
			s.journal.hit(kind, target)
		}
	})
}

func (s *site) takeHostOut() {
	host := fmt.Sprint(oneOf(s.dice, vcenter.FirstCluster, vcenter.FirstCluster, vcenter.SecondCluster), "_H", s.dice.IntN(3))
	state := oneOf(s.dice, vcenter.HostEnteringMaintenance, vcenter.HostInMaintenance, vcenter.HostFull)
	s.check.excuseReplicas(func(found replica) bool { return found.Host == host })
	s.vc.Hosts.SetState(host, state)
	s.during("host "+string(state), host, func() { s.vc.Hosts.SetState(host, vcenter.HostWorking) })
}

func (s *site) limitDRS() {
	s.vc.Hosts.SetDRS(vcenter.FirstCluster, oneOf(s.dice, vcenter.DRSOff, vim.DrsBehaviorManual))
	s.during("DRS off or manual", vcenter.FirstCluster, func() { s.vc.Hosts.SetDRS(vcenter.FirstCluster, vim.DrsBehaviorFullyAutomated) })
}

func (s *site) fillDatastore() {
	s.vc.Storage.SetFull(vcenter.Datastore, true)
	s.during("full datastore", vcenter.Datastore, func() { s.vc.Storage.SetFull(vcenter.Datastore, false) })
}
