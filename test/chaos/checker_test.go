package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	vim "github.com/vmware/govmomi/vim25/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const sampleInterval = 100 * time.Millisecond

type moRef = vim.ManagedObjectReference

// checker sees every change in the API server, and samples vCenter. The two cannot be read at one moment, so each
// check sets a fact that stays true once it is known, such as "the VSphereVM is gone", against a later look at vCenter.
type checker struct {
	vc   *vcenter.VCenter
	fail context.CancelCauseFunc

	mu       sync.Mutex
	machines map[string]*machineFacts
	vms      map[moRef]*vmFacts
	// strangers has other people's VMs as they made them, or nil for one that its owner is removing.
	strangers map[moRef]*vcenter.VM
	// leases has the claim that holds each address.
	leases                        map[string]string
	volumes, provisioned, modules sets.Set[string]
	// lost has the objects that went with their management cluster, and not by a deletion.
	lost sets.Set[types.UID]
	// excusedReplicas have been harmed, or have had their host taken out.
	excusedReplicas sets.Set[moRef]
	deleted         int // VSphereMachines that are gone
}

// machineFacts is what is known of one machine. All its objects have its name, and no name is used twice.
type machineFacts struct {
	zoned    bool
	ready    metav1.ConditionStatus
	health   health
	biosUUID string
	// doomed means that the driver has deleted the machine, or set about destroying its VM.
	doomed bool
	// gone is the kind of an object that no longer exists.
	gone  string
	freed []string
	// vm is from the last sample, and nil until the VM has its owner's mark.
	vm *vcenter.VM
}

type health int

const (
	starting health = iota
	healthy
	// harmed means that the driver has done something to the VM, and noticed that Ready has turned False since.
	harmed
	noticed
)

func newChecker(vc *vcenter.VCenter, fail context.CancelCauseFunc) *checker {
	return &checker{
		vc: vc, fail: fail, machines: map[string]*machineFacts{}, vms: map[moRef]*vmFacts{}, strangers: map[moRef]*vcenter.VM{},
		leases: map[string]string{}, volumes: sets.New[string](), provisioned: sets.New[string](), modules: sets.New[string](), lost: sets.New[types.UID](),
		excusedReplicas: sets.New[moRef](),
	}
}

func (c *checker) violated(invariant, format string, args ...any) {
	c.fail(fmt.Errorf("at %s the invariant %q was broken: %s", time.Now().Format("15:04:05.000"), invariant, fmt.Sprintf(format, args...)))
}

// start checks until ctx ends.
func (c *checker) start(ctx context.Context, box *sandbox.Sandbox, namespace string) error {
	informers, err := cache.New(box.Config, cache.Options{Scheme: box.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{namespace: {}}})
	if err != nil {
		return err
	}
	if err := errors.Join(
		watch(ctx, c, informers, &infrav1.VSphereCluster{}, c.seeCluster), watch(ctx, c, informers, &infrav1.VSphereMachine{}, c.seeMachine),
		watch(ctx, c, informers, &infrav1.VSphereVM{}, c.seeVSphereVM), watch(ctx, c, informers, &ipamv1.IPAddress{}, c.seeLease),
	); err != nil {
		return err
	}
	go func() { c.fail(informers.Start(ctx)) }()
	go wait.Until(c.sample, sampleInterval, ctx.Done())
	informers.WaitForCacheSync(ctx)
	return nil
}

// watch calls see, under the lock, with each version of each object. After a deletion it looks at vCenter at once.
func watch[T client.Object](ctx context.Context, c *checker, informers cache.Cache, kind T, see func(object T, gone bool)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	handle := func(event any, gone bool) {
		if missed, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
			event = missed.Obj
		}
		object, _ := event.(T)
		c.locked(func() { see(object, gone) })
		if gone {
			c.sample()
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { handle(o, false) }, UpdateFunc: func(_, o any) { handle(o, false) }, DeleteFunc: func(o any) { handle(o, true) },
	})
	return err
}

func (c *checker) seeCluster(cluster *infrav1.VSphereCluster, _ bool) {
	if c.lost.Has(cluster.UID) {
		return
	}
	if ptr.Deref(cluster.Status.Initialization.Provisioned, false) {
		c.provisioned.Insert(cluster.Name)
	}
	c.modules.Insert(modulesOf(cluster)...)
}

