package conversion

import "slices"

// neverBlank are the fields that may be blank in one version, and are invalid so, or absent, in the other.
var neverBlank = []string{"cloneMode", "bootstrapRef", "failureDomain", "preferredAPIServerCidr", "naming", "namingStrategy"}

// keepBlanks copies the "", [] and {} that a Go type cannot tell from unset. A ClusterClass's
// patches need them as targets, and a tool that compares a manifest with its object would never settle without.
func keepBlanks(from, to any) {
	switch from := from.(type) {
	case map[string]any:
		to, _ := to.(map[string]any)
		for key, value := range from {
			if blank := blankFor(value); blank != nil && to != nil && to[key] == nil && !slices.Contains(neverBlank, key) {
				to[key] = blank
			}
			keepBlanks(value, to[key])
		}
	case []any:
		to, _ := to.([]any)
		for i := range min(len(from), len(to)) {
			keepBlanks(from[i], to[i])
		}
	}
}

// blankFor returns what stands in for a value that the conversion left out, or nil.
// A 0 stays out, since v1beta2 refuses it where v1beta1 takes it for unset.
func blankFor(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		if len(value) == 0 {
			return value
		}
	case string:
		if value == "" {
			return value
		}
	}
	return nil
}
