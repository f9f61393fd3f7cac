package hosted

import (
	stdcontext "context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

const fieldOwner = client.FieldOwner("vesper-hosted")

// serverSideApply makes every field that object sets ours, whoever has changed it, and reads the result into object.
// A resourceVersion in it is a lock.
func serverSideApply(ctx stdcontext.Context, api client.Client, object client.Object, options ...client.PatchOption) error {
	kind, err := api.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	body, err := json.Marshal(object)
	if err == nil {
		err = api.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body), append(options, fieldOwner, client.ForceOwnership)...)
	}
	if err != nil {
		return fmt.Errorf("applying %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}

// applied is what was last sent for an object, and the version that came of it.
type applied struct{ digest, resourceVersion string }

// apply gives the management cluster objects that go with the control plane. One that fails stops no other.
func (p *pass) apply(objects ...client.Object) error {
	var failures []error
	for _, object := range objects {
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p.Object, infrav1.GroupVersion.WithKind(kind))})
		failures = append(failures, p.applyAsOwned(object))
	}
	return errors.Join(failures...)
}

// applyAsOwned is apply with the object's own owners. It sends nothing while neither side has changed, and leaves in object what is stored.
func (p *pass) applyAsOwned(object client.Object) error {
	present, err := readOurs(p, object)
	if err != nil {
		return err
	}
	lock := object.GetResourceVersion()
	object.SetResourceVersion("")
	digest, key := digestOf(object), fmt.Sprintf("%T %s", object, object.GetName())
	if present != nil && p.applied[key] == (applied{digest, present.GetResourceVersion()}) {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(present).Elem())
		return nil
	}
	object.SetResourceVersion(lock)
	if err := serverSideApply(p, p.r.live, object); err != nil {
		return err
	}
	if p.applied == nil {
		p.applied = map[string]applied{}
	}
	p.applied[key] = applied{digest, object.GetResourceVersion()}
	return nil
}

// readOurs returns what is stored under a wanted object's name, or nil. Someone else's is an error, so that it is never overwritten.
func readOurs(p *pass, wanted client.Object) (client.Object, error) {
	present, _ := reflect.New(reflect.TypeOf(wanted).Elem()).Interface().(client.Object)
	err := loop.Get(p, p.r.cached, p.r.live, client.ObjectKeyFromObject(wanted), present)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return present, checkOurs(present, wanted)
}

func checkOurs(present, wanted client.Object) error {
	for _, key := range []string{clusterv1.ClusterNameLabel, hosted.ComponentLabel} {
		if present.GetLabels()[key] != wanted.GetLabels()[key] {
			return fmt.Errorf("%s %s is not this control plane's, since it lacks the label %s=%s: delete it, or put the label back",
				reflect.TypeOf(present).Elem().Name(), present.GetName(), key, wanted.GetLabels()[key])
		}
	}
	return nil
}

func digestOf[T any](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // Kubernetes' types always can be.
	return hosted.Digest(text)
}

// remove deletes an object that is no longer wanted, with what it owns.
func (p *pass) remove(object client.Object) error {
	err := p.r.live.Delete(p, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", object.GetName(), err)
	}
	return nil
}

// edit changes some fields of an object that is not ours to apply, under an optimistic lock.
func edit[T client.Object](p *pass, object T, change func()) error {
	before, _ := object.DeepCopyObject().(T)
	if change(); reflect.DeepEqual(before, object) {
		return nil
	}
	if err := p.r.live.Patch(p, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("updating %s: %w", object.GetName(), err)
	}
	return nil
}
