package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	vim "github.com/vmware/govmomi/vim25/types"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	cloneTime    = 2 * time.Second
	pollInterval = 50 * time.Millisecond
	// writers is how many requests the benchmark has open to the API server.
	writers = 16
)

// bench plays Cluster API's controllers for clusters that share a namespace and an account.
type bench struct {
	box        *sandbox.Sandbox
	size       size
	metricsURL string
	guests     *guests
	// watched spares the API server from being polled.
	watched cache.Cache
	// handedOverIn is the result of handOver.
	handedOverIn time.Duration
}

func clusterName(number int) string { return fmt.Sprintf("bench-%d", number) }

func named(name, cluster string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster}}
}

func ownedBy(owner client.Object, kind string) metav1.ObjectMeta {
	meta := named(owner.GetName(), owner.GetLabels()[clusterv1.ClusterNameLabel])
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind(kind))}
	return meta
}

func infraRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

// each calls do with every number below count, and stops at the first error.
func each(count int, do func(int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(writers)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, done)
}

func (b *bench) setUp(ctx context.Context) (err error) {
	vc := b.box.VCenter
	b.guests = &guests{vcenter: vc, vms: map[vim.ManagedObjectReference]vcenter.VM{}, bootTime: bootTime}
	vc.SetGuests(b.guests)
	// The simulator counts each clone's disk in full, so the usual datastore would hold 500.
	vc.Set(vc.Ref("Datastore", vcenter.Datastore), vim.PropertyChange{Name: "summary.freeSpace", Val: int64(1 << 50)})
	if err := b.addBystanders(ctx); err != nil {
		return err
	}
	step("installing the provider")
	if err := b.box.InitAlone(ctx); err != nil {
		return err
	}
	b.watched, err = cache.New(b.box.Config, cache.Options{Scheme: b.box.Client.Scheme(), DefaultUnsafeDisableDeepCopy: new(true)})
	if err != nil {
		return err
	}
	go func() { _ = b.watched.Start(ctx) }() // It fails only if it has been started before.
	if !b.watched.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	return each(b.size.clusters, func(i int) error { return b.createCluster(ctx, clusterName(i)) })
}

func (b *bench) addBystanders(ctx context.Context) error {
	step("adding the bystanders")
	_, err := b.box.VCenter.AddBystanders(ctx, b.size.vms)
	return errors.Join(err, each(b.size.secrets, func(i int) error {
		return b.box.Client.Create(ctx, &corev1.Secret{ObjectMeta: named(fmt.Sprintf("bystander-%d", i), clusterName(0)), Data: map[string][]byte{"value": make([]byte, 4096)}})
	}))
}

func (b *bench) createCluster(ctx context.Context, name string) error {
	api, vc := b.box.Client, b.box.VCenter
	secret := &corev1.Secret{ObjectMeta: named(name, name), StringData: map[string]string{"username": vcenter.Username, "password": vcenter.Password}}
	core := &clusterv1.Cluster{ObjectMeta: named(name, name), Spec: clusterv1.ClusterSpec{InfrastructureRef: infraRef("VSphereCluster", name)}}
	if err := errors.Join(api.Create(ctx, secret), api.Create(ctx, core)); err != nil {
		return err
	}
	infra := &infrav1.VSphereCluster{ObjectMeta: ownedBy(core, "Cluster"), Spec: infrav1.VSphereClusterSpec{
		Server: infrav1.Server(vc.Server), Thumbprint: infrav1.Thumbprint(vc.Thumbprint()),
		IdentityRef:          infrav1.VSphereIdentityReference{Kind: infrav1.SecretKind, Name: name},
		ControlPlaneEndpoint: infrav1.APIEndpoint{Host: "127.0.0.1"},
	}}
	if err := api.Create(ctx, infra); err != nil {
		return err
	}
	if err := await(ctx, func(ctx context.Context) (bool, error) {
		var seen infrav1.VSphereCluster
		err := b.watched.Get(ctx, client.ObjectKeyFromObject(infra), &seen)
		return ptr.Deref(seen.Status.Initialization.Provisioned, false), client.IgnoreNotFound(err)
	}); err != nil {
		return fmt.Errorf("waiting for the VSphereCluster: %w", err)
	}
	core.Status.Initialization.InfrastructureProvisioned = new(true)
	return api.Status().Update(ctx, core)
}

// draftMachines creates Machines and their bootstrap data, and returns the VSphereMachines that would start the work.
func (b *bench) draftMachines(ctx context.Context, prefix string, count int) ([]*infrav1.VSphereMachine, error) {
	drafts := make([]*infrav1.VSphereMachine, count)
	return drafts, each(count, func(i int) error {
		name, cluster := fmt.Sprintf("%s-%d", prefix, i), clusterName(i%b.size.clusters)
		bootstrap := &corev1.Secret{ObjectMeta: named(name, cluster), StringData: map[string]string{"value": "#cloud-config\n"}}
		core := &clusterv1.Machine{ObjectMeta: named(name, cluster), Spec: clusterv1.MachineSpec{
			ClusterName: cluster, Bootstrap: clusterv1.Bootstrap{DataSecretName: &name}, InfrastructureRef: infraRef("VSphereMachine", name),
		}}
		err := errors.Join(b.box.Client.Create(ctx, bootstrap), b.box.Client.Create(ctx, core))
		drafts[i] = &infrav1.VSphereMachine{ObjectMeta: ownedBy(core, "Machine")}
		drafts[i].Spec.VirtualMachineCloneSpec = infrav1.VirtualMachineCloneSpec{
			Template: vcenter.Template, Datacenter: vcenter.Datacenter, Folder: vcenter.Folder, ResourcePool: vcenter.ResourcePool, Datastore: vcenter.Datastore,
			Network: infrav1.NetworkSpec{Devices: []infrav1.NetworkDeviceSpec{{NetworkName: vcenter.Network, DHCP4: new(true)}}},
		}
		return err
	})
}
