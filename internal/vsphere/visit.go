package vsphere

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Certificate is what a server showed, whether or not it is trusted.
type Certificate struct {
	SHA256, SHA1 string
	Expires      time.Time
}

// Handshake sends no credentials. The certificate is nil if the server was not reached, and the error is nil if it is trusted.
func Handshake(ctx context.Context, target Target) (*Certificate, error) {
	client, err := target.Canonical().newClient()
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	var shown atomic.Pointer[x509.Certificate]
	config := client.DefaultTransport().TLSClientConfig
	verify := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		shown.Store(state.PeerCertificates[0])
		return verify(state)
	}
	_, err = vim25.NewClient(ctx, client)
	leaf := shown.Load()
	if leaf == nil {
		return nil, explain("connecting", err)
	}
	return &Certificate{SHA256: soap.ThumbprintSHA256(leaf), SHA1: soap.ThumbprintSHA1(leaf), Expires: leaf.NotAfter}, explain("connecting", err)
}

// Visit is a session for a command that only reads. It watches nothing, and never logs in again.
type Visit struct {
	lease *Lease
	c     *connection
}

// Visit tries to log in once. It does not even do that with a password that the pool has just seen refused.
func (p *Pool) Visit(ctx context.Context, target Target) (*Visit, error) {
	target = target.Canonical()
	client, err := target.newClient()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	s := newSession(target, client, p.gate(target), nil, func() {})
	p.mu.Unlock()
	vim, err := s.login(ctx, false)
	if err != nil {
		client.CloseIdleConnections()
		return nil, err
	}
	c := &connection{session: s, vim: vim, drop: func() {}}
	s.current, s.err = c, nil
	return &Visit{lease: &Lease{pool: p, session: s}, c: c}, nil
}

// Version is the vCenter's product version.
func (v *Visit) Version() string { return v.c.vim.ServiceContent.About.Version }

// VCenter is the vCenter's own UUID, which is the same by whatever name it is reached.
func (v *Visit) VCenter() string { return v.c.vim.ServiceContent.About.InstanceUuid }

// CheckZone is the manager's check of a zone.
func (v *Visit) CheckZone(ctx context.Context, zone infrav1.VSphereDeploymentZoneSpec, domain infrav1.VSphereFailureDomainSpec) (ZoneReport, error) {
	return v.lease.CheckZone(ctx, zone, domain)
}

// Close logs out, even after ctx has ended.
func (v *Visit) Close(ctx context.Context) { v.c.session.logout(ctx, v.c.vim) }
