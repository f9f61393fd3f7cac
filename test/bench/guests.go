package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	vim "github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const bootTime = time.Second

// guests are VMware Tools and nothing more, so that they take no CPU from the manager.
type guests struct {
	vcenter *vcenter.VCenter

	mu       sync.Mutex
	vms      map[vim.ManagedObjectReference]vcenter.VM
	boots    int
	bootTime time.Duration
}

func (g *guests) Boot(vm vcenter.VM) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.boots++
	if known, ok := g.vms[vm.Ref]; ok {
		vm = known
	} else {
		vm.NICs[0].Addresses = []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("198.18.%d.%d/16", g.boots/256, g.boots%256))}
		g.vms[vm.Ref] = vm
	}
	time.AfterFunc(g.bootTime, func() { g.vcenter.Report(vm.Ref, vm.Name, vm.NICs) })
}

func (g *guests) Destroyed(vm vcenter.VM) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.vms, vm.Ref)
}

// all returns the VMs that have booted and still exist.
func (g *guests) all() []vcenter.VM {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.vms))
}

func (g *guests) setBootTime(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bootTime = d
}

func (g *guests) bootCount() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.boots
}
