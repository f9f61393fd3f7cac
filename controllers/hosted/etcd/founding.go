package etcd

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// foundAgain changes the members of an etcd that has never served, such as one with too few nodes for a quorum.
// Its volumes hold nothing but the old list of members, so they are replaced.
func foundAgain(ctx *objects.Context, s State, ca *corev1.Secret) (_ State, err error) {
	has, wants := s.Data.Members, s.Spec.Etcd.Members
	if len(s.Pods.Ready(hosted.APIServer)) > 0 {
		return s, nil // It is about to be recorded as having served.
	}
	if has != wants && len(s.Pods.Ready(hosted.Etcd)) > 0 {
		return s, outcome.Wait(infrav1.ChangingMembersReason, "etcd changes from %d to %d members once an API server has been ready", has, wants)
	}
	if has != wants {
		ctrl.LoggerFrom(ctx).Info("Replacing the volumes of an etcd that has never served", "members", wants)
		if err := deleteClaims(ctx, s, s.Members(has)...); err != nil {
			return s, err
		}
		if s, err = readRecords(ctx, s); err != nil {
			return s, err
		}
		if s, err = writeRecords(ctx, s, ca, hosted.Data{Members: wants, Series: s.Data.Series}); err != nil {
			return s, err
		}
	}
	for _, pod := range s.Pods[hosted.Etcd] {
		if claim := s.memberClaim(pod.Name); claim != nil && !claim.DeletionTimestamp.IsZero() && !hosted.IsReady(pod) {
			err = errors.Join(err, ctx.Delete(pod))
		}
	}
	return s, err
}
