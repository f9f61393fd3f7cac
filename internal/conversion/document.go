package conversion

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// document is an object of any kind, of which only the metadata is parsed.
type document struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metadata        `json:"metadata"`
	Spec     json.RawMessage `json:"spec,omitempty"`
	Status   json.RawMessage `json:"status,omitempty"`
}

// metadata leaves out the managedFields. They are most of the text, and the API server puts its own copy back.
type metadata struct {
	metav1.ObjectMeta `json:",inline"`

	ManagedFields skipped `json:"managedFields,omitzero"`
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// specFields returns an empty map if there is no spec.
func (d *document) specFields() (map[string]any, error) {
	fields := map[string]any{}
	if len(d.Spec) == 0 {
		return fields, nil
	}
	err := utiljson.Unmarshal(d.Spec, &fields)
	return fields, err
}
