package manager

import (
	stdcontext "context"
	"errors"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

// byClusterLabel indexes the kinds of which there is one for each machine.
const byClusterLabel = "vesper.cluster"

// clusterIndexedCache lists one cluster's machines from an index. A label selector alone reads every object of
// the namespace, so each cluster's reconciles would grow with all the others there.
type clusterIndexedCache struct{ cache.Cache }

func newCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	inner, err := cache.New(config, options)
	if err != nil {
		return nil, err
	}
	ctx := stdcontext.Background() // Nothing waits, since the cache has not been started.
	failures := []error{inner.IndexField(ctx, &infrav1.VSphereCluster{}, loop.ByClusterName, func(object client.Object) []string {
		return []string{loop.ClusterName(object)}
	})}
	for _, kind := range []client.Object{&clusterv1.Machine{}, &infrav1.VSphereMachine{}, &infrav1.VSphereVM{}} {
		failures = append(failures, inner.IndexField(ctx, kind, byClusterLabel, func(object client.Object) []string {
			return []string{object.GetLabels()[clusterv1.ClusterNameLabel]}
		}))
	}
	return clusterIndexedCache{inner}, errors.Join(failures...)
}

func (c clusterIndexedCache) List(ctx stdcontext.Context, list client.ObjectList, options ...client.ListOption) error {
	applied := (&client.ListOptions{}).ApplyOptions(options)
	switch list.(type) {
	case *clusterv1.MachineList, *infrav1.VSphereMachineList, *infrav1.VSphereVMList:
		if applied.LabelSelector == nil || applied.FieldSelector != nil {
			break
		}
		if cluster, exact := applied.LabelSelector.RequiresExactMatch(clusterv1.ClusterNameLabel); exact {
			applied.FieldSelector = fields.OneTermEqualSelector(byClusterLabel, cluster)
		}
	}
	return c.Cache.List(ctx, list, applied)
}
