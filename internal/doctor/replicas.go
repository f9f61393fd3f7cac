package doctor

import (
	"context"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// checkReplicas looks at those of each account that has machines with fastClone. None is a problem, since the manager makes another.
func checkReplicas(ctx context.Context, r *Report, sessions []*session) {
	for _, s := range lists.Filter(sessions, func(s *session) bool { return s.fastClones }) {
		replicas, err := s.Replicas(ctx)
		if err != nil {
			r.add(Unchecked, CheckReplica, s.target.Server, "%v", err)
		}
		for _, replica := range replicas {
			if s.Made(replica.Replica) {
				status, message := judgeReplica(replica)
				r.add(status, CheckReplica, replica.Path, "this copy of %s %s", replica.Marker.Source, message)
			}
		}
	}
}

func judgeReplica(r vsphere.ListedReplica) (Status, string) {
	children := count(len(r.Children), "linked clone", "linked clones")
	switch {
	case r.Broken != "":
		return Warning, r.Broken + ", so new machines wait for another copy, and it is not deleted\nit has " + children + ": mend it, or delete it in vCenter once it has none"
	case !r.Whole && len(r.Children) > 0:
		return Warning, "has lost its snapshot or is no longer a template, so its disks may have changed under its " + children + "\nreplace the machines " + lists.Abbreviate(r.Children, mostSubjects)
	case r.Retired && len(r.Children) == 0:
		return OK, "is being deleted"
	case !r.Whole:
		return Warning, "is unfinished, or has lost its snapshot\nthe next machine that needs it finishes or replaces it, and vesper orphans --delete removes it"
	case r.Doubt != "":
		return Warning, "is not deleted even once it is unused: " + r.Doubt
	}
	return OK, "has " + children + ", and takes " + size(r.UsedBytes)
}
