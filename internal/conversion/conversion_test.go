package conversion

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var decoder = serializer.NewCodecFactory(scheme).UniversalDeserializer()

var (
	v1beta1, v1beta2 = infrav1beta1.GroupVersion, infrav1.GroupVersion
	kinds            = []string{
		"VSphereCluster", "VSphereClusterIdentity", "VSphereClusterTemplate", "VSphereDeploymentZone",
		"VSphereFailureDomain", "VSphereMachine", "VSphereMachineTemplate", "VSphereVM",
	}
)

func pick[T any](c randfill.Continue, values ...T) T { return values[c.Intn(len(values))] }

// fillers keep to what the API server can hold, and favour the values that the versions treat differently.
var fillers = []any{
	func(*metav1.TypeMeta, randfill.Continue) {},
	func(m *metav1.ObjectMeta, c randfill.Continue) {
		m.Name, m.Namespace = c.String(0), c.String(0)
		c.Fill(&m.Annotations)
	},
	func(t *metav1.Time, c randfill.Continue) { *t = metav1.Unix(c.Int63n(1<<32), 0) },
	func(q *resource.Quantity, c randfill.Continue) {
		*q = *resource.NewQuantity(c.Int63(), resource.BinarySI)
	},
	func(s *infrav1.VirtualMachineCloneSpec, c randfill.Continue) {
		c.FillNoCustom(s)
		s.NumCPUs, s.CloneMode = pick[int32](c, 0, 2, 64), pick(c, "", infrav1.FullClone, infrav1.LinkedClone)
	},
	func(s *infrav1beta1.VirtualMachineCloneSpec, c randfill.Continue) {
		c.FillNoCustom(s)
		s.NumCPUs, s.CloneMode = pick[int32](c, 0, 1, 2, 64), pick(c, "", " ", "fullClone", "linkedClone", "LinkedClone", s.CloneMode)
	},
	func(s *infrav1.PowerOffSpec, c randfill.Continue) {
		c.FillNoCustom(s)
		s.GuestSoftPowerOffTimeoutSeconds = pick(c, 0, 1, math.MaxInt32, c.Int31())
	},
	func(s *infrav1beta1.PowerOffSpec, c randfill.Continue) {
		c.FillNoCustom(s)
		s.GuestSoftPowerOffTimeout = pick(c, "", "5m", "5m0s", "1.5s", "1ns", "999999h", "-1s", s.GuestSoftPowerOffTimeout)
	},
	// Both versions default the port.
	func(e *infrav1.APIEndpoint, c randfill.Continue) { e.Host, e.Port = c.String(0), 1+c.Int31n(65535) },
	func(e *infrav1beta1.APIEndpoint, c randfill.Continue) {
		e.Host, e.Port = c.String(0), 1+c.Int31n(65535)
	},
	// The list is a map by name, which the controller sorts.
	func(zones *[]clusterv1.FailureDomain, c randfill.Continue) {
		*zones = make([]clusterv1.FailureDomain, c.Intn(4))
		for i := range *zones {
			c.Fill(&(*zones)[i])
			(*zones)[i].Name = fmt.Sprint("zone-", i)
		}
	},
}

func TestRoundTrips(t *testing.T) {
	for _, kind := range kinds {
		for from, via := range map[schema.GroupVersion]schema.GroupVersion{v1beta1: v1beta2, v1beta2: v1beta1} {
			t.Run(kind+" from "+from.Version, func(t *testing.T) {
				for seed := range int64(100) {
					roundTrip(t, seed, from.WithKind(kind), via)
				}
			})
		}
	}
}

func roundTrip(t *testing.T, seed int64, kind schema.GroupVersionKind, via schema.GroupVersion) {
	g := NewWithT(t)
	object, err := scheme.New(kind)
	g.Expect(err).NotTo(HaveOccurred())
	randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).Funcs(fillers...).Fill(object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	text, err := json.Marshal(object)
	g.Expect(err).NotTo(HaveOccurred())
	want, err := runtime.Decode(decoder, text)
	g.Expect(err).NotTo(HaveOccurred())
	for _, version := range []schema.GroupVersion{via, kind.GroupVersion()} {
		text, err = JSON(text, version)
		g.Expect(err).NotTo(HaveOccurred(), "seed %d", seed)
	}
	got, err := runtime.Decode(decoder, text)
	g.Expect(err).NotTo(HaveOccurred())
	if !equality.Semantic.DeepEqual(want, got) {
		t.Fatalf("seed %d: %s", seed, cmp.Diff(want, got))
	}
}

