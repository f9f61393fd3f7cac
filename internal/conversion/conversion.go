// Package conversion turns our objects from one API version into the other, for the API server and for the doctor.
package conversion

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(infrav1.AddToScheme(s))
	utilruntime.Must(infrav1beta1.AddToScheme(s))
	return s
}()

// Object returns a copy of an object in another version.
func Object(object runtime.Object, version schema.GroupVersion) (runtime.Object, error) {
	return scheme.ConvertToVersion(object, version)
}

// JSON converts an object's text. Unlike Object, it keeps the spec's blank values.
func JSON(text []byte, version schema.GroupVersion) ([]byte, error) {
	var from document
	if err := utiljson.Unmarshal(text, &from); err != nil {
		return nil, err
	}
	return from.convert(version)
}

// convert parses no more than it must: the API server asks for it after each write, for its cache of the other version.
func (d *document) convert(version schema.GroupVersion) ([]byte, error) {
	object, err := d.typed()
	if err != nil {
		return nil, err
	}
	object, err = scheme.UnsafeConvertToVersion(object, version)
	if err != nil {
		return nil, err
	}
	converted, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	given, err := d.specFields()
	if err != nil {
		return nil, err
	}
	if keepsAll(object, given) {
		return converted, nil
	}
	return withBlanks(converted, given)
}

func (d *document) typed() (runtime.Object, error) {
	object, err := scheme.New(d.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	fields := reflect.ValueOf(object).Elem()
	if meta := fields.FieldByName("ObjectMeta"); meta.IsValid() {
		meta.Set(reflect.ValueOf(d.Metadata.ObjectMeta))
	}
	for name, text := range map[string][]byte{"Spec": clampRouteMetrics(d.Spec), "Status": d.Status} {
		if field := fields.FieldByName(name); field.IsValid() && len(text) > 0 {
			err = errors.Join(err, utiljson.Unmarshal(text, field.Addr().Interface()))
		}
	}
	return object, err
}

// keepsAll reports whether a converted object has a spec, and every blank value that was given.
func keepsAll(object runtime.Object, given map[string]any) bool {
	spec := reflect.ValueOf(object).Elem().FieldByName("Spec")
	if !spec.IsValid() || spec.IsZero() {
		return false
	}
	kept, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec.Addr().Interface())
	return err == nil && !keepBlanks(given, kept)
}

func withBlanks(converted []byte, given map[string]any) ([]byte, error) {
	var to document
	if err := utiljson.Unmarshal(converted, &to); err != nil {
		return nil, err
	}
	// v1beta2 requires a spec of all but templates, and would refuse any write to an object that was stored without.
	required := to.GroupVersionKind().GroupVersion() == infrav1.GroupVersion && !strings.HasSuffix(to.Kind, "Template")
	if to.Spec == nil && !required && len(given) == 0 {
		return converted, nil
	}
	spec, err := to.specFields()
	if err != nil {
		return nil, err
	}
	keepBlanks(given, spec)
	to.Spec, err = json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return json.Marshal(to)
}

var longRouteMetric = regexp.MustCompile(`"routeMetric":\d{10,}`)

// clampRouteMetrics covers the one field that CAPV stored with 64 bits and we hold in 32.
// A single object that cannot be decoded would make its whole kind unreadable.
func clampRouteMetrics(text []byte) []byte {
	return longRouteMetric.ReplaceAllFunc(text, func(field []byte) []byte {
		name, digits, _ := strings.Cut(string(field), ":")
		metric, _ := strconv.ParseInt(digits, 10, 32) // Out of range, it is the nearest that fits.
		return fmt.Appendf(nil, "%s:%d", name, metric)
	})
}
