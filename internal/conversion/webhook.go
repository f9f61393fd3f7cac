package conversion

import (
	"encoding/json"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// review is a ConversionReview whose objects are parsed in the same pass.
type review struct {
	metav1.TypeMeta `json:",inline"`

	Request *request `json:"request"`
}

type request struct {
	UID               types.UID  `json:"uid"`
	DesiredAPIVersion string     `json:"desiredAPIVersion"`
	Objects           []document `json:"objects"`
}

// Serve answers the API server's ConversionReviews. controller-runtime's handler would do, but that it loses blank values.
func Serve(w http.ResponseWriter, r *http.Request) {
	var asked review
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || asked.Request == nil {
		http.Error(w, "the body is not a ConversionReview with a request", http.StatusBadRequest)
		return
	}
	converted, err := convertAll(asked.Request)
	response := &apiextensionsv1.ConversionResponse{UID: asked.Request.UID, ConvertedObjects: converted, Result: metav1.Status{Status: metav1.StatusSuccess}}
	if err != nil {
		response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(apiextensionsv1.ConversionReview{TypeMeta: asked.TypeMeta, Response: response}) //nolint:errchkjson // The caller has gone, and reports that itself.
}

// convertAll lets go of each object in turn, since one request can hold a whole fleet.
func convertAll(asked *request) ([]runtime.RawExtension, error) {
	version, err := schema.ParseGroupVersion(asked.DesiredAPIVersion)
	if err != nil {
		return nil, err
	}
	converted := make([]runtime.RawExtension, len(asked.Objects))
	for i := range converted {
		converted[i].Raw, err = asked.Objects[i].convert(version)
		if err != nil {
			return nil, err
		}
		asked.Objects[i] = document{}
	}
	return converted, nil
}
