package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// ErrNotOurTemplate means that a recorded VM exists, but is no longer a template, or lacks the marker.
var ErrNotOurTemplate = errors.New("is no longer the template that was imported")

type importKey struct {
	vm, snapshot string
	marker       record.ImageMarker
}

// Imported reads a recorded template, if it has the marker.
func (r *Resolver) Imported(ctx context.Context, imported record.Import, marker record.ImageMarker, snapshot string) (*vmspec.Template, error) {
	return r.imports.get(ctx, importKey{imported.VM, snapshot, marker}, func(ctx context.Context) (*vmspec.Template, error) {
		found := Entity{Ref: client.Ref{Type: client.TypeVM, Value: imported.VM}, Path: imported.Path}
		props, err := r.vc.Read(ctx, found.Ref, client.PropTemplate, client.PropImage, client.PropVersion)
		if err != nil {
			return nil, r.vc.Failed("reading template "+found.Path, err)
		}
		readable := client.Get[string](props, client.PropVersion) != "" // Otherwise readTemplate says why not.
		if readable && (!client.Get[bool](props, client.PropTemplate) || client.JSONOption[record.ImageMarker](props, client.PropImage) != marker) {
			return nil, fmt.Errorf("%s %w", found.Path, ErrNotOurTemplate)
		}
		return readTemplate(ctx, r.vc, found.Path, found, snapshot, marker.Namespace)
	})
}

// suitImage makes up for a template that lies where the first machine had it put, which need not suit this one.
func (r *Resolver) suitImage(ctx context.Context, spec infrav1.VSphereVMSpec, p Placement) (infrav1.VSphereVMSpec, Placement, error) {
	near, everywhere, err := r.reach(ctx, p)
	if err != nil {
		return spec, p, err
	}
	if !everywhere {
		spec.CloneMode = cmp.Or(spec.CloneMode, infrav1.FullClone)
	}
	if !near && p.Datastore == nil {
		p.Candidates, err = r.datastoresFor(ctx, spec, p)
	}
	return spec, p, r.InvalidateOn(err)
}

// reach reports whether some, and whether all, of the hosts that the VM may land on have its template's datastores.
// Both hold if no host is known to work, which is for Plan to explain.
func (r *Resolver) reach(ctx context.Context, p Placement) (some, all bool, _ error) {
	hosts, err := r.hosts.of(ctx, p.compute)
	hosts = lists.Filter(avoiding(hosts, p.avoid), func(h *host) bool { return h.works() && p.hosts.admits(h) })
	if len(hosts) == 0 {
		return true, true, unlessHidden(err)
	}
	sources := vmspec.DatastoresOf(p.Template.Current.Devices)
	targets := sources
	if p.Datastore != nil {
		targets = []client.Ref{*p.Datastore}
	} else if len(p.Candidates) > 0 {
		targets = lists.Map(p.Candidates, func(d *Datastore) client.Ref { return d.Ref })
	}
	landing := lists.Filter(hosts, func(h *host) bool { return sets.New(h.attached...).HasAny(targets...) })
	reaching := lists.Filter(landing, func(h *host) bool { return sets.New(h.attached...).HasAll(sources...) })
	return len(reaching) > 0, len(reaching) > 0 && len(reaching) == len(landing), nil
}

// ImportFolder returns the folder of a spec, which it creates if the spec says so.
func (r *Resolver) ImportFolder(ctx context.Context, spec infrav1.VSphereVMSpec) (Entity, error) {
	p, err := r.Place(ctx, spec)
	if err != nil {
		return Entity{}, err
	}
	folder, err := r.createFolders(ctx, p)
	return Entity{Ref: folder, Path: path.Clean(p.FolderPath)}, r.InvalidateOn(err)
}

// ImportTarget is where an import goes.
type ImportTarget struct {
	Pool, Datastore, Host client.Ref
	// Network is zero for a spec with no NIC.
	Network client.Ref
	// Place names the datastore and the host.
	Place string
}

// PlaceImport chooses for a template of some size as for the VM of a spec. Unlike a clone, an import must name a datastore and a host.
func (r *Resolver) PlaceImport(ctx context.Context, spec infrav1.VSphereVMSpec, size int64, earlier Attempts) (ImportTarget, error) {
	p, err := r.Place(ctx, spec)
	if err != nil {
		return ImportTarget{}, err
	}
	datastore, err := r.importDatastore(ctx, spec, p, size, earlier)
	if err != nil {
		return ImportTarget{}, r.InvalidateOn(err)
	}
	hosts, err := r.hosts.of(ctx, p.compute)
	if err != nil {
		return ImportTarget{}, err
	}
	hosts = lists.Filter(hosts, func(h *host) bool { return h.works() && slices.Contains(datastore.hosts, h.ref) })
	chosen := r.Storage.reserved.chooseHost(hosts, hostNeeds{attached: p.networks, datastore: datastore.Ref.Value}, earlier)
	if chosen == nil {
		return ImportTarget{}, r.InvalidateOn(Misconfigured("no working host reaches datastore %s", datastore.Path))
	}
	hostName := hosts[slices.IndexFunc(hosts, func(h *host) bool { return h.ref == *chosen })].name
	target := ImportTarget{Pool: p.Pool, Datastore: datastore.Ref, Host: *chosen, Place: fmt.Sprintf("datastore %s through host %s", datastore.Path, hostName)}
	if len(p.networks) > 0 {
		target.Network = p.networks[0]
	}
	return target, nil
}

func (r *Resolver) importDatastore(ctx context.Context, spec infrav1.VSphereVMSpec, p Placement, size int64, earlier Attempts) (*Datastore, error) {
	candidates, err := r.datastoresFor(ctx, spec, p)
	if err != nil {
		return nil, err
	}
	return r.Storage.reserved.chooseDatastore(candidates, nil, size, earlier)
}

// datastoresFor returns a placement's candidates, or finds some where the spec has left no choice to make.
func (r *Resolver) datastoresFor(ctx context.Context, spec infrav1.VSphereVMSpec, p Placement) ([]*Datastore, error) {
	if len(p.Candidates) > 0 {
		return p.Candidates, nil
	}
	tree, err := r.Tree(ctx)
	if err != nil {
		return nil, err
	}
	candidates, err := r.Storage.Candidates(ctx, tree, p.storage, "", p)
	if err == nil && len(candidates) == 0 {
		err = noDatastore(spec.VirtualMachineCloneSpec, tree.Path(p.Pool), p.hosts)
	}
	return candidates, err
}
