// Package orphans lists the VMs and templates that carry our markers and belong to no object, and the replicas.
// On request it destroys those that are proved to be unowned and unused.
package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/management"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

const notice = "A VM with no lineage may belong to another management cluster, and its note says so. Check before you remove one."

// Report is incomplete if it has errors.
type Report struct {
	VMs []VM `json:"vms"`
	// Replicas are all that were seen, used or not.
	Replicas []Replica `json:"replicas"`
	// Elsewhere counts the marked VMs and templates that another management cluster manages. They are not listed.
	Elsewhere int `json:"elsewhere"`
	// Searched names each account and vCenter that was read.
	Searched []string `json:"searched"`
	Warnings []string `json:"warnings"`
	Errors   []string `json:"errors"`
	// Notice is empty unless a listed VM has no lineage.
	Notice string `json:"notice"`
}

// Search says where to look for orphans.
type Search struct {
	// Client must not be a cache.
	Client client.Reader
	// ManagerNamespace has the Secrets of VSphereClusterIdentities, and the manager's records.
	ManagerNamespace string
	// AllowedServers means what the manager's flag of that name does.
	AllowedServers []string
	// ExtraVCenters are vCenters that no cluster names. Their account comes from the environment.
	ExtraVCenters []vsphere.Target
	// ReplicaGracePeriod lies between retiring a replica and its last check.
	ReplicaGracePeriod time.Duration
	// Confirm, if set, asks for a deletion. It is called if any VM or replica is Deletable, and its error keeps them all.
	Confirm func(*Report) error
}

// foundVM is a marked VM or template, with the accounts that see it.
type foundVM struct {
	vsphere.MarkedVM
	server string
	seenBy []*source
}

// Run fails only if the management cluster cannot be read, or Confirm fails. A vCenter that cannot be read is one of the report's errors.
func (s Search) Run(ctx context.Context) (*Report, error) {
	report := &Report{VMs: []VM{}, Replicas: []Replica{}, Searched: []string{}, Warnings: []string{}, Errors: []string{}}
	sources, err := s.sources(ctx, report)
	if err != nil {
		return nil, err
	}
	if len(sources)+len(report.Errors) == 0 {
		return nil, errors.New("the management cluster has no VSphereCluster to name a vCenter: name one with --vcenter")
	}
	var seen []*foundVM
	var replicas []*foundReplica
	sessions := vsphere.NewPool()
	for _, from := range sources {
		from.session, err = sessions.OpenReadOnly(ctx, from.target)
		if err == nil {
			defer from.session.Close(ctx)
			seen, err = report.search(ctx, from, seen)
		}
		if err == nil {
			replicas, err = searchReplicas(ctx, from, replicas)
		}
		if err != nil {
			report.Errors = append(report.Errors, fmt.Sprintf("vCenter %s: %v", from.target.Server, err))
		}
	}
	if err := s.compare(ctx, report, seen); err != nil {
		return nil, err
	}
	if err := s.listReplicas(ctx, report, replicas); err != nil {
		return nil, err
	}
	if s.Confirm == nil {
		return report, nil
	}
	return report, s.delete(ctx, report)
}

// compare reads the objects after vCenter. Each records its VM before the clone or import starts, so they know of all that was seen.
func (s Search) compare(ctx context.Context, report *Report, seen []*foundVM) error {
	var objects []owner
	if err := management.Each(ctx, s.Client, &infrav1.VSphereVMList{}, func(vm *infrav1.VSphereVM) { objects = append(objects, ownerOf(vm)) }); err != nil {
		return fmt.Errorf("listing VSphereVMs: %w", err)
	}
	images, err := s.images(ctx)
	if err != nil {
		return err
	}
	here, err := s.readThisCluster(ctx)
	if err != nil {
		return err
	}
	vms, vmsElsewhere := classify(lists.Filter(seen, func(f *foundVM) bool { return f.Marker != "" }), objects, here)
	templates, templatesElsewhere := classifyTemplates(lists.Filter(seen, func(f *foundVM) bool { return f.Marker == "" }), images, here)
	report.Elsewhere = vmsElsewhere + templatesElsewhere
	report.listRemaining(ctx, append(vms, templates...))
	return nil
}

// search adds the marked VMs that no earlier account has seen.
func (r *Report) search(ctx context.Context, from *source, seen []*foundVM) ([]*foundVM, error) {
	marked, unreadable, err := from.session.MarkedVMs(ctx)
	if err != nil {
		return seen, err
	}
	r.Searched = append(r.Searched, from.target.String())
	for _, path := range unreadable {
		if warning := fmt.Sprintf("vCenter %s cannot read VM %s, so it may have a marker", from.target.Server, path); !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	known := map[string]*foundVM{}
	for _, earlier := range seen {
		if earlier.seenBy[0].session.VCenter == from.session.VCenter {
			known[earlier.Ref.Value] = earlier
		}
	}
	for _, vm := range marked {
		if earlier := known[vm.Ref.Value]; earlier != nil {
			earlier.seenBy = append(earlier.seenBy, from)
		} else {
			seen = append(seen, &foundVM{MarkedVM: vm, server: from.target.Server, seenBy: []*source{from}})
		}
	}
	return seen, nil
}

// listRemaining lists the VMs that still exist. A machine that was deleted between the two lists is in the first alone.
func (r *Report) listRemaining(ctx context.Context, candidates []VM) {
	present := map[*source]sets.Set[string]{}
	for _, vm := range candidates {
		by := vm.found.seenBy[0]
		if present[by] == nil {
			now, _, err := by.session.MarkedVMs(ctx)
			if err != nil {
				r.Errors = append(r.Errors, fmt.Sprintf("vCenter %s: %v", vm.Server, err))
			}
			present[by] = sets.New(lists.Map(now, func(m vsphere.MarkedVM) string { return m.Ref.String() })...)
		}
		if present[by].Has(vm.Ref) {
			r.list(vm)
		}
	}
}

func (r *Report) list(vm VM) {
	r.VMs = append(r.VMs, vm)
	if !vm.found.hasLineage() {
		r.Notice = notice
	}
}
