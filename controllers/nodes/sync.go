package nodes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
)

// syncNode gives a Node what is declared for it. A cloud provider's taint goes in the write that brings the pool's own.
func (p *pass) syncNode(m *member) {
	initialize := p.initializes() && p.fillAddresses(m)
	if m.pool != nil && p.holdsRanges() {
		m.synced.problem(infrav1.UpdateFailedReason, "the Node keeps its ranges until Antrea's pools can be read: see VSphereCluster %s", p.vsphereCluster.Name)
	}
	var conflicts []string
	var err error
	m.node, err = p.patchNode(m, m.node, patch, func(n *corev1.Node) {
		if m.labels != nil {
			conflicts = node.SetLabels(n, infrav1.OwnedLabelsAnnotation, m.labels)
		}
		if m.taints != nil {
			conflicts = append(conflicts, node.SetTaints(n, m.taints)...)
		}
		if p.takesRanges(m) {
			conflicts = append(conflicts, node.SetEgress(n, m.pool.ranges, m.pool.outgoing, p.plugIns.ovn)...)
		}
		if initialize {
			conflicts = append(conflicts, p.initialize(m, n)...)
		}
	})
	if err != nil {
		m.synced.problem(infrav1.UpdateFailedReason, "%s", err)
	}
	for _, conflict := range conflicts {
		m.synced.problem(infrav1.ValueConflictReason, "%s", conflict)
	}
}

// fillAddresses reports whether the Node has them. It must before pods come, since those on the host's network keep the first that they see.
func (p *pass) fillAddresses(m *member) bool {
	if !node.LeavesAddresses(m.node) {
		return true
	}
	if len(m.infra.Status.Addresses) == 0 {
		m.synced.problem(infrav1.WaitingForNodeReason, "waiting for the machine's addresses") // As after a move, until the status is rebuilt.
		return false
	}
	addresses, err := node.Addresses(m.node, m.infra.Status.Addresses)
	if err != nil {
		m.synced.problem(infrav1.ValueConflictReason, "%s", err)
		return false
	}
	m.node, err = p.patchNode(m, m.node, patchStatus, func(n *corev1.Node) { n.Status.Addresses = addresses })
	if err != nil {
		m.synced.problem(infrav1.UpdateFailedReason, "%s", err)
	}
	return err == nil
}

// initialize does the rest of a cloud provider's work. A zone that cannot be read holds it up, or pods would be placed without one.
func (p *pass) initialize(m *member, n *corev1.Node) (conflicts []string) {
	labels, err := p.zoneLabels(m.machine.Spec.FailureDomain)
	if err != nil {
		m.synced.problem(infrav1.WaitingForZoneReason, "%s", err)
		p.retryIn(pollInterval)
		return nil
	}
	for _, key := range []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone} {
		if len(content.IsLabelValue(labels[key])) > 0 {
			conflicts = append(conflicts, fmt.Sprintf("label %s is not set, since the tag's name %q cannot be a label's value", key, labels[key]))
			delete(labels, key)
		}
	}
	node.MarkInitialized(n)
	return append(conflicts, node.SetLabels(n, infrav1.OwnedZoneLabelsAnnotation, labels)...)
}

// zoneLabels has the names of the zone's tags, as the cloud provider would.
func (p *pass) zoneLabels(name string) (node.Values, error) {
	if name == "" {
		return nil, nil
	}
	zone, domain := &infrav1.VSphereDeploymentZone{}, &infrav1.VSphereFailureDomain{}
	err := p.Client.Get(p, client.ObjectKey{Name: name}, zone)
	if err == nil {
		err = p.Client.Get(p, client.ObjectKey{Name: zone.Spec.FailureDomain}, domain)
	}
	if err != nil {
		return nil, fmt.Errorf("reading zone %s: %w", name, err)
	}
	return node.Values{corev1.LabelTopologyRegion: domain.Spec.Region.Name, corev1.LabelTopologyZone: domain.Spec.Zone.Name}, nil
}

// hasPoolValues reports whether a Node has labels or taints that go when their annotation does.
func hasPoolValues(n *corev1.Node) bool {
	return metav1.HasAnnotation(n.ObjectMeta, infrav1.OwnedLabelsAnnotation) || metav1.HasAnnotation(n.ObjectMeta, infrav1.OwnedTaintsAnnotation)
}
