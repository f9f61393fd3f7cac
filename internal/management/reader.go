// Package management reads a management cluster for the vesper command, whether CAPV or Vesper runs in it.
package management

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Reader reads each kind in the version that is stored, which needs no webhook, and converts v1beta1 to v1beta2 itself.
type Reader struct {
	api  client.Reader
	CRDs []apiextensionsv1.CustomResourceDefinition
}

// NewReader takes a client with Scheme.
func NewReader(ctx context.Context, api client.Reader) (*Reader, error) {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := api.List(ctx, &crds); err != nil {
		return nil, fmt.Errorf("listing CustomResourceDefinitions: %w", err)
	}
	return &Reader{api: api, CRDs: crds.Items}, nil
}

// StorageVersion is "" for a kind that has no CRD.
func (r *Reader) StorageVersion(kind schema.GroupKind) string {
	for _, crd := range r.CRDs {
		for _, version := range crd.Spec.Versions {
			if version.Storage && crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind {
				return version.Name
			}
		}
	}
	return ""
}

// asStored returns an empty object or list of the older version, or nil if wanted can be read as it is.
func (r *Reader) asStored(wanted runtime.Object) (runtime.Object, error) {
	gvk, err := apiutil.GVKForObject(wanted, Scheme)
	if err != nil || gvk.Version == oldVersion || r.StorageVersion(itemKind(gvk)) != oldVersion {
		return nil, err
	}
	return Scheme.New(gvk.GroupKind().WithVersion(oldVersion))
}

// Get reads one object.
func (r *Reader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	blank, err := r.asStored(object)
	if err != nil {
		return err
	}
	old, converts := blank.(client.Object)
	if !converts {
		return r.api.Get(ctx, key, object, options...)
	}
	if err := r.api.Get(ctx, key, old, options...); err != nil {
		return err
	}
	return convert(ctx, old, object)
}

// List also gives each item its kind, which the client drops.
func (r *Reader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	blank, err := r.asStored(list)
	if err != nil {
		return err
	}
	read, converts := blank.(client.ObjectList)
	if !converts {
		read = list
	}
	if err := r.api.List(ctx, read, options...); err != nil {
		return err
	}
	gvk, err := apiutil.GVKForObject(list, Scheme)
	if err != nil {
		return err
	}
	gvk = itemKind(gvk).WithVersion(gvk.Version)
	if converts {
		if err := convertList(ctx, read, list, gvk); err != nil {
			return err
		}
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		item.GetObjectKind().SetGroupVersionKind(gvk)
		return nil
	})
}
