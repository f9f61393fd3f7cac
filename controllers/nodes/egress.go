package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cni"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
)

const (
	kindMachineDeployment = "MachineDeployment"
	kindMachineSet        = "MachineSet"
)

// pool is a MachineDeployment or MachineSet with an egress annotation.
type pool struct {
	ranges node.Ranges
	// invalid, unless it is nil, leaves the pool's Nodes as they are.
	invalid error
	// outgoing are former ranges that the Nodes go on serving, since Antrea cannot take the new ones while those are in use.
	outgoing node.Ranges
}

// readPools goes by a MachineSet's annotation only where its deployment has none, since Cluster API's copy of it may lag.
func (p *pass) readPools() error {
	deployments, err := p.listPools(kindMachineDeployment)
	if err != nil {
		return err
	}
	sets, err := p.listPools(kindMachineSet)
	if err != nil {
		return err
	}
	byDeployment, bySet := map[string]*pool{}, map[string]*pool{}
	for _, deployment := range deployments {
		byDeployment[deployment.Name] = p.readPool(kindMachineDeployment, deployment)
	}
	for _, set := range sets {
		if bySet[set.Name] = byDeployment[ownerName(&set, kindMachineDeployment)]; bySet[set.Name] == nil {
			bySet[set.Name] = p.readPool(kindMachineSet, set)
		}
	}
	for _, m := range p.active {
		if !util.IsControlPlaneMachine(m.machine) {
			m.pool = bySet[ownerName(m.machine, kindMachineSet)]
		}
		if _, misplaced, _ := node.DeclaredRanges(m.infra.Annotations); misplaced && m.pool == nil {
			m.synced.problem(infrav1.InvalidAnnotationReason, "egress ranges go in the metadata of a MachineDeployment or MachineSet itself, and not in a machine template's")
		} else if m.pool != nil && m.pool.invalid != nil {
			m.synced.problem(infrav1.InvalidAnnotationReason, "%s; the Node keeps its ranges", m.pool.invalid)
		}
	}
	return nil
}

func (p *pass) listPools(kind string) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind + "List"))
	err := p.Client.List(p, list, p.inCluster()...)
	slices.SortFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// readPool returns nil for one without the annotation.
func (p *pass) readPool(kind string, object metav1.PartialObjectMetadata) *pool {
	ranges, declared, err := node.DeclaredRanges(object.Annotations)
	if !declared {
		return nil
	}
	read := &pool{ranges: ranges}
	if p.pools = append(p.pools, read); err != nil {
		read.invalid = fmt.Errorf("%s %s: %w", kind, object.Name, err)
		p.egress.problem(infrav1.InvalidAnnotationReason, "%s", read.invalid)
	}
	return read
}

// takesRanges also goes by the Node's own role, since a pool's bootstrap data can make it part of the control plane.
func (p *pass) takesRanges(m *member) bool {
	return m.pool != nil && m.pool.invalid == nil && !p.holdsRanges() &&
		!metav1.HasLabel(m.node.ObjectMeta, "node-role.kubernetes.io/control-plane") && !metav1.HasLabel(m.node.ObjectMeta, "node-role.kubernetes.io/master")
}

// holdsRanges is true while Antrea's pools cannot be read, since a range that a Node would lose may be in use.
func (p *pass) holdsRanges() bool { return p.plugIns.antrea && p.antrea == nil }

// plugIns are the network plug-ins whose CRDs the workload cluster has.
type plugIns struct{ openShiftSDN, antrea, ovn bool }

func (p *pass) findPlugIns() error {
	found := map[string]*bool{cni.OpenShiftSDNCRD: &p.plugIns.openShiftSDN, cni.AntreaCRD: &p.plugIns.antrea, cni.OVNKubernetesCRD: &p.plugIns.ovn}
	crd := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	isPlugIn := predicate.NewPredicateFuncs(func(object client.Object) bool { return slices.Contains(cni.CRDs, object.GetName()) })
	if err := p.watch("customresourcedefinitions", metadataOf(crd), isPlugIn); err != nil {
		return err
	}
	for name, present := range found {
		err := p.workload.Get(p, client.ObjectKey{Name: name}, metadataOf(crd))
		if *present = err == nil; client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// syncHostSubnet gives OpenShift SDN a Node's ranges.
func (p *pass) syncHostSubnet(m *member) {
	if !p.plugIns.openShiftSDN || !p.takesRanges(m) {
		return
	}
	var ranges node.Ranges
	for _, prefix := range m.pool.ranges {
		if prefix.Addr().Is4() {
			ranges = append(ranges, prefix)
		} else {
			m.synced.problem(infrav1.InvalidAnnotationReason, "OpenShift SDN takes no IPv6 range, so the HostSubnet lacks %s", prefix)
		}
	}
	subnet := &cni.HostSubnet{}
	err := cmp.Or(p.watch("hostsubnets", &cni.HostSubnet{}), p.workload.Get(p, client.ObjectKeyFromObject(m.node), subnet))
	if err != nil && client.IgnoreNotFound(err) == nil {
		if !p.plugIns.ovn { // A cluster that has migrated to OVN-Kubernetes may keep the CRD.
			m.synced.problem(infrav1.WaitingForNodeReason, "waiting for OpenShift SDN to create HostSubnet %s", m.node.Name)
		}
		return
	}
	if err == nil {
		_, err = patch(p, p.workload, subnet, func(s *cni.HostSubnet) { s.EgressCIDRs = ranges.Strings() })
	}
	if err != nil {
		m.unsettled = !p.note(err)
		m.synced.problem(infrav1.UpdateFailedReason, "updating HostSubnet %s: %s", m.node.Name, err)
	}
}
