package controllers

import (
	"fmt"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// What a VSphereVM cannot know by itself, after a move or as CAPV left it, and its owners do.

// machine returns the VSphereMachine that owns the VM, or nil.
func (p *vmPass) machine() (*infrav1.VSphereMachine, error) {
	name := ownerName(p.VSphereVM, infrav1.GroupVersion.Group, kindVSphereMachine)
	if name == "" {
		return nil, nil
	}
	m := &infrav1.VSphereMachine{}
	if err := loop.Get(p, p.Client, p.APIReader, sibling(p.VSphereVM, name), m); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return m, nil
}

// recallBoot restores status.ready from the machine's provider ID. A node that has lost
// its status would otherwise count as failed for as long as VMware Tools are silent.
func (p *vmPass) recallBoot() error {
	if p.hasBooted() || p.firstBoot || !mayBeRunning(p.VSphereVM) {
		return nil
	}
	m, err := p.machine()
	if m != nil && strings.EqualFold(m.Spec.ProviderID, providerID(p.VSphereVM)) {
		p.VSphereVM.Status.Ready = new(true)
	}
	return err
}

// hostGroup returns the groups of the VM's zone. CAPV does not put them on the VSphereVM.
func (p *vmPass) hostGroup() (hosts infrav1.FailureDomainHosts, _ error) {
	if spec := p.VSphereVM.Spec; spec.Hosts != hosts || spec.ComputeCluster != "" {
		return spec.Hosts, nil
	}
	name, err := p.zoneName()
	if name == "" {
		return hosts, err
	}
	zone, domain := &infrav1.VSphereDeploymentZone{}, &infrav1.VSphereFailureDomain{}
	if err = p.Client.Get(p, client.ObjectKey{Name: name}, zone); err == nil {
		err = p.Client.Get(p, client.ObjectKey{Name: zone.Spec.FailureDomain}, domain)
	}
	if err != nil {
		return hosts, outcome.Fail(infrav1.WaitingForZoneReason, fmt.Errorf("reading the host group of zone %s: %w", name, err))
	}
	return domain.Spec.Topology.Hosts, nil
}

func (p *vmPass) zoneName() (string, error) {
	m, err := p.machine()
	if m == nil || machineName(m) == "" {
		return "", err
	}
	machine := &clusterv1.Machine{}
	err = p.Client.Get(p, sibling(m, machineName(m)), machine)
	return zoneNameOf(machine), client.IgnoreNotFound(err)
}
