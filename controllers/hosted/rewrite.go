package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
)

// One reconcile rewrites one page, so that a large or slow cluster holds up no other.
const (
	rewritePage    = 100
	rewriteTimeout = 30 * time.Second
)

// rewriteSecrets takes the next page of a pass over the workload cluster's Secrets. One that fails stops no other, and fails the pass.
func rewriteSecrets(ctx *objects.Context, secrets *secrets, goal string) (done bool, _ error) {
	pass := &ctx.Applied.Rewrite
	if pass.Goal != goal {
		*pass = objects.Rewrite{Goal: goal}
	}
	config, err := workloadConfig(ctx, secrets)
	if err != nil {
		return false, err
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return false, err
	}
	if err := rewriteNextPage(ctx, api.Resource(corev1.SchemeGroupVersion.WithResource("secrets")), pass); err != nil || pass.Continue != "" {
		return false, err
	}
	failure := pass.Failure
	*pass = objects.Rewrite{}
	return failure == nil, failure
}

// rewriteNextPage sends empty patches. The API server stores those only for a Secret that its first key has not encrypted.
func rewriteNextPage(ctx context.Context, api metadata.Getter, pass *objects.Rewrite) error {
	ctx, cancel := context.WithTimeout(ctx, rewriteTimeout)
	defer cancel()
	page, err := api.List(ctx, metav1.ListOptions{Limit: rewritePage, Continue: pass.Continue})
	// etcd has compacted the list's revision. This token goes on from the same name, and newer Secrets need no rewrite.
	if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
		pass.Continue = expired.Status().Continue
		page, err = api.List(ctx, metav1.ListOptions{Limit: rewritePage, Continue: pass.Continue})
	}
	if err != nil {
		return err
	}
	for _, item := range page.Items {
		_, err := api.Namespace(item.Namespace).Patch(ctx, item.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		if client.IgnoreNotFound(err) != nil {
			pass.Failure = cmp.Or(pass.Failure, fmt.Errorf("%s/%s: %w", item.Namespace, item.Name, err))
		}
	}
	pass.Continue = page.Continue
	return nil
}