func manifest(version schema.GroupVersion, kind, rest string) []byte {
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", version, kind, rest))
	if err != nil {
		panic(err)
	}
	return text
}

// noted is the metadata of an object with a remainder.
func noted(remainder string) string {
	return fmt.Sprintf(`metadata: {annotations: {cluster.x-k8s.io/conversion-data: '%s'}}, `, remainder)
}

const (
	plain = `metadata: {}, `
	nic   = `network: {devices: [{networkName: lan}]}`
	old   = `[{type: VMProvisioned, status: "False", severity: Info, lastTransitionTime: "2026-01-02T03:04:05Z"}]`
	now   = `[{type: Ready, status: "True", reason: Ready, message: "", lastTransitionTime: "2026-01-02T03:04:05Z"}]`
)

func TestWhatEachVersionSays(t *testing.T) {
	for name, c := range map[string]struct{ kind, v1beta1, v1beta2 string }{
		"renamed fields": {
			"VSphereMachine", plain + `spec: {guestSoftPowerOffTimeout: 1m30s, namingStrategy: {template: a}, tags: [a/b]}`,
			plain + `spec: {guestSoftPowerOffTimeoutSeconds: 90, naming: {template: a}, tags: [a/b]}`,
		},
		"other spellings": {
			"VSphereMachine", plain + `spec: {numCPUs: 1, cloneMode: full, guestSoftPowerOffTimeout: 100ms}`,
			noted(`{"oneCPU":true,"cloneMode":"full","guestSoftPowerOffTimeout":"100ms"}`) + `spec: {numCPUs: 2, cloneMode: fullClone, guestSoftPowerOffTimeoutSeconds: 1}`,
		},
		"blanks": {
			"VSphereMachine", plain + `spec: {thumbprint: "", customVMXKeys: {}, resources: {limits: {}}, network: {devices: [{networkName: lan, nameservers: []}]}}`,
			plain + `spec: {thumbprint: "", customVMXKeys: {}, resources: {limits: {}}, network: {devices: [{networkName: lan, nameservers: []}]}}`,
		},
		"an empty template": {"VSphereClusterTemplate", plain + `spec: {template: {spec: {}}}`, plain + `spec: {template: {spec: {}}}`},
		"the usual bootstrapRef": {
			"VSphereVM", `metadata: {namespace: team}, spec: {` + nic + `, bootstrapRef: {apiVersion: v1, kind: Secret, namespace: team, name: data}}`,
			`metadata: {namespace: team}, spec: {` + nic + `, bootstrapRef: {name: data}}`,
		},
		"a machine's status": {
			"VSphereMachine", plain + `status: {ready: true, failureReason: CreateError, conditions: ` + old + `, v1beta2: {conditions: ` + now + `}}`,
			plain + `spec: {}, status: {initialization: {provisioned: true}, conditions: ` + now + `, deprecated: {v1beta1: {failureReason: CreateError, conditions: ` + old + `}}}`,
		},
		"a cluster's status": {
			"VSphereCluster", plain + `spec: {}, status: {ready: true, failureDomains: {b: {}, a: {controlPlane: true}}}`,
			plain + `spec: {}, status: {initialization: {provisioned: true}, failureDomains: [{name: a, controlPlane: true}, {name: b}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, older, newer := NewWithT(t), manifest(v1beta1, c.kind, c.v1beta1), manifest(v1beta2, c.kind, c.v1beta2)
			g.Expect(JSON(older, v1beta2)).To(MatchJSON(newer))
			g.Expect(JSON(newer, v1beta1)).To(MatchJSON(older))
		})
	}
}

func TestWhatV1Beta2CannotHold(t *testing.T) {
	for _, c := range []struct{ kind, from, want string }{
		{"VSphereCluster", `spec: {controlPlaneEndpoint: {host: "", port: 0}}`, `spec: {controlPlaneEndpoint: {host: ""}}`},
		{"VSphereCluster", `spec: {controlPlaneEndpoint: {host: a, port: 0}}`, `spec: {controlPlaneEndpoint: {host: a, port: 6443}}`},
		{
			"VSphereVM", `spec: {network: {devices: [{dhcp4Overrides: {routeMetric: 4294967295}, dhcp6Overrides: {routeMetric: 2000000000}}]}}`,
			`spec: {network: {devices: [{dhcp4Overrides: {routeMetric: 2147483647}, dhcp6Overrides: {routeMetric: 2000000000}}]}}`,
		},
		{
			"VSphereClusterTemplate", `spec: {template: {spec: {server: "", controlPlaneEndpoint: {host: "", port: 0}}}}`,
			`spec: {template: {spec: {server: "", controlPlaneEndpoint: {host: ""}}}}`,
		},
		{"VSphereCluster", ``, `spec: {}`},
		{"VSphereClusterTemplate", ``, ``},
		{"VSphereMachineTemplate", ``, ``},
		{"VSphereVM", `spec: {cloneMode: "", numCPUs: 0, diskGiB: 0, memoryMiB: 0, bootstrapRef: {}}`, `spec: {}`},
	} {
		NewWithT(t).Expect(JSON(manifest(v1beta1, c.kind, plain+c.from), v1beta2)).To(MatchJSON(manifest(v1beta2, c.kind, plain+c.want)))
	}
}

func TestAStaleAnnotationChangesNothing(t *testing.T) {
	const spec = `spec: {numCPUs: 4, cloneMode: linkedClone, bootstrapRef: {name: new}`
	for _, stale := range []string{
		`{"oneCPU":true,"cloneMode":"full","guestSoftPowerOffTimeout":"5m","bootstrapRef":{"name":"old","uid":"1"},"autoConfigureZone":true}`,
		`{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta2","spec":{"numCPUs":8}}`, `{"cloneMode":7}`, `not JSON`, ``,
	} {
		g := NewWithT(t)
		clean, err := JSON(manifest(v1beta2, "VSphereVM", plain+spec+"}"), v1beta1)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(JSON(manifest(v1beta2, "VSphereVM", noted(stale)+spec+"}"), v1beta1)).To(MatchJSON(clean), stale)
		g.Expect(JSON(manifest(v1beta1, "VSphereVM", noted(stale)+"spec: {numCPUs: 4}"), v1beta2)).To(MatchJSON(manifest(v1beta2, "VSphereVM", plain+"spec: {numCPUs: 4}")), stale)
	}
}

func TestObjectLeavesItsArgumentAlone(t *testing.T) {
	g := NewWithT(t)
	object, err := runtime.Decode(decoder, manifest(v1beta2, "VSphereMachine", noted(`{"failureDomain":"east"}`)+"spec: {}"))
	g.Expect(err).NotTo(HaveOccurred())
	before := object.DeepCopyObject()
	g.Expect(Object(object, v1beta1)).To(HaveField("Spec.FailureDomain", "east"))
	g.Expect(reflect.DeepEqual(object, before)).To(BeTrue())
}

func TestServe(t *testing.T) {
	g := NewWithT(t)
	post := func(body []byte) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		Serve(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/convert", bytes.NewReader(body)))
		return answer
	}
	review := func(kinds ...string) *apiextensionsv1.ConversionResponse {
		r := apiextensionsv1.ConversionReview{Request: &apiextensionsv1.ConversionRequest{UID: "1", DesiredAPIVersion: v1beta1.String()}}
		for _, kind := range kinds {
			r.Request.Objects = append(r.Request.Objects, runtime.RawExtension{Raw: manifest(v1beta2, kind, plain)})
		}
		body, err := json.Marshal(r)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Unmarshal(post(body).Body.Bytes(), &r)).To(Succeed())
		return r.Response
	}
	g.Expect(review(kinds...)).To(And(HaveField("UID", BeEquivalentTo("1")), HaveField("Result.Status", metav1.StatusSuccess), HaveField("ConvertedObjects", HaveLen(len(kinds)))))
	g.Expect(review("VSphereVM", "VSphereIPPool").Result).To(And(HaveField("Status", metav1.StatusFailure), HaveField("Message", ContainSubstring("VSphereIPPool"))))
	for body := range strings.FieldsSeq("{} [ text") {
		g.Expect(post([]byte(body)).Code).To(Equal(http.StatusBadRequest))
	}
}
