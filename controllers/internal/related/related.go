// Package related finds the objects that several controllers read: a Cluster's VSphereCluster, a VSphereMachine's Machine, a Machine's zone.
package related

import (
	stdcontext "context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// VSphereCluster returns a Cluster's VSphereCluster, or nil if it has none.
func VSphereCluster(ctx *context.ControllerContext, cluster *clusterv1.Cluster) (*infrav1.VSphereCluster, error) {
	if cluster == nil || cluster.Spec.InfrastructureRef.Kind != infrav1.VSphereClusterKind {
		return nil, nil
	}
	return loop.Find(ctx, loop.KeyInNamespace(cluster, cluster.Spec.InfrastructureRef.Name), &infrav1.VSphereCluster{})
}

// ClusterFacts is all that our controllers read of a Cluster, whose status changes with every machine.
type ClusterFacts struct {
	paused, InfrastructureProvisioned, ControlPlaneInitialized bool
	endpoint                                                   string
	infrastructure, controlPlane                               clusterv1.ContractVersionedObjectReference
}

// FactsOf returns a Cluster's ClusterFacts.
func FactsOf(cluster *clusterv1.Cluster) ClusterFacts {
	return ClusterFacts{
		paused:                    ptr.Deref(cluster.Spec.Paused, false) || annotations.HasPaused(cluster),
		InfrastructureProvisioned: ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false),
		ControlPlaneInitialized:   conditions.IsTrue(cluster, clusterv1.ClusterControlPlaneInitializedCondition),
		endpoint:                  cluster.Spec.ControlPlaneEndpoint.Host,
		infrastructure:            cluster.Spec.InfrastructureRef,
		controlPlane:              cluster.Spec.ControlPlaneRef,
	}
}

// ClusterChanged passes the events that change a Cluster's ClusterFacts.
var ClusterChanged = builder.WithPredicates(loop.Differs(FactsOf))

// VSphereClusterRequests asks for a reconcile of the VSphereCluster of a Cluster in the namespace of object.
func VSphereClusterRequests(ctx stdcontext.Context, reader client.Reader, object client.Object, clusterName string) []reconcile.Request {
	if clusterName == "" {
		return nil
	}
	return loop.RequestsMatching[client.Object](ctx, reader, &infrav1.VSphereClusterList{}, nil, loop.OfCluster(object.GetNamespace(), clusterName)...)
}

// machinesByInfrastructure indexes Machines by the name in their infrastructureRef.
var machinesByInfrastructure = loop.KeyIndex[*clusterv1.Machine]{Name: "vesper.infrastructure", Keys: func(machine *clusterv1.Machine) []string {
	return []string{machine.Spec.InfrastructureRef.Name}
}}

// IndexMachines makes the index that Machine needs.
func IndexMachines(ctx *context.ControllerManagerContext) error {
	return machinesByInfrastructure.Add(ctx, &clusterv1.Machine{})
}

// DeclaredAddresses returns the addresses that a VSphereVM's Machine declares.
func DeclaredAddresses(vm *infrav1.VSphereVM) (declared []clusterv1.MachineAddress) {
	if text, found := vm.Annotations[infrav1.DeclaredAddressesAnnotation]; found && json.Unmarshal([]byte(text), &declared) != nil {
		return nil // The machine's next reconcile writes it again.
	}
	return declared
}

// MachineName returns the name of the Machine that owns m, or "".
func MachineName(m *infrav1.VSphereMachine) string {
	return loop.OwnerName(m, clusterv1.GroupVersion.Group, "Machine")
}

// Machine returns the Machine whose infrastructure m is, or nil. The name is that of m's owner even if that is gone, or else m's own.
func Machine(ctx *context.ControllerContext, m *infrav1.VSphereMachine) (_ *clusterv1.Machine, name string, _ error) {
	refersToM := func(machine *clusterv1.Machine) bool {
		return machine.Spec.InfrastructureRef.Kind == infrav1.VSphereMachineKind && machine.Spec.InfrastructureRef.Name == m.Name
	}
	if MachineName(m) == "" {
		machines, err := machinesByInfrastructure.Find(ctx, ctx.Client, &clusterv1.MachineList{}, m.Namespace, m.Name)
		machines = lists.Filter(machines, refersToM)
		if len(machines) != 1 {
			return nil, m.Name, err
		}
		return machines[0].DeepCopy(), machines[0].Name, nil
	}
	machine := &clusterv1.Machine{}
	if err := ctx.Client.Get(ctx, loop.KeyInNamespace(m, MachineName(m)), machine); err != nil {
		return nil, MachineName(m), client.IgnoreNotFound(err)
	}
	if !refersToM(machine) {
		return nil, m.Name, nil
	}
	return machine, machine.Name, nil
}

// ZoneName returns the zone of a Machine, or "" if it has none or is another provider's.
func ZoneName(machine *clusterv1.Machine) string {
	if machine.Spec.InfrastructureRef.Kind != infrav1.VSphereMachineKind {
		return ""
	}
	return machine.Spec.FailureDomain
}

// FailureDomain returns a zone's failure domain, or says why it cannot be used.
func FailureDomain(ctx *context.ControllerContext, zone *infrav1.VSphereDeploymentZone) (*infrav1.VSphereFailureDomain, error) {
	domain := &infrav1.VSphereFailureDomain{}
	return domain, ReadUsable(ctx, "VSphereFailureDomain", zone.Spec.FailureDomain, domain)
}

// ReadUsable reads a cluster-scoped object, and fails if it is missing or on its way out.
func ReadUsable(ctx *context.ControllerContext, kind, name string, into client.Object) error {
	switch err := loop.Get(ctx, ctx.Client, ctx.APIReader, client.ObjectKey{Name: name}, into); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s %s does not exist", kind, name)
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", kind, name, err)
	case !into.GetDeletionTimestamp().IsZero():
		return fmt.Errorf("%s %s is being deleted", kind, name)
	}
	return nil
}

// zoneFacts is all that clusters and machines read of a zone.
type zoneFacts struct {
	labels     map[string]string
	generation int64
	ready      *bool
	problem    string
}

// ZoneChanged passes the events that bear on the clusters and machines in a zone.
var ZoneChanged = builder.WithPredicates(loop.Differs(func(zone *infrav1.VSphereDeploymentZone) zoneFacts {
	return zoneFacts{labels: zone.Labels, generation: zone.Generation, ready: zone.Status.Ready, problem: WhyNotReady(zone)}
}))

// WhyNotReady says why a zone is not ready, or returns "".
func WhyNotReady(zone *infrav1.VSphereDeploymentZone) string {
	state := "is not ready"
	if zone.Status.Ready == nil {
		state = "has not been checked"
	} else if *zone.Status.Ready {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", infrav1.VSphereDeploymentZoneKind, zone.Name, state, conditions.GetMessage(zone, clusterv1.ReadyCondition)), ": ")
}
