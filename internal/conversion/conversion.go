// Package conversion turns our objects from one API version into the other, for the API server and for the doctor.
package conversion

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
// The API server asks for that after each write, for its cache of the other version.
func JSON(text []byte, version schema.GroupVersion) ([]byte, error) {
	var from, to document
	if err := utiljson.Unmarshal(text, &from); err != nil {
		return nil, err
	}
	converted, err := convertTyped(text, schema.FromAPIVersionAndKind(from.APIVersion, from.Kind), version)
	if err != nil {
		return nil, err
	}
	if err := utiljson.Unmarshal(converted, &to); err != nil {
		return nil, err
	}
	// v1beta2 requires a spec of all but templates, and would refuse any write to an object that was stored without.
	required := version == infrav1.GroupVersion && !strings.HasSuffix(to.Kind, "Template")
	lacksSpec := to.Spec == nil && (required || len(from.Spec) > 0)
	if lacksSpec {
		to.Spec = map[string]any{}
	}
	if !keepBlanks(from.Spec, to.Spec) && !lacksSpec {
		return converted, nil
	}
	return json.Marshal(to)
}

func convertTyped(text []byte, kind schema.GroupVersionKind, version schema.GroupVersion) ([]byte, error) {
	object, err := scheme.New(kind)
	if err != nil {
		return nil, err
	}
	if err := utiljson.Unmarshal(clampRouteMetrics(text), object); err != nil {
		return nil, err
	}
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil) // They are most of the text, and the API server puts its own copy back.
	}
	object, err = scheme.UnsafeConvertToVersion(object, version)
	if err != nil {
		return nil, err
	}
	return json.Marshal(object)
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

// document is an object of any kind, of which only the spec is parsed.
type document struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	Spec       map[string]any  `json:"spec,omitzero"`
	Status     json.RawMessage `json:"status,omitempty"`
}
