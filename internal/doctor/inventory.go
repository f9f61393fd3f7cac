package doctor

import (
	"context"
	"fmt"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/zones"
)

// vCenterCheck compares objects with vCenter's inventory.
type vCenterCheck struct {
	scope
	// sessionFor logs in, unless that has been tried. It returns nil, and has reported why, if there is no session.
	sessionFor func(ctx context.Context, user client.Object, to access.Access) *session
}

// checkClusters tries each cluster's certificate and account, and those of its zones on other servers, even if it has no machines.
func (v vCenterCheck) checkClusters(ctx context.Context) {
	for _, cluster := range manifest.All[*infrav1.VSphereCluster](v.manifest) {
		v.checkAccounts(ctx, cluster, access.OfCluster(cluster))
		for _, zone := range manifest.All[*infrav1.VSphereDeploymentZone](v.manifest) {
			if isAway(cluster, zone) && zones.Selects(cluster.Spec, zone) {
				v.checkAccounts(ctx, cluster, access.OfZone(zone.Spec, cluster))
			}
		}
	}
}

// checkGroups resolves each group's spec. It returns the space that they need, and adds the privileges to their sessions.
func (v vCenterCheck) checkGroups(ctx context.Context, groups []group) space {
	const skipped = "its names, template, space and privileges were not checked: "
	needed := space{free: map[datastores]int64{}, replicas: map[datastores]int64{}}
	for _, g := range groups {
		v.checkImage(g)
		to := g.access()
		if to.Server == "" {
			v.add(Unchecked, CheckInventory, g.subject(), skipped+"it names no server, and its VSphereCluster %s", v.absent())
			continue
		}
		session := v.sessionFor(ctx, g.source, to)
		if session == nil {
			v.add(Unchecked, CheckInventory, g.subject(), skipped+"there is no session with its vCenter")
			continue
		}
		found := session.Inspect(ctx, g.spec, g.antiAffinity)
		v.addResult(CheckInventory, g.subject(), found.Names)
		v.addResult(CheckTemplate, g.subject(), found.Template)
		v.addResult(CheckSpace, g.subject(), found.Space)
		session.privileges = append(session.privileges, found.Privileges...)
		session.fastClones = session.fastClones || ptr.Deref(g.spec.FastClone, false)
		if storage := found.Storage; storage != nil {
			where := datastores{server: session.VCenter, name: storage.Name}
			needed.free[where] = storage.Free
			needed.replicas[where] += min(g.machines, 1) * storage.Replica
			needed.add(where, g, storage.Initial, storage.Full)
			if g.machines > 0 && storage.MostFree < storage.Initial && storage.MostFree < storage.Free {
				v.add(Problem, CheckSpace, g.subject(), "a VM takes %s, and no one datastore has more than %s free", size(storage.Initial), size(storage.MostFree))
			}
		}
	}
	return needed
}

// checkImage fetches nothing, and repeats why the manager cannot import an image.
func (v vCenterCheck) checkImage(g group) {
	name := g.spec.ImageRef.Name
	if name == "" {
		return
	}
	image := manifest.Find[*infrav1.VSphereImage](v.manifest, g.source.GetNamespace(), name)
	if image == nil {
		v.add(v.absence(), CheckTemplate, g.subject(), "its VSphereImage %s %s", name, v.absent())
		return
	}
	if conditions.IsFalse(image, clusterv1.ReadyCondition) && conditions.GetReason(image, clusterv1.ReadyCondition) != infrav1.ImportingReason {
		v.add(Problem, CheckTemplate, g.subject(), "its VSphereImage %s is not ready: %s", name, conditions.GetMessage(image, clusterv1.ReadyCondition))
	}
}

func (v vCenterCheck) addResult(check Check, subject string, result inspect.Result) {
	add := func(status Status, messages ...string) {
		for _, message := range messages {
			v.add(status, check, subject, "%s", message)
		}
	}
	if result.Summary != "" {
		add(OK, result.Summary)
	}
	add(Problem, result.Problems...)
	add(Warning, result.Warnings...)
	add(Unchecked, result.Unchecked...)
}

// datastores are those that a group's VMs choose among.
type datastores struct{ server, name string }

// space is the bytes that the groups take of each set of datastores, and those that are free there.
type space struct {
	demands[datastores]
	free map[datastores]int64
	// replicas is what the groups with fastClone take once.
	replicas map[datastores]int64
}

func checkSpace(r *Report, needed space) {
	for _, d := range needed.demands {
		t, free, status := d.total(), needed.free[d.resource], OK
		t.least += needed.replicas[d.resource]
		t.most += needed.replicas[d.resource]
		if free < t.least {
			status = Problem
		} else if free < t.most {
			status = Warning
		}
		r.add(status, CheckSpace, d.resource.name, "%s is free, and %s would take %s at first, and up to %s with full disks and %d more to roll out or scale up",
			size(free), count(t.machines, "machine", "machines"), size(t.least), size(t.most), t.surge)
	}
}

func size(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }

func checkPrivileges(ctx context.Context, r *Report, sessions []*session) {
	for _, s := range sessions {
		if len(s.privileges) == 0 {
			continue
		}
		lacking, err := s.Lacks(ctx, s.privileges)
		if err != nil {
			r.add(Unchecked, CheckPrivileges, s.target.Server, "%v", err)
		} else if len(lacking) == 0 {
			r.add(OK, CheckPrivileges, s.target.Server, "%s has every privilege that the manifest needs on the objects that were found", s.target.Username)
		}
		for _, p := range lacking {
			message := fmt.Sprintf("%s lacks %s on this %s, for %s", s.target.Username, p.ID, p.Role, p.Feature)
			if p.Caveat == "" {
				r.add(Problem, CheckPrivileges, p.Object, "%s", message)
			} else {
				r.add(Warning, CheckPrivileges, p.Object, "%s; %s", message, p.Caveat)
			}
		}
	}
}
