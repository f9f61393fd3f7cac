package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// placement is a spec with its names resolved.
type placement struct {
	template     *template
	folder, pool entity
	// newFolders are to be created below folder, each in the one before, and the VM goes in the last.
	newFolders     []string
	computeCluster string
	hosts          *hostGroup // nil leaves the host to DRS
	storage        storage
	networks       []types.BaseVirtualDeviceBackingInfo
	key            *types.CryptoKeyId
	labels         labels
}

// resolve looks up every name of a spec, and returns all that is wrong with them. It changes nothing.
func (c *connection) resolve(ctx context.Context, spec infrav1.VSphereVMSpec) (p placement, problems []error) {
	dc, err := c.datacenter(ctx, spec.Datacenter)
	if err != nil {
		return p, []error{err}
	}
	note := func(errs ...error) {
		problems = append(problems, filter(errs, func(err error) bool { return err != nil })...)
	}
	p.folder, p.newFolders, err = dc.folderToBe(spec.Folder, ptr.Deref(spec.CreateFolder, false))
	note(err)
	p.pool, err = dc.resourcePool(spec.ResourcePool, spec.ComputeCluster)
	note(err)
	if p.computeCluster = dc.inv.computeCluster(p.pool.ref); err == nil {
		p.hosts, err = c.hostGroup(ctx, dc.inv.node(p.pool.ref).owner, spec.Hosts)
		note(err)
	}
	p.key, err = c.cryptoKey(ctx, spec.CryptoKeyID)
	note(err)
	var errs []error
	p.storage, errs = c.resolveStorage(ctx, dc, spec.VirtualMachineCloneSpec, p)
	note(errs...)
	p.networks, errs = c.networkBackings(ctx, dc, spec.Network.Devices, p.pool.ref)
	note(errs...)
	p.template, err = c.template(ctx, dc, spec.Template, spec.Snapshot)
	note(err)
	note(c.checkEncryption(ctx, spec.VirtualMachineCloneSpec, p))
	p.labels, errs = c.resolveLabels(ctx, spec.VirtualMachineCloneSpec)
	note(errs...)
	return p, problems
}

// place is resolve for a VM that is about to be made.
func (c *connection) place(ctx context.Context, spec infrav1.VSphereVMSpec) (placement, error) {
	p, problems := c.resolve(ctx, spec)
	return p, c.doubtInventory(errors.Join(problems...))
}

// unfitError is something that vCenter has, but not in the state that a setting needs.
type unfitError struct{ error }

func unfit(format string, args ...any) error { return unfitError{fmt.Errorf(format, args...)} }

// doubtInventory passes on an error, and drops the cache if stale names could have caused it.
func (c *connection) doubtInventory(err error) error {
	if isMisconfiguration(err) || isNotFound(err) {
		c.forgetInventory()
	}
	return err
}

func isNameError(err error) bool {
	_, ok := errors.AsType[*nameError](err)
	return ok
}

func matchesNothing(err error) bool {
	unmatched, ok := errors.AsType[*nameError](err)
	return ok && len(unmatched.matches) == 0
}

// isMisconfiguration tells vCenter's answer that a setting is wrong from a failure to ask it.
func isMisconfiguration(err error) bool {
	_, isUnfit := errors.AsType[unfitError](err)
	return isUnfit || isNameError(err)
}

// ComputeCluster returns the ID of the compute cluster that a spec places VMs in, or "" for a standalone host.
func (l *Lease) ComputeCluster(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) (string, error) {
	c, err := l.connection()
	if err != nil {
		return "", err
	}
	dc, err := c.datacenter(ctx, spec.Datacenter)
	if err != nil {
		return "", c.doubtInventory(err)
	}
	pool, err := dc.resourcePool(spec.ResourcePool, "")
	return dc.inv.computeCluster(pool.ref), c.doubtInventory(err)
}
