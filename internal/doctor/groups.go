package doctor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
)

// group is machines that are made alike: those of one fleet, in one zone or none.
type group struct {
	source  client.Object // that has the spec
	spec    infrav1.VSphereVMSpec
	cluster *infrav1.VSphereCluster // nil if the manifest lacks it
	zone    *infrav1.VSphereDeploymentZone
	fleet   *fleet
	// machines is the most of the fleet's replicas that the group gets.
	machines int64
	// antiAffinity says that the machines get a cluster module.
	antiAffinity bool
}

func (g group) subject() string {
	if g.zone != nil {
		return manifest.Name(g.source) + " in zone " + g.zone.Name
	}
	return manifest.Name(g.source)
}

// access is how the manager would reach the machines' vCenter.
func (g group) access() access.Access {
	if isAway(g.cluster, g.zone) {
		return access.OfZone(g.zone.Spec, g.cluster)
	}
	return access.OfVM(g.spec, g.cluster)
}

// owner is an object of Cluster API that asks for machines.
type owner struct {
	client.Object
	fleet
	cluster      string
	source       clusterv1.ContractVersionedObjectReference
	zone         string
	controlPlane bool
	antiAffinity bool
}

// ownedGroups works out the VMs that Cluster API's objects ask for, and lists the objects that have their specs.
func (s scope) ownedGroups() (groups []group, used []client.Object) {
	for _, o := range s.owners() {
		if o.cluster != "" && s.absence() == Problem && s.clusterNamed(o.GetNamespace(), o.cluster) == nil && strings.HasPrefix(o.source.Kind, "VSphere") {
			s.add(Problem, CheckManifest, manifest.Name(o), "its Cluster %s, or that one's VSphereCluster, %s", o.cluster, s.absent())
		}
		source := s.sourceOf(o)
		if source == nil {
			continue
		}
		g := group{source: source, cluster: s.clusterNamed(o.GetNamespace(), o.cluster), fleet: &o.fleet, machines: o.replicas}
		g.spec, _ = specOf(source)
		if o.controlPlane && ptr.Deref(g.spec.FastClone, false) {
			s.add(Warning, CheckReplica, manifest.Name(source), "fastClone puts the etcd of %s on a delta disk, which on VMFS writes far more slowly\nleave it out of a control plane's template", manifest.Name(o))
		}
		g.antiAffinity = o.antiAffinity && g.cluster != nil && !ptr.Deref(g.cluster.Spec.DisableClusterModule, false)
		groups = append(groups, s.spread(g, o)...)
		used = append(used, source)
	}
	return groups, used
}

// groups works out every VM that the manifest would make.
func (s scope) groups() []group {
	groups, sources := s.ownedGroups()
	used := sets.New(sources...)
	for _, source := range s.manifest.Objects() {
		spec, ok := specOf(source)
		if !ok || used.Has(source) {
			continue
		}
		if _, template := source.(*infrav1.VSphereMachineTemplate); template {
			s.add(Unchecked, CheckManifest, manifest.Name(source), "no KubeadmControlPlane or MachineDeployment that was read uses it, so it counts as one machine")
		}
		cluster := s.clusterNamed(source.GetNamespace(), source.GetLabels()[clusterv1.ClusterNameLabel])
		groups = append(groups, group{source: source, spec: spec, cluster: cluster, fleet: &fleet{replicas: 1}, machines: 1})
	}
	return groups
}

func specOf(object client.Object) (infrav1.VSphereVMSpec, bool) {
	switch object := object.(type) {
	case *infrav1.VSphereMachineTemplate:
		return infrav1.VSphereVMSpec{VirtualMachineCloneSpec: object.Spec.Template.Spec.VirtualMachineCloneSpec}, true
	case *infrav1.VSphereMachine:
		return infrav1.VSphereVMSpec{VirtualMachineCloneSpec: object.Spec.VirtualMachineCloneSpec}, true
	case *infrav1.VSphereVM:
		return object.Spec, true
	default:
		return infrav1.VSphereVMSpec{}, false
	}
}

