// Package doctor checks a manifest before it is applied, or a management cluster before Vesper takes it over. It changes nothing.
package doctor

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/webhooks"
)

// scope is the objects under check, and the report on them.
type scope struct {
	*Report
	manifest *manifest.Manifest
	// complete means that the objects are a management cluster's, so that no others exist.
	complete bool
	// live is nil unless a management cluster gives what the files lack.
	live *liveReader
}

// absent describes an object that another names, and that is not there.
func (s scope) absent() string {
	if s.complete {
		return "does not exist"
	}
	if s.live != nil && !s.live.unreadable {
		return "is neither in the manifest nor in the management cluster"
	}
	return "was not read from the manifest"
}

// absence is the status of such a finding. With a management cluster that has answered, nothing else could bring the object.
func (s scope) absence() Status {
	if s.live != nil && !s.live.unreadable {
		return Problem
	}
	return Unchecked
}

// RunOnManifest runs every check that it can. Credentials that the manifest lacks come from the environment.
// managerNamespace is where the Secret of a VSphereClusterIdentity must be.
func RunOnManifest(ctx context.Context, m *manifest.Manifest, managerNamespace string) *Report {
	return RunOnPartialManifest(ctx, m, managerNamespace, nil)
}

// RunOnPartialManifest is RunOnManifest, but first asks a management cluster for what the manifest lacks, unless live is nil.
func RunOnPartialManifest(ctx context.Context, m *manifest.Manifest, managerNamespace string, live *Live) *Report {
	s, open := scope{Report: &Report{}, manifest: m}, &sessions{pool: vsphere.NewPool()}
	s.live = live.complete(ctx, m, s.Report)
	defer open.logOut(ctx)
	logins := manifestLogins{scope: s, managerNamespace: managerNamespace, sessions: open, trusted: map[vsphere.Target]bool{}}
	vCenter := vCenterCheck{scope: s, sessionFor: logins.sessionFor}

	s.live.checkEdits(ctx)
	checkAdmission(s.Report, m, s.live)
	vCenter.checkClusters(ctx)
	vCenter.checkZones(ctx)
	groups := s.groups()
	checkSpace(s.Report, vCenter.checkGroups(ctx, groups))
	poolCheck{s}.checkPools(groups)
	workloadCheck{s}.checkWorkloads(ctx, groups)
	checkReplicas(ctx, s.Report, open.all)
	checkPrivileges(ctx, s.Report, open.all)
	s.sort()
	return s.Report
}

// checkAdmission reports what the API server would refuse or warn of.
func checkAdmission(r *Report, m *manifest.Manifest, live *liveReader) {
	for _, remark := range m.Remarks {
		status := Unchecked
		if remark.Invalid {
			status = Problem
		}
		r.add(status, CheckManifest, remark.Subject, "%s", remark.Message)
	}
	ours := slices.DeleteFunc(vSphereObjects(m.Objects()), live.gave)
	for _, object := range ours {
		if err := webhooks.Check(object); err != nil {
			r.add(Problem, CheckManifest, manifest.Name(object), "%v", err)
		}
		for _, warning := range webhooks.Warnings(object) {
			r.add(Warning, CheckManifest, manifest.Name(object), "%s", warning)
		}
	}
	switch {
	case r.Problems > 0:
	case len(vSphereObjects(m.Objects())) == 0:
		r.add(Problem, CheckManifest, "all files", "there is no VSphereCluster, VSphereMachineTemplate or other vSphere object to check")
	case len(ours) > 0:
		r.add(OK, CheckManifest, "all files", "admission finds nothing wrong with %s", count(len(ours), "vSphere object", "vSphere objects"))
	}
}

func vSphereObjects(objects []client.Object) []client.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object client.Object) bool {
		return object.GetObjectKind().GroupVersionKind().Group != infrav1.GroupVersion.Group
	})
}
