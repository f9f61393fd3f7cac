package main

import (
	"context"
	"errors"

	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// tryLostSession has a machine of its own, so that for every other feature nothing stands between the manager and vCenter.
func tryLostSession(ctx context.Context, r *run, clone option) {
	m := newMachine(r, clone)
	m.vsphereMachine.Spec.Server, m.vsphereMachine.Spec.Thumbprint = infrav1.Server(r.relay.server()), infrav1.Thumbprint(r.relay.thumbprint())
	m.vsphereMachine.Spec.PowerOffSpec = infrav1.PowerOffSpec{PowerOffMode: infrav1.VirtualMachinePowerOpModeHard}
	if r.prepare(ctx, lostSession, "Starting a machine through a relay on loopback", m.start) {
		r.attempt(ctx, lostSession, "Ending the manager's session, and powering the VM off behind its back", m.loseSession)
	}
	discard(ctx, m)
}

// loseSession expects the manager to start the VM again, which takes a new login and a new watch.
func (m *machine) loseSession(ctx context.Context) error {
	r := m.run
	// Until then the manager could take a VM that is off for one that it has yet to start, and would need no watch.
	if err := await(ctx, func() (bool, string, error) {
		progress, err := m.progress(ctx, failureReasons)
		return m.vsphereVM.Status.PowerState == string(types.VirtualMachinePowerStatePoweredOn), progress, err
	}); err != nil {
		return err
	}
	sessions, before, err := managersSession(ctx, r.relay)
	if err != nil {
		return err
	}
	if err := sessions.Logout(ctx); err != nil {
		return client.Explain("logging the manager out", err)
	}
	vm, err := r.existingVM(ctx, m.name)
	if err != nil {
		return err
	}
	if err := r.vc.complete(ctx, "powering the VM off", vm.PowerOff); err != nil {
		return err
	}
	if err := m.awaitPowerOn(ctx); err != nil {
		return err
	}
	_, after, err := managersSession(ctx, r.relay)
	if err == nil && after.Key == before.Key && after.LoginTime.Equal(before.LoginTime) {
		return errors.New("vCenter has kept the session after its logout")
	}
	return err
}

func managersSession(ctx context.Context, relay *relay) (*session.Manager, *types.UserSession, error) {
	const action = "reading the manager's session"
	sessions, err := relay.borrowSession(ctx)
	if err != nil {
		return nil, nil, client.Explain(action, err)
	}
	current, err := sessions.UserSession(ctx)
	if current == nil && err == nil {
		err = errors.New("it is not logged in")
	}
	return sessions, current, client.Explain(action, err)
}
