package orphans

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/management"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// A replica has one of these, or is Uncertain.
const (
	// InUse has a child, a running clone, or a VSphereVM that names it.
	InUse Status = "in-use"
	// Unused has none of those, and nothing leaves that in doubt.
	Unused Status = "unused"
)

// Replica is a copy of a template that machines with fastClone are linked to. It belongs to no object, and to no management cluster.
type Replica struct {
	Status Status `json:"status"`
	Server string `json:"server"`
	Path   string `json:"path"`
	Ref    string `json:"ref"`
	// Source is the path that its template had, and Account the user that made it.
	Source    string    `json:"source"`
	Account   string    `json:"account"`
	Created   time.Time `json:"created"`
	UsedBytes int64     `json:"usedBytes"`
	// Children are the names of the VMs that are linked to it.
	Children []string `json:"children"`
	Note     string   `json:"note"`
	// Deletion is set only if one was asked for.
	Deletion Deletion `json:"deletion,omitzero"`

	found *foundReplica
}

// foundReplica has all that any account sees depend on a replica.
type foundReplica struct {
	vsphere.ListedReplica
	seenBy []*source
}

// searchReplicas adds what one more account sees.
func searchReplicas(ctx context.Context, from *source, seen []*foundReplica) ([]*foundReplica, error) {
	replicas, err := from.session.Replicas(ctx)
	for _, r := range replicas {
		at := slices.IndexFunc(seen, func(f *foundReplica) bool {
			return f.Ref == r.Ref && f.seenBy[0].session.VCenter == from.session.VCenter
		})
		if at < 0 {
			at = len(seen)
			seen = append(seen, &foundReplica{ListedReplica: r})
		}
		seen[at].add(from, r.ReplicaUse)
	}
	return seen, err
}

// add counts any account's children. Its doubt counts if it is a judge, since the others are not meant to see everything.
func (f *foundReplica) add(from *source, use vsphere.ReplicaUse) {
	if len(f.judges()) == 0 {
		f.Doubt = ""
	}
	f.seenBy = append(f.seenBy, from)
	f.Children = sets.List(sets.New(f.Children...).Insert(use.Children...))
	f.Clones = sets.List(sets.New(f.Clones...).Insert(use.Clones...))
	if f.isJudge(from) {
		f.Doubt = cmp.Or(f.Doubt, use.Doubt)
	} else if len(f.judges()) == 0 {
		f.Doubt = fmt.Sprintf("only other accounts than %s see it: pass --vcenter to use your own", f.Marker.Account)
	}
}

// isJudge holds for the accounts that may delete a replica: the one that made it, and the operator's.
func (f *foundReplica) isJudge(s *source) bool {
	return s.namespaces.Has("") || s.session.Made(f.Replica)
}

func (f *foundReplica) judges() []*source { return lists.Filter(f.seenBy, f.isJudge) }

// listed takes the name of a VSphereVM whose record has the replica, or "".
func (f *foundReplica) listed(holder string) Replica {
	r := Replica{
		Status: Unused, Note: "it " + f.String(), Server: f.seenBy[0].target.Server, Path: f.Path, Ref: f.Ref.String(), Source: f.Marker.Source,
		Account: f.Marker.Account, Created: f.Marker.Created, UsedBytes: f.UsedBytes, Children: f.Children, found: f,
	}
	switch {
	case len(f.Children)+len(f.Clones) > 0:
		r.Status = InUse
	case holder != "":
		r.Status, r.Note = InUse, heldError(holder).Error()
	case f.Doubt != "":
		r.Status = Uncertain
	}
	if f.Retired {
		r.Note += "; its deletion has begun"
	} else if !f.Whole && f.Broken == "" {
		r.Note += "; it is unfinished, or has lost its snapshot"
	}
	return r
}

func heldError(holder string) error { return fmt.Errorf("the record of VSphereVM %s names it", holder) }

// holders has a VSphereVM for each hold on a replica. That includes machines whose clone is yet to start, and VMs that no account sees.
func (s Search) holders(ctx context.Context) (map[string]string, error) {
	holders := map[string]string{}
	err := management.Each(ctx, s.Client, &infrav1.VSphereVMList{}, func(vm *infrav1.VSphereVM) {
		if stored, _ := record.Read(vm); stored.Replica != "" { // vCenter is asked too.
			holders[stored.ReplicaHold()] = client.ObjectKeyFromObject(vm).String()
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing VSphereVMs: %w", err)
	}
	return holders, nil
}

func (s Search) listReplicas(ctx context.Context, report *Report, seen []*foundReplica) error {
	if len(seen) == 0 {
		return nil
	}
	holders, err := s.holders(ctx)
	for _, f := range seen {
		report.Replicas = append(report.Replicas, f.listed(holders[f.Hold()]))
	}
	return err
}
