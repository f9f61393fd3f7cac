package controllers

import (
	"slices"
	"strings"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// trust is what a vCenter's certificate is checked against. If it is empty, the system's roots are.
type trust struct {
	thumbprint  infrav1.Thumbprint
	thumbprints []infrav1.Thumbprint
	caBundle    infrav1.CABundle
}

func clusterTrust(c *infrav1.VSphereCluster) trust {
	return trust{c.Spec.Thumbprint, c.Spec.Thumbprints, c.Spec.CABundle}
}

func vmTrust(vm *infrav1.VSphereVM) trust {
	return trust{vm.Spec.Thumbprint, vm.Spec.Thumbprints, vm.Spec.CABundle}
}

// pins lists the thumbprints as a vsphere.Target takes them.
func (t trust) pins() string {
	var all []string
	for _, thumbprint := range append([]infrav1.Thumbprint{t.thumbprint}, t.thumbprints...) {
		if pin := strings.TrimSpace(string(thumbprint)); pin != "" {
			all = append(all, pin)
		}
	}
	return strings.Join(all, ",")
}

func (t trust) isEmpty() bool { return t.pins() == "" && t.caBundle == "" }

// under returns the trust of a cluster's VM that has t as its own.
func (t trust) under(cluster *infrav1.VSphereCluster, vm *infrav1.VSphereVM) trust {
	if t.isEmpty() || governsTrust(cluster, vm) {
		return clusterTrust(cluster)
	}
	return t
}

// governsTrust reports whether a cluster's settings take the place of its VM's, so that a renewal needs no rollout.
func governsTrust(cluster *infrav1.VSphereCluster, vm *infrav1.VSphereVM) bool {
	return !clusterTrust(cluster).isEmpty() && (vm.Spec.Server == "" || vsphere.SameServer(string(vm.Spec.Server), string(cluster.Spec.Server)))
}

// storeIn keeps the trust for when the VM's cluster is gone.
func (t trust) storeIn(vm *infrav1.VSphereVM) {
	vm.Spec.Thumbprint, vm.Spec.Thumbprints, vm.Spec.CABundle = t.thumbprint, slices.Clone(t.thumbprints), t.caBundle
}
