package nodes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// findNodes gives each member the Node that has its provider ID, and links those that have none if the cluster asks for that.
func (p *pass) findNodes() {
	byProviderID := map[string][]*corev1.Node{}
	for _, n := range p.nodes {
		byProviderID[n.Spec.ProviderID] = append(byProviderID[n.Spec.ProviderID], n)
	}
	for _, m := range p.members {
		m.node, m.unlinked = m.pickNode(byProviderID[m.infra.Spec.ProviderID])
	}
	isLinkable := func(m *member) bool {
		id := m.infra.Spec.ProviderID
		return id != "" && len(byProviderID[id]) == 0
	}
	if !p.links() || !slices.ContainsFunc(p.active, isLinkable) {
		return
	}
	matches := map[*member]node.Match{}
	for i, match := range node.MatchNodes(p.identities(), p.nodes) {
		matches[p.members[i]] = match
	}
	for _, m := range p.active {
		if isLinkable(m) {
			p.link(m, matches[m])
		}
	}
}

// pickNode chooses among the Nodes that have the machine's provider ID.
func (m *member) pickNode(nodes []*corev1.Node) (*corev1.Node, *outcome.Outcome) {
	switch id := m.infra.Spec.ProviderID; {
	case id == "":
		return nil, outcome.Wait(infrav1.WaitingForNodeReason, "waiting for the VM to be provisioned")
	case len(nodes) == 0:
		return nil, outcome.Wait(infrav1.WaitingForNodeReason, "waiting for a Node with the provider ID %s", id)
	case len(nodes) > 1:
		return nil, outcome.Wait(infrav1.AmbiguousNodeReason, "Nodes %s and %s both have the provider ID %s: delete the stale one", nodes[0].Name, nodes[1].Name, id)
	}
	return nodes[0], nil
}

func (p *pass) link(m *member, match node.Match) {
	switch {
	case match.Ambiguity != "":
		m.unlinked = outcome.Wait(infrav1.AmbiguousNodeReason, "%s; a link cannot be undone, so none is made", match.Ambiguity)
	case match.Node == nil:
		m.unlinked = outcome.Wait(infrav1.WaitingForNodeReason, "waiting for a Node with this machine's system UUID, name or address")
	case match.Node.Spec.ProviderID != "":
		m.unlinked = outcome.Wait(infrav1.AmbiguousNodeReason, "Node %s matches, but has the provider ID %s, which cannot be changed: delete the Node if it is stale",
			match.Node.Name, match.Node.Spec.ProviderID)
	case m.machine.Status.NodeRef.IsDefined() && m.machine.Status.NodeRef.Name != match.Node.Name:
		m.unlinked = outcome.Wait(infrav1.AmbiguousNodeReason, "Node %s matches, but the Machine's Node is %s for good: replace the Machine", match.Node.Name, m.machine.Status.NodeRef.Name)
	default:
		linked, err := p.patchNode(m, match.Node, patch, func(n *corev1.Node) { n.Spec.ProviderID = m.infra.Spec.ProviderID })
		if m.unlinked = outcome.Of(err, infrav1.UpdateFailedReason); err == nil {
			m.node = linked
		}
	}
}
