package hosted

import (
	"cmp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// sync runs the steps in their order. Each sets its own condition, and Ready stands for them all.
func (r *reconciler) sync(ctx *objects.Context) error {
	etcd.InitRecord(ctx.Object)
	ctx.Object.Status.ExternalManagedControlPlane = new(true)
	defer blockMove(ctx.Object)
	if ctx.Cluster == nil || ctx.Cluster.Spec.ControlPlaneRef.Kind != objects.Kind || ctx.Cluster.Spec.ControlPlaneRef.Name != ctx.Object.Name {
		return outcome.Wait(infrav1.WaitingForOwnerReason, "waiting for a Cluster whose controlPlaneRef names this %s", objects.Kind)
	}
	network, err := hosted.NetworkOf(ctx.Cluster)
	if err != nil {
		return err
	}
	state, err := etcd.Observe(ctx, hosted.Plane{Cluster: ctx.Cluster, Spec: *ctx.Object.Spec.DeepCopy(), Network: network, Allowed: ctx.Allowed})
	if err != nil {
		return err
	}
	state, source, err := prepareRestore(ctx, state)
	if err != nil && !state.Data.Served() {
		return err // It would get CAs of its own, and start empty.
	}
	steps := &results{object: ctx.Object}
	steps.add(err, checkScale(state))
	steps.set(infrav1.NetworkPoliciesReadyCondition, r.syncPolicies(ctx, state))
	endpoint, err := syncEndpoint(ctx, state.Plane)
	steps.set(infrav1.EndpointReadyCondition, err)
	if endpoint != nil {
		state.Spec.ControlPlaneEndpoint = endpoint.address
		secrets, err := syncCertificates(ctx, state.Plane, state.IsNew())
		if err == nil {
			state, err = syncKeys(ctx, state, secrets, source)
		}
		steps.set(infrav1.CertificatesReadyCondition, err)
		if err == nil {
			publishExpiry(ctx.Object, secrets)
			state = etcd.Probe(ctx, state, secrets.byName[state.EtcdClientSecret()].Data)
			state = r.syncComponents(ctx, state, secrets, endpoint, steps)
		}
	}
	publishEtcd(ctx.Object, state)
	publishSnapshots(ctx, state.Plane)
	reportAvailability(ctx.Object, state, steps.unfinished)
	return steps.merged()
}

// syncComponents runs the steps that need an endpoint, certificates and keys.
func (r *reconciler) syncComponents(ctx *objects.Context, state etcd.State, secrets *secrets, endpoint *endpoint, steps *results) etcd.State {
	// Admission cannot know the data's version if the control plane was deleted and made again.
	if err := hosted.CheckUpgrade(state.Data.Version, state.Spec.Version); state.Data.Version != "" && err != nil {
		state.Spec.Version = state.Data.Version
		steps.add(outcome.Wait(infrav1.VersionRefusedReason, "spec.version: %s", err))
	}
	image, imageErr := r.image.get(ctx, ctx.Live, client.ObjectKey{Namespace: r.Namespace, Name: r.HostedControlPlanes.DeploymentName})
	state.ManagerImage = image
	state, volumesErr := etcd.SyncVolumes(ctx, state, secrets.clusterCA)
	if !state.IsRecorded() {
		steps.set(infrav1.EtcdReadyCondition, volumesErr)
		return state
	}
	state, stopAll, restoreErr := etcd.Restore(ctx, state, secrets.clusterCA)
	state, healErr := etcd.Heal(ctx, state, secrets.clusterCA, r.Recorder)

	workloads := planWorkloads(ctx, state, secrets, stopAll)
	guardOwnEncryption(state, secrets, workloads.apiServer)
	holdForAgents(ctx, state, workloads.apiServer)
	steps.add(rollOut(ctx, state, workloads, r.slots)...)
	workloads.etcd.err = cmp.Or(workloads.etcd.err, restoreErr, volumesErr, etcd.CheckNodes(state), healErr, etcd.CheckVolumes(state))
	for _, w := range workloads.all() {
		steps.set(w.condition, cmp.Or(w.err, checkReady(state, w)))
	}
	reportReplicas(&ctx.Object.Status, state, workloads.apiServer)

	state, recordErr := etcd.RecordVersion(ctx, state, secrets.clusterCA)
	waiting, err := etcd.SyncJobs(ctx, state)
	steps.add(recordErr, waiting, etcd.NoteSharedNode(state))
	finalErr := etcd.SyncFinalSnapshot(ctx, state, apiServersGone(state, workloads.apiServer))
	steps.set(infrav1.EtcdJobsReadyCondition, cmp.Or(imageErr, finalErr, err))
	steps.add(syncAutoscalers(ctx, state.Plane, r.watchAutoscalers))
	serving := !stopAll && len(state.Pods.Ready(hosted.APIServer)) > 0
	// No worker joins before it is on record that the cluster has served.
	if recordErr == nil {
		steps.set(infrav1.AddonsReadyCondition, syncAddons(ctx, state.Plane, secrets, endpoint, serving))
	}
	steps.add(syncEncryption(ctx, state, secrets, serving))
	steps.add(reportTunnel(ctx, state, secrets, endpoint, serving))
	steps.add(syncCSI(ctx, state, secrets))
	return state
}

// delete leaves the volumes alone if the Cluster has another control plane.
func (r *reconciler) delete(ctx *objects.Context) error {
	name := loop.ClusterName(ctx.Object)
	if name == "" || ctx.Cluster != nil && ctx.Cluster.Spec.ControlPlaneRef.Name != ctx.Object.Name {
		return nil
	}
	return etcd.ReleaseVolumes(ctx, r.Recorder, name)
}

// results gathers what the steps of one reconcile return.
type results struct {
	object     *controlPlane
	unfinished []*outcome.Outcome
	// conflict is a write that lost to a newer one.
	conflict error
}

// set is add for a step that has a condition.
func (r *results) set(condition string, err error) {
	setCondition(r.object, condition, err)
	r.add(err)
}

// add ignores nil.
func (r *results) add(errs ...error) {
	for _, err := range errs {
		if apierrors.IsConflict(err) {
			r.conflict = err
		} else if err != nil {
			r.unfinished = append(r.unfinished, outcome.Of(err, clusterv1.NotReadyReason))
		}
	}
}

func (r *results) merged() error {
	if r.conflict != nil || len(r.unfinished) == 0 {
		return r.conflict
	}
	return outcome.Merge(r.unfinished...)
}
