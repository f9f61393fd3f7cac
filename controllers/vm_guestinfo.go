package controllers

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// checkGuestInfo finds what would keep guestInfo from working, before there is a VM.
func (p *vmPass) checkGuestInfo() error {
	if _, err := p.wantedNICs(); err != nil {
		return err
	}
	_, err := p.userData()
	return err
}

// guestInfo is all that the guest is told. macs are the addresses of the VM's cards, in order.
func (p *vmPass) guestInfo(macs []string) (guest.Info, error) {
	nics, err := p.wantedNICs()
	if err != nil {
		return nil, err
	}
	info, err := p.userData()
	if err != nil {
		return nil, err
	}
	metadata, err := guest.Metadata(p.VSphereVM.Name, nics, macs)
	maps.Copy(info, metadata)
	return info, err
}

// userData is empty for a VSphereVM with no bootstrapRef.
func (p *vmPass) userData() (guest.Info, error) {
	name := p.VSphereVM.Spec.BootstrapRef.Name
	if name == "" {
		return guest.Info{}, nil
	}
	secret := &corev1.Secret{}
	if err := p.APIReader.Get(p, sibling(p.VSphereVM, name), secret); err != nil {
		return nil, outcome.Fail(clusterv1.WaitingForBootstrapDataReason, fmt.Errorf("reading the bootstrap data: %w", err))
	}
	info, err := guest.UserData(string(secret.Data["format"]), secret.Data["value"])
	if err != nil {
		return nil, fmt.Errorf("bootstrap Secret %s cannot be used: %w", name, err)
	}
	return info, nil
}
