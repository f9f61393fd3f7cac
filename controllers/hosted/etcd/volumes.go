package etcd

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// SyncVolumes applies the members' claims, their records and etcd's Services. The claims have no owner, so that no garbage collection can take them.
func SyncVolumes(ctx *objects.Context, s State, ca *corev1.Secret) (State, error) {
	members := s.ordinals()
	if s.restoring() {
		members = max(members, s.Spec.Etcd.Members)
	}
	if s.awaitsClaims() {
		members = 0
	}
	var applyErr, readErr error
	for _, member := range s.Members(members) {
		applyErr = errors.Join(applyErr, ctx.ApplyUnowned(hosted.EtcdClaim(s.Plane, member)))
	}
	if slices.ContainsFunc(s.Members(members), func(member string) bool { return s.memberClaim(member) == nil }) {
		s, readErr = readRecords(ctx, s)
	}
	s, writeErr := writeRecords(ctx, s, ca, s.Data)
	servicesErr := ctx.Apply(hosted.EtcdService(s.Plane), hosted.EtcdClientService(s.Plane))
	return s, errors.Join(applyErr, readErr, writeErr, servicesErr)
}

// CheckVolumes says what is wrong with the members' volumes where Heal can do nothing, and what to do about it.
func CheckVolumes(s State) error {
	if claim := s.deletingClaim(); claim != nil {
		return outcome.Wait(infrav1.VolumesLostReason,
			"PersistentVolumeClaim %s is being deleted, and no quorum of other members can replace it: take a snapshot before its pod ends", claim.Name)
	}
	if s.MayBeEmpty() {
		return outcome.Wait(infrav1.VolumesLostReason,
			"%s have lost their volumes, so the API server is stopped: restore a snapshot with spec.etcd.restore", strings.Join(s.lostMembers(), ", "))
	}
	for _, member := range s.lostMembers() {
		if healthOf(s.memberPod(member)) != hosted.Ready {
			return outcome.Wait(infrav1.VolumesLostReason, "%s has lost its volume, and is replaced once the other members have a quorum", member)
		}
	}
	for _, member := range s.Members(s.Data.Members) {
		if pod := s.memberPod(member); pod != nil && isEmpty(pod) {
			return outcome.Wait(infrav1.VolumesLostReason,
				"%s has an empty volume, and no quorum to join: bring the others or its data back, or restore a snapshot with spec.etcd.restore", member)
		}
	}
	return nil
}

// ReleaseVolumes is for a control plane that is being deleted. The members' volumes go only with the Cluster.
// If that lives on, they wait for another control plane, or for its deletion. The snapshots' volume stays in either case.
func ReleaseVolumes(ctx *objects.Context, recorder events.EventRecorder, clusterName string) error {
	// The cache may not show yet that the Cluster is being deleted, or that there is a new one of that name.
	cluster := &clusterv1.Cluster{}
	if err := ctx.Live.Get(ctx, loop.KeyInNamespace(ctx.Object, clusterName), cluster); client.IgnoreNotFound(err) != nil {
		return err
	}
	claims, err := loop.List[client.Object](ctx, ctx.Live, &corev1.PersistentVolumeClaimList{}, nil,
		client.InNamespace(ctx.Object.Namespace), client.MatchingLabels(labels.Merge(hosted.Selector(clusterName), labels.Set{hosted.ComponentLabel: string(hosted.Etcd)})))
	if err != nil {
		return err
	}
	if cluster.UID == "" || !cluster.DeletionTimestamp.IsZero() {
		for _, claim := range claims {
			ctrl.LoggerFrom(ctx).Info("Deleting a volume of etcd with its Cluster", "claim", claim.GetName())
			err = errors.Join(err, ctx.Delete(claim))
		}
		// A CA of the user's outlasts this cluster, and a new one of the same name may use it.
		ca, caErr := readCA(ctx, clusterName)
		if caErr == nil {
			caErr = ctx.Patch(ca, func() { delete(ca.Annotations, infrav1.EtcdDataAnnotation) })
		}
		return errors.Join(err, client.IgnoreNotFound(caErr))
	}
	for _, claim := range claims {
		owners := util.EnsureOwnerRef(slices.Clone(claim.GetOwnerReferences()), objects.OwnedByCluster(cluster))
		err = errors.Join(err, ctx.Patch(claim, func() { claim.SetOwnerReferences(owners) }))
	}
	if len(claims) > 0 {
		loop.Warn(recorder, cluster, infrav1.VolumesKeptReason, "the control plane was deleted, and etcd's volumes stay until the Cluster is: make the control plane again to use them")
	}
	return err
}
