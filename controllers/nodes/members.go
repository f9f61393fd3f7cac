package nodes

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// member is one machine of the cluster. Its objects are the caches' own, and must not be changed.
type member struct {
	infra *infrav1.VSphereMachine
	// machine, vm, pool and node are nil if there is none.
	machine *clusterv1.Machine
	vm      *infrav1.VSphereVM
	pool    *pool
	node    *corev1.Node

	// unlinked says why node is nil.
	unlinked *outcome.Outcome
	// labels and taints are nil if their annotation is not valid, which leaves the Node's as they are.
	labels, taints node.Values
	synced         findings
	refusal        *outcome.Outcome
	// unsettled means that someone else's write beat ours, so this pass has nothing to report.
	unsettled bool
}

// inCluster selects the cluster's objects, for reading only.
func (p *pass) inCluster() []client.ListOption {
	return []client.ListOption{client.InNamespace(p.key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: p.key.Name}, client.UnsafeDisableDeepCopy}
}

func (p *pass) readMembers() error {
	var (
		infras   infrav1.VSphereMachineList
		machines clusterv1.MachineList
		vms      infrav1.VSphereVMList
	)
	for _, list := range []client.ObjectList{&infras, &machines, &vms} {
		if err := p.Client.List(p, list, p.inCluster()...); err != nil {
			return err
		}
	}
	machineOf := indexBy(machines.Items, func(m *clusterv1.Machine) string { return m.Name })
	vmOf := indexBy(vms.Items, func(vm *infrav1.VSphereVM) string { return ownerName(vm, "VSphereMachine") })
	for i := range infras.Items {
		infra := &infras.Items[i]
		m := &member{infra: infra, machine: machineOf[ownerName(infra, "Machine")], vm: vmOf[infra.Name]}
		if p.members = append(p.members, m); m.machine != nil && p.serves(infra) && !standsAside(infra) && !standsAside(m.machine) {
			p.active = append(p.active, m)
		}
	}
	// A message that names two machines is then the same in each pass.
	slices.SortFunc(p.members, func(a, b *member) int { return strings.Compare(a.infra.Name, b.infra.Name) })
	return nil
}

func indexBy[T any](items []T, key func(*T) string) map[string]*T {
	index := make(map[string]*T, len(items))
	for i := range items {
		index[key(&items[i])] = &items[i]
	}
	return index
}

// ownerName returns the name of an object's owner of some kind, or "".
func ownerName(object metav1.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind {
			return owner.Name
		}
	}
	return ""
}

// identities has one for each of members.
func (p *pass) identities() []node.Machine {
	identities := make([]node.Machine, len(p.members))
	for i, m := range p.members {
		identities[i] = m.identity()
	}
	return identities
}

// identity is known as soon as there is a VM, so that no other machine is given its Node while it waits for VMware Tools.
func (m *member) identity() node.Machine {
	identity := node.Machine{Name: m.infra.Name, BIOSUUID: strings.TrimPrefix(m.infra.Spec.ProviderID, "vsphere://"), Created: m.infra.CreationTimestamp.Time}
	for _, address := range m.infra.Status.Addresses {
		identity.Addresses = append(identity.Addresses, address.Address)
	}
	if m.vm != nil {
		identity.BIOSUUID = cmp.Or(identity.BIOSUUID, m.vm.Spec.BiosUUID)
		identity.Addresses = append(identity.Addresses, guest.HostName(m.vm.Name))
	}
	return identity
}

// readDeclared parses the labels and taints. An absent annotation declares none.
func (m *member) readDeclared() {
	parse := func(key string, parse func(string) (node.Values, []string, error)) node.Values {
		values, repeated, err := parse(m.infra.Annotations[key])
		if err != nil {
			m.synced.problem(infrav1.InvalidAnnotationReason, "%s: %s; the Node keeps what it has", key, err)
		}
		if len(repeated) > 0 {
			m.synced.warn("%s repeats %s", key, strings.Join(repeated, ", "))
		}
		return values
	}
	m.labels, m.taints = parse(infrav1.NodeLabelsAnnotation, node.ParseLabels), parse(infrav1.NodeTaintsAnnotation, node.ParseTaints)
}
