package roles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
)

// fileVolumes is CSI's feature. All others are the manager's.
const fileVolumes = "file-volumes"

// DefaultFeatures are those that a cluster from vesper init may use.
func DefaultFeatures() []string {
	return []string{inspect.FeatureAntiAffinity, inspect.FeatureFastClone, inspect.FeatureImage, inspect.FeatureTemplate}
}

// Features lists them all.
func Features() []string {
	return slices.Sorted(slices.Values(append(inspect.Features(), fileVolumes)))
}

// ParseFeatures takes names in either case.
func ParseFeatures(names []string) (features []string, _ error) {
	for _, name := range names {
		feature := strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(Features(), feature) {
			return nil, fmt.Errorf("%q is none of %s", name, strings.Join(Features(), ", "))
		}
		features = append(features, feature)
	}
	return features, nil
}

// HasSource reports whether the features let a VM be made at all.
func HasSource(features []string) bool {
	return slices.ContainsFunc(features, func(feature string) bool {
		return slices.Contains([]string{inspect.FeatureImage, inspect.FeatureTemplate, inspect.FeatureVM, inspect.FeatureOVF}, feature)
	})
}

// NeedsGlobalPermission reports whether the features read tags or content libraries, which inherit nothing from the vCenter.
func NeedsGlobalPermission(features []string) bool {
	return slices.Contains(features, inspect.FeatureOVF) || slices.Contains(features, inspect.FeatureTags)
}
