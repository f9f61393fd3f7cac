package capv

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Client takes v1beta2 objects, and speaks the release's API version to the server.
func (r Release) Client(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, ipamv1.AddToScheme, infrav1.AddToScheme, infrav1beta1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	api, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	if err != nil || r.API == infrav1.GroupVersion.Version {
		return api, err
	}
	return interceptor.NewClient(api, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			return asV1Beta1(api, object, func(old client.Object) error { return api.Get(ctx, key, old) })
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			return asV1Beta1(api, list, func(old client.ObjectList) error { return api.List(ctx, old, options...) })
		},
		Create: func(ctx context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			return asV1Beta1(api, object, func(old client.Object) error { return api.Create(ctx, old) })
		},
		Update: func(ctx context.Context, _ client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			return asV1Beta1(api, object, func(old client.Object) error { return api.Update(ctx, old) })
		},
		SubResourceUpdate: func(ctx context.Context, _ client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
			return asV1Beta1(api, object, func(old client.Object) error { return api.Status().Update(ctx, old) })
		},
	}), nil
}

// asV1Beta1 makes a call with an object's v1beta1 form, if it has one, and takes the answer back.
func asV1Beta1[T runtime.Object](api client.Client, object T, call func(T) error) error {
	kind, err := api.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	if kind.Group != infrav1.GroupVersion.Group {
		return call(object)
	}
	converted, err := api.Scheme().ConvertToVersion(object, infrav1beta1.GroupVersion)
	old, _ := converted.(T)
	if err == nil {
		err = call(old)
	}
	if err != nil {
		return err
	}
	return api.Scheme().Convert(old, object, nil)
}