func (c *checker) seeMachine(m *infrav1.VSphereMachine, gone bool) {
	facts, ready := c.machines[m.Name], conditions.Get(m, clusterv1.ReadyCondition)
	if facts == nil {
		c.checkIntruder(m)
		return
	}
	if gone && !c.lost.Has(m.UID) {
		facts.gone = "VSphereMachine"
		c.deleted++
	}
	if ready == nil || !m.DeletionTimestamp.IsZero() {
		return
	}
	facts.ready = ready.Status
	switch {
	case ready.Status == metav1.ConditionTrue && facts.health != harmed:
		facts.health = healthy
	case ready.Status == metav1.ConditionFalse && facts.health == harmed:
		facts.health = noticed
	case ready.Status == metav1.ConditionFalse && facts.health == healthy:
		c.violated("a healthy machine never turns Ready=False", "%s says: %s", m.Name, ready.Message)
	}
}

func (c *checker) seeVSphereVM(vm *infrav1.VSphereVM, gone bool) {
	facts := c.machines[vm.Name]
	if facts == nil {
		c.checkIntruder(vm)
		return
	}
	facts.biosUUID = cmp.Or(facts.biosUUID, vm.Spec.BiosUUID)
	if gone && !c.lost.Has(vm.UID) {
		facts.gone = "VSphereVM"
	}
}

// checkIntruder takes a copy of a machine's object.
func (c *checker) checkIntruder(object conditions.Getter) {
	if conditions.IsTrue(object, clusterv1.ReadyCondition) {
		c.violated(ownVMsOnly, "a copied %T is ready", object)
	}
}

func (c *checker) seeLease(lease *ipamv1.IPAddress, gone bool) {
	address, claim := lease.Spec.Address, lease.Spec.ClaimRef.Name
	if holder := c.leases[address]; holder != "" && holder != claim {
		c.violated("no address is leased twice", "%s is leased to %s and to %s", address, holder, claim)
	}
	c.leases[address] = claim
	if gone {
		delete(c.leases, address)
	}
	if gone && !c.lost.Has(lease.UID) {
		facts := c.machines[strings.TrimSuffix(claim, claimSuffix)]
		facts.freed = append(facts.freed, address)
	}
}

func (c *checker) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// expect must come before the machine is created.
func (c *checker) expect(name string, zoned bool) {
	c.locked(func() { c.machines[name] = &machineFacts{zoned: zoned} })
}

// excuse lets a machine turn Ready=False, until it has done so and has recovered.
func (c *checker) excuse(name string) { c.locked(func() { c.machines[name].health = harmed }) }

func (c *checker) doom(name string) { c.locked(func() { c.machines[name].doomed = true }) }

// excuseLoss must come before the objects go. A cluster module that is younger than the backup cannot be found again if it is empty.
func (c *checker) excuseLoss(lost, backup []client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range lost {
		c.lost.Insert(object.GetUID())
		if cluster, ok := object.(*infrav1.VSphereCluster); ok {
			c.provisioned.Delete(cluster.Name)
			c.modules.Delete(modulesOf(cluster)...)
		}
	}
	for _, object := range backup {
		if cluster, ok := object.(*infrav1.VSphereCluster); ok {
			c.modules.Insert(modulesOf(cluster)...)
		}
	}
}

func modulesOf(cluster *infrav1.VSphereCluster) (ids []string) {
	for _, module := range cluster.Spec.ClusterModules {
		ids = append(ids, module.ModuleUUID)
	}
	return ids
}

func (c *checker) guardVolume(file string) { c.locked(func() { c.volumes.Insert(file) }) }

func (c *checker) guardVM(ref moRef) {
	c.locked(func() {
		for _, vm := range c.vc.WholeVMs() {
			if vm.Ref == ref {
				c.strangers[ref] = &vm
			}
		}
	})
}

func (c *checker) releaseVM(ref moRef) {
	c.sample()
	c.locked(func() { c.strangers[ref] = nil })
}

func (c *checker) isHealthy(name string) (is bool) {
	c.locked(func() { is = c.machines[name].health == healthy && c.machines[name].ready == metav1.ConditionTrue })
	return is
}

func (c *checker) isProvisioned(cluster string) (is bool) {
	c.locked(func() { is = c.provisioned.Has(cluster) })
	return is
}

func (c *checker) wasRecorded(module string) (was bool) {
	c.locked(func() { was = c.modules.Has(module) })
	return was
}

func (c *checker) vmOf(name string) (vm *vcenter.VM, made bool) {
	c.locked(func() { vm = c.machines[name].vm })
	return vm, vm != nil
}

// unfinishedDeletions takes the number of machines that the driver has not deleted.
func (c *checker) unfinishedDeletions(kept int) (n int) {
	c.locked(func() { n = len(c.machines) - c.deleted - kept })
	return n
}
