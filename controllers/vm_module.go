package controllers

import (
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// joinModule returns nil when the VM is in its cluster module, or needs none.
func (p *vmPass) joinModule() *outcome.Outcome {
	cluster, status := p.VSphereCluster, &p.VSphereVM.Status
	if !p.NodeAntiAffinity || cluster == nil {
		return nil
	}
	key, belongs := moduleKeyOf(p.VSphereVM, cluster)
	if !keepsModules(cluster) {
		status.ModuleUUID = ""
		return nil
	}
	if !belongs {
		return nil // One of CAPV's may be a member, and only lack its labels yet.
	}
	switch module := recordedModule(cluster, key); module {
	case "":
		o := outcome.Wait(infrav1.WaitingForClusterModuleReason, "waiting for VSphereCluster %s to create the cluster module", cluster.Name)
		if trouble := conditions.GetMessage(cluster, infrav1.ClusterModulesReadyCondition); trouble != "" {
			o.Message += ": " + trouble
		}
		return o
	case status.ModuleUUID, p.module:
		status.ModuleUUID = module
	default:
		if err := p.tracker.JoinModule(p, module); err != nil {
			return outcome.Fail(infrav1.ClusterModuleJoinFailedReason, err)
		}
		status.ModuleUUID, p.module = module, module
	}
	return nil
}

func keepsModules(cluster *infrav1.VSphereCluster) bool {
	return supportsModules(cluster) && !ptr.Deref(cluster.Spec.DisableClusterModule, false) &&
		cluster.DeletionTimestamp.IsZero() && !annotations.IsExternallyManaged(cluster)
}
