package management

import (
	"context"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	controlplanev1beta1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1" //nolint:staticcheck // Cluster API 1.10 serves nothing newer.
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Cluster API 1.10 serves nothing newer.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
)

// oldVersion is what Cluster API stores before 1.11, and CAPV before 1.16.
const oldVersion = "v1beta1"

// Scheme has the kinds that are read.
var Scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, apiextensionsv1.AddToScheme, clusterctlv1.AddToScheme,
		clusterv1.AddToScheme, clusterv1beta1.AddToScheme, controlplanev1.AddToScheme, controlplanev1beta1.AddToScheme,
		infrav1.AddToScheme, infrav1beta1.AddToScheme,
	)
	utilruntime.Must(kinds.AddToScheme(s))
	return s
}()

func itemKind(gvk schema.GroupVersionKind) schema.GroupKind {
	return schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(gvk.Kind, "List")}
}

func convert(ctx context.Context, old, into runtime.Object) error {
	gvk, err := apiutil.GVKForObject(old, Scheme)
	if err != nil {
		return err
	}
	old.GetObjectKind().SetGroupVersionKind(gvk)
	converted, err := manifest.Current(ctx, old)
	if err == nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(converted).Elem())
	}
	return err
}

func convertList(ctx context.Context, old, into runtime.Object, itemGVK schema.GroupVersionKind) error {
	items, err := meta.ExtractList(old)
	if err != nil {
		return err
	}
	for i, item := range items {
		if items[i], err = Scheme.New(itemGVK); err != nil {
			return err
		}
		if err := convert(ctx, item, items[i]); err != nil {
			return err
		}
	}
	return meta.SetList(into, items)
}
