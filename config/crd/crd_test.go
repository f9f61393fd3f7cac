package crd

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// ownRules lists the schemas below one by their paths, each without its members and its description.
func ownRules(into map[string]apiextensionsv1.JSONSchemaProps, path string, s apiextensionsv1.JSONSchemaProps) {
	for name, member := range s.Properties {
		ownRules(into, path+"."+name, member)
	}
	if s.Items != nil {
		ownRules(into, path+"[]", *s.Items.Schema)
	}
	s.Properties, s.Items, s.Description = nil, nil, ""
	// These rules read fields that differ, so only their messages are compared.
	s.XValidations = slices.DeleteFunc(s.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		into[path+rule.FieldPath+" rule: "+rule.Message] = apiextensionsv1.JSONSchemaProps{}
		return rule.FieldPath == ".numCoresPerSocket" || rule.FieldPath == ".fastClone" || strings.HasPrefix(rule.FieldPath, ".guestSoftPowerOffTimeout")
	})
	into[path] = s
}

// A write is validated only against the version that it is sent in, so a field or a rule must be added to both.
func TestSpecsDifferOnlyWhereConversionKnows(t *testing.T) {
	clone := []string{"cloneMode", "diskGiB", "guestSoftPowerOffTimeout", "memoryMiB", "network.preferredAPIServerCidr", "numCPUs", "powerOffMode"}
	machine := append([]string{"failureDomain", "naming"}, clone...)
	known := map[string][]string{
		"VSphereCluster": {"controlPlaneEndpoint.port"}, "VSphereClusterTemplate": {"controlPlaneEndpoint.port"},
		"VSphereMachine": machine, "VSphereMachineTemplate": machine, "VSphereVM": append([]string{"bootstrapRef"}, clone...),
		"VSphereFailureDomain": {"region.autoConfigure", "zone.autoConfigure"},
	}
	g := NewWithT(t)
	g.Expect(All()).To(HaveLen(12))
	for _, crd := range All() {
		kind, versions := crd.Spec.Names.Kind, crd.Spec.Versions
		if kind == "VSphereIPPool" || kind == "VSphereImage" || strings.HasPrefix(kind, "VSphereHosted") {
			continue
		}
		g.Expect(versions).To(HaveExactElements(HaveField("Deprecated", true), HaveField("Storage", true)), kind)
		older, newer := map[string]apiextensionsv1.JSONSchemaProps{}, map[string]apiextensionsv1.JSONSchemaProps{}
		ownRules(older, "", versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
		ownRules(newer, "", versions[1].Schema.OpenAPIV3Schema.Properties["spec"])
		for _, path := range slices.Concat(slices.Collect(maps.Keys(older)), slices.Collect(maps.Keys(newer))) {
			_, inOlder := older[path]
			_, inNewer := newer[path]
			if inOlder != inNewer || !reflect.DeepEqual(older[path], newer[path]) {
				short := strings.TrimPrefix(strings.TrimPrefix(path, ".template.spec"), ".")
				g.Expect(known[kind]).To(ContainElement(Satisfy(func(prefix string) bool { return strings.HasPrefix(short, prefix) })), "%s spec%s", kind, path)
			}
		}
	}
}
