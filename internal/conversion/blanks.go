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
			switch converted, found := to[key]; {
			case found:
				keepBlanks(value, converted)
			case to == nil || slices.Contains(neverBlank, key):
			case key == "controlPlaneEndpoint": // It was {host: "", port: 0}, and the port gets its default.
				to[key] = map[string]any{"host": ""}
			case isBlank(value):
				to[key] = value
			}
		}
	case []any:
		to, _ := to.([]any)
		for i := range min(len(from), len(to)) {
			keepBlanks(from[i], to[i])
		}
	}
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if !isBlank(member) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	default:
		return value == ""
	}
}
