package hosted

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Version spells a version as its images' tags do.
func Version(text string) string { return "v" + strings.TrimPrefix(text, "v") }

// CompareVersions orders two versions. One that is not valid comes first.
func CompareVersions(a, b string) int {
	switch first, second := parseVersion(a), parseVersion(b); {
	case first.LessThan(second):
		return -1
	case first.GreaterThan(second):
		return 1
	}
	return 0
}

func parseVersion(text string) *version.Version {
	parsed, err := version.ParseSemantic(text)
	if err != nil {
		return version.MustParseSemantic("0.0.0")
	}
	return parsed
}

// CheckUpgrade returns why a control plane that runs one version cannot go to another.
func CheckUpgrade(from, to string) error {
	if CompareVersions(to, from) < 0 {
		return fmt.Errorf("%s would go back from %s, and Kubernetes cannot be downgraded", to, from)
	}
	if next := parseVersion(from).Minor() + 1; parseVersion(to).Minor() > next {
		return fmt.Errorf("%s would skip a minor version from %s: finish an upgrade to v1.%d first", to, from, next)
	}
	return nil
}