// sourceOf returns nil for another provider's machines, and for ours that the manifest lacks.
func (s scope) sourceOf(o *owner) client.Object {
	switch o.source.Kind {
	case "VSphereMachineTemplate":
		if found := manifest.Find[*infrav1.VSphereMachineTemplate](s.manifest, o.GetNamespace(), o.source.Name); found != nil {
			return found
		}
	case "VSphereMachine":
		if found := manifest.Find[*infrav1.VSphereMachine](s.manifest, o.GetNamespace(), o.source.Name); found != nil {
			return found
		}
	default:
		return nil
	}
	s.add(s.absence(), CheckManifest, manifest.Name(o), "its %s %s %s", o.source.Kind, o.source.Name, s.absent())
	return nil
}

// clusterNamed returns a Cluster's VSphereCluster. Where no Cluster says which that is, it takes the namespace's only one.
func (s scope) clusterNamed(namespace, name string) *infrav1.VSphereCluster {
	if cluster := manifest.Find[*clusterv1.Cluster](s.manifest, namespace, name); cluster != nil {
		return manifest.Find[*infrav1.VSphereCluster](s.manifest, namespace, cluster.Spec.InfrastructureRef.Name)
	}
	near := slices.DeleteFunc(manifest.All[*infrav1.VSphereCluster](s.manifest), func(c *infrav1.VSphereCluster) bool {
		return !manifest.SameNamespace(c.Namespace, namespace)
	})
	if len(near) == 1 && (name == "" || len(manifest.All[*clusterv1.Cluster](s.manifest)) == 0) {
		return near[0]
	}
	return manifest.Find[*infrav1.VSphereCluster](s.manifest, namespace, name)
}

func (s scope) owners() (owners []*owner) {
	for _, object := range s.manifest.Objects() {
		switch object := object.(type) {
		case *controlplanev1.KubeadmControlPlane:
			owners = append(owners, s.controlPlaneOwner(object))
		case *clusterv1.MachineDeployment:
			owners = append(owners, deploymentOwner(object))
		case *clusterv1.MachineSet:
			owners = append(owners, machineOwner(object, object.Spec.Template.Spec, fleet{replicas: int64(ptr.Deref(object.Spec.Replicas, 1))}))
		case *clusterv1.Machine:
			owners = append(owners, machineOwner(object, object.Spec, fleet{replicas: 1}))
		}
	}
	return owners
}

func machineOwner(object client.Object, spec clusterv1.MachineSpec, f fleet) *owner {
	return &owner{Object: object, fleet: f, cluster: spec.ClusterName, source: spec.InfrastructureRef, zone: spec.FailureDomain}
}

func (s scope) controlPlaneOwner(plane *controlplanev1.KubeadmControlPlane) *owner {
	replicas := int64(ptr.Deref(plane.Spec.Replicas, 1))
	o := &owner{
		Object: plane, fleet: fleet{replicas: replicas, surge: surgeOf(plane.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, replicas)},
		source: plane.Spec.MachineTemplate.Spec.InfrastructureRef, controlPlane: true, antiAffinity: true,
	}
	for _, cluster := range manifest.All[*clusterv1.Cluster](s.manifest) {
		if cluster.Spec.ControlPlaneRef.Name == plane.Name && manifest.SameNamespace(cluster.Namespace, plane.Namespace) {
			o.cluster = cluster.Name
		}
	}
	return o
}

func deploymentOwner(d *clusterv1.MachineDeployment) *owner {
	f := fleet{replicas: int64(ptr.Deref(d.Spec.Replicas, 1))}
	least, _ := strconv.ParseInt(d.Annotations[clusterv1.AutoscalerMinSizeAnnotation], 10, 32)
	most, err := strconv.ParseInt(d.Annotations[clusterv1.AutoscalerMaxSizeAnnotation], 10, 32)
	if err == nil && d.Spec.Replicas == nil {
		f.replicas = least
	}
	peak := max(f.replicas, most)
	f.surge = peak - f.replicas
	if d.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType {
		f.surge += surgeOf(d.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, peak)
	}
	o := machineOwner(d, d.Spec.Template.Spec, f)
	o.cluster, o.antiAffinity = cmp.Or(d.Spec.ClusterName, o.cluster), true
	return o
}

// surgeOf is 1 unless the rollout says otherwise, as in Cluster API, which also refuses a value that is not valid.
func surgeOf(maxSurge *intstr.IntOrString, replicas int64) int64 {
	surge, err := intstr.GetScaledValueFromIntOrPercent(maxSurge, int(replicas), true)
	if err != nil {
		surge = 1
	}
	return min(int64(surge), replicas)
}
