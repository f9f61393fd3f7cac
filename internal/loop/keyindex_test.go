package loop

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAKeyIndexLeavesOutWhatOnlySharesTheBucket(t *testing.T) {
	neighbour := 0
	for bucketOf(strconv.Itoa(neighbour)) != bucketOf("wanted") {
		neighbour++
	}
	named := func(name string) client.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name}}
	}
	index := KeyIndex[client.Object]{Name: "name", Keys: func(o client.Object) []string { return []string{o.GetName()} }}
	reader := fake.NewClientBuilder().WithObjects(named("wanted"), named(strconv.Itoa(neighbour))).
		WithIndex(&corev1.Secret{}, index.Name, index.buckets).Build()
	NewWithT(t).Expect(index.Find(t.Context(), reader, &corev1.SecretList{}, "a", "wanted")).To(ConsistOf(HaveField("Name", "wanted")))
}
