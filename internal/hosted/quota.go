package hosted

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

const (
	quotaPrefix = "--quota-backend-bytes="
	// defaultQuota is etcd's own, and maxQuota the most that it advises.
	defaultQuota, maxQuota = 2 << 30, 8 << 30
)

// SetQuota gives the members a quota, unless an extra argument does.
func SetQuota(set *appsv1.StatefulSet, quota int64) {
	container := &set.Spec.Template.Spec.Containers[0]
	if !slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, quotaPrefix) }) {
		container.Args = append(container.Args, quotaPrefix+strconv.FormatInt(quota, 10))
	}
}

// QuotaOf returns the quota that a StatefulSet gives its members. For nil it is etcd's default.
func QuotaOf(set *appsv1.StatefulSet) int64 {
	if set != nil {
		for _, arg := range set.Spec.Template.Spec.Containers[0].Args {
			text, found := strings.CutPrefix(arg, quotaPrefix)
			if quota, err := strconv.ParseInt(text, 10, 64); found && err == nil && quota > 0 {
				return quota
			}
		}
	}
	return defaultQuota
}

// Quota is a third of the volume, which leaves room for defragmentation's copy and for the log.
// It falls below the present one only if the database is known to fit well, since etcd would otherwise stop taking writes.
// database is 0 if its size is unknown.
func Quota(volume, present, database int64) int64 {
	quota := min(volume/3, maxQuota)
	if fits := database > 0 && database <= quota/4*3; quota < present && !fits {
		return present
	}
	return quota
}
