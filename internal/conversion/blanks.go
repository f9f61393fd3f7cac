package conversion

import "slices"

// neverBlank are the fields that may be blank in one version, and are invalid so, or absent, in the other.
var neverBlank = []string{"cloneMode", "bootstrapRef", "failureDomain", "preferredAPIServerCidr", "naming", "namingStrategy"}

// keepBlanks copies the "", [] and {} that a Go type cannot tell from unset. A ClusterClass's
// patches need them as targets, and a tool that compares a manifest with its object would never settle without.
// It reports whether it has copied any.
func keepBlanks(from, to any) (copied bool) {
	switch from := from.(type) {
	case map[string]any:
		to, _ := to.(map[string]any)
		for key, value := range from {
			if blank := blankFor(value); blank != nil && to != nil && to[key] == nil && !slices.Contains(neverBlank, key) {
				to[key], copied = blank, true
			}
			copied = keepBlanks(value, to[key]) || copied
		}
	case []any:
		to, _ := to.([]any)
		for i := range min(len(from), len(to)) {
			copied = keepBlanks(from[i], to[i]) || copied
		}
	}
	return copied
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
