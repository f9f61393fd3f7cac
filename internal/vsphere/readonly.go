package vsphere

import (
	"context"
	"errors"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
)

// ReadOnlySession is a session for a command. It watches nothing, and never logs in again.
// Only PrepareFileImport, DestroyOrphan, RetireReplica and DestroyReplica change vCenter through it.
type ReadOnlySession struct {
	*inspect.Inspector

	// Version is the product version, and VCenter the vCenter's own UUID, which is the same by whatever name it is reached.
	Version, VCenter string

	session *session
	c       *connection
}

// OpenReadOnly tries to log in once. It does not even do that with a password that the pool has just seen refused.
func (p *Pool) OpenReadOnly(ctx context.Context, target Target) (*ReadOnlySession, error) {
	target = target.Canonical()
	soapClient, err := target.newClient()
	if err != nil {
		return nil, err
	}
	s := newSession(target, soapClient, p.logins, newServerState(target.Server, 0), func() {})
	vim, err := s.login(ctx, false)
	if err != nil {
		soapClient.CloseIdleConnections()
		return nil, err
	}
	c, about := s.newConnection(vim, func() {}), vim.ServiceContent.About
	return &ReadOnlySession{Inspector: inspect.New(c.Client, c.names), Version: about.Version, VCenter: about.InstanceUuid, session: s, c: c}, nil
}

// Close logs out, even after ctx has ended.
func (s *ReadOnlySession) Close(ctx context.Context) { s.session.logout(ctx, s.c.VIM) }

// MarkedVMs lists the marked VMs and imported templates that the account sees, and the paths of the VMs whose configuration vCenter cannot read.
func (s *ReadOnlySession) MarkedVMs(ctx context.Context) (marked []MarkedVM, unreadable []string, _ error) {
	return s.c.markedVMs(ctx)
}

// Recognition is what the manager would make of a VM that it did not clone.
type Recognition struct {
	// Found means that one VM is certainly the object's, and Ambiguous that it cannot be told from a copy.
	Found, Ambiguous bool
	// Refusal, if set, says whose the VM with the object's UUIDs is.
	Refusal error
	// HasBootstrapData means that the VM's guestinfo still has it.
	HasBootstrapData bool
	// Namesake means that no VM was found, but one with other UUIDs has the name that a clone would need.
	Namesake bool
	// LeavesDisks means that deleting the VM would leave disks behind that are not first-class disks.
	LeavesDisks bool
	// SnapshotHolds means that a snapshot would hold up the VM's deletion.
	SnapshotHolds bool
}

// Recognize looks for an object's VM as the manager would. It may be called concurrently.
func (s *ReadOnlySession) Recognize(ctx context.Context, id Identity) (r Recognition, _ error) {
	vm, err := s.c.findRecorded(ctx, id)
	switch {
	case IsNotOwned(err):
		return Recognition{Refusal: err}, nil
	case errors.Is(err, errAmbiguous):
		return Recognition{Ambiguous: true}, nil
	case err != nil:
		return r, err
	case vm == nil:
		r.Namesake, err = s.c.hasNamesake(ctx, id)
		return r, err
	}
	props, err := s.c.Read(ctx, vm.Ref, diskProperties...)
	if err != nil {
		return r, s.c.Failed("reading the VM's disks", err)
	}
	foreign, err := s.c.foreignDisks(ctx, id, vm, props)
	r.SnapshotHolds = errors.Is(err, errSnapshotHolds)
	if err != nil && !r.SnapshotHolds {
		return r, err
	}
	r.Found = true
	r.LeavesDisks = slices.ContainsFunc(foreign, func(d *types.VirtualDisk) bool { return d.VDiskId == nil })
	changes, err := s.c.bootstrapRemoval(ctx, vm.Ref)
	r.HasBootstrapData = len(changes) > 0 || errors.Is(err, guest.ErrInseparable)
	if r.HasBootstrapData {
		return r, nil
	}
	return r, err
}

// hasNamesake ignores a VM that has no UUID yet, which is a clone in flight.
func (c *connection) hasNamesake(ctx context.Context, id Identity) (bool, error) {
	if id.BIOSUUID != "" {
		return false, nil
	}
	refs, err := c.namesake(ctx, id)
	if len(refs) == 0 {
		return false, err
	}
	vm, _, err := c.readVM(ctx, refs[0])
	return err == nil && vm.InstanceUUID != "" && !id.matches(vm), err
}
