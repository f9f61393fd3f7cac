package vsphere

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// inventory is everything in a vCenter that a VM can be placed in or on. It leaves VMs out,
// so its size does not depend on theirs, and it takes three requests for any number of names.
type inventory struct {
	nodes  map[moRef]*node
	byType map[string][]entity
}

type node struct {
	name   string
	parent moRef

	vmFolder   moRef   // of a datacenter
	owner      moRef   // of a resource pool: its compute resource
	networks   []moRef // of a compute resource
	datastores []moRef // of a compute resource
}

func (c *connection) inventory(ctx context.Context) (*inventory, error) {
	return c.inventories.get(ctx, struct{}{}, func(ctx context.Context) (*inventory, error) {
		contents, err := c.list(ctx, c.vim.ServiceContent.RootFolder,
			[]string{typeFolder, typeDatacenter, "ComputeResource", typeHost, typePool, typeDatastore, typeStoragePod, typeNetwork},
			types.PropertySpec{Type: "ManagedEntity", PathSet: []string{"name", "parent"}},
			types.PropertySpec{Type: typeDatacenter, PathSet: []string{"vmFolder"}},
			types.PropertySpec{Type: typePool, PathSet: []string{"owner"}},
			types.PropertySpec{Type: "ComputeResource", PathSet: []string{"network", "datastore"}},
		)
		return newInventory(contents), c.failed("reading the inventory", err)
	})
}

func newInventory(contents []types.ObjectContent) *inventory {
	inv := &inventory{nodes: map[moRef]*node{}, byType: map[string][]entity{}}
	for _, content := range contents {
		props := content.PropSet
		inv.nodes[content.Obj] = &node{
			name: get[string](props, "name"), parent: get[moRef](props, "parent"),
			vmFolder: get[moRef](props, "vmFolder"), owner: get[moRef](props, "owner"),
			networks:   get[types.ArrayOfManagedObjectReference](props, "network").ManagedObjectReference,
			datastores: get[types.ArrayOfManagedObjectReference](props, "datastore").ManagedObjectReference,
		}
	}
	for ref := range inv.nodes {
		inv.byType[ref.Type] = append(inv.byType[ref.Type], entity{ref: ref, path: inv.path(ref)})
	}
	return inv
}

// node returns an empty node for an object that the account cannot see.
func (inv *inventory) node(ref moRef) *node {
	if n := inv.nodes[ref]; n != nil {
		return n
	}
	return &node{}
}

func (inv *inventory) path(ref moRef) string {
	n := inv.nodes[ref]
	if n == nil || n.parent == (moRef{}) { // The root folder has no name in paths.
		return ""
	}
	return inv.path(n.parent) + "/" + n.name
}

// under lists the objects of some types at or below a path.
func (inv *inventory) under(root string, kinds ...string) (entities []entity) {
	for _, kind := range kinds {
		entities = append(entities, filter(inv.byType[kind], func(e entity) bool {
			return e.path == root || strings.HasPrefix(e.path, root+"/")
		})...)
	}
	return entities
}

// datacenter resolves the names of a machine's spec.
type datacenter struct {
	entity
	inv *inventory
}

func (c *connection) datacenter(ctx context.Context, name string) (datacenter, error) {
	inv, err := c.inventory(ctx)
	if err != nil {
		return datacenter{}, err
	}
	found, err := pick("datacenter", name, "/", inv.byType[typeDatacenter])
	return datacenter{entity: found, inv: inv}, err
}

func (dc datacenter) vmFolder() entity {
	ref := dc.inv.node(dc.ref).vmFolder
	return entity{ref: ref, path: dc.inv.path(ref)}
}

func (dc datacenter) folder(name string) (entity, error) {
	root := dc.vmFolder()
	if blank(name) {
		return root, nil
	}
	return pick("folder", name, root.path, dc.inv.under(root.path, typeFolder))
}

func (dc datacenter) computeResource(name string) (entity, error) {
	return pick("computeCluster", name, dc.path+"/host", dc.inv.under(dc.path, typeCluster, "ComputeResource"))
}

// resourcePool looks only within computeCluster, if that is set.
func (dc datacenter) resourcePool(name, computeCluster string) (entity, error) {
	field, within := "resourcePool", dc.path
	if !blank(computeCluster) {
		compute, err := dc.computeResource(computeCluster)
		if err != nil {
			return entity{}, err
		}
		field, within = "within compute cluster "+compute.name()+", resourcePool", compute.path
	}
	pools := dc.inv.under(within, typePool)
	if blank(name) {
		pools = filter(pools, func(e entity) bool { return dc.inv.node(e.ref).parent == dc.inv.node(e.ref).owner })
	}
	return pick(field, name, dc.path+"/host", pools)
}

// datastore also finds a datastore cluster.
func (dc datacenter) datastore(name string) (entity, error) {
	return pick("datastore", name, dc.path+"/datastore", dc.inv.under(dc.path, typeDatastore, typeStoragePod))
}

// network settles a name that several port groups share, as NSX's do, by the one that the pool's hosts have.
func (dc datacenter) network(field, name string, pool moRef) (entity, error) {
	base := dc.path + "/network"
	networks := dc.inv.under(dc.path, typeNetwork, "DistributedVirtualPortgroup", "OpaqueNetwork")
	attached := filter(match(name, base, networks), func(e entity) bool {
		return slices.Contains(dc.inv.node(dc.inv.node(pool).owner).networks, e.ref)
	})
	if len(attached) == 1 && !blank(name) {
		return attached[0], nil
	}
	return pick(field, name, base, networks)
}

// computeCluster returns the ID of a pool's compute cluster, or "" if the pool is on a standalone host.
func (inv *inventory) computeCluster(pool moRef) string {
	if owner := inv.node(pool).owner; owner.Type == typeCluster {
		return owner.Value
	}
	return ""
}

// inventoryWith returns an inventory that has ref if vCenter does. One that has it serves however
// old it is, so that a settled VM costs no request.
func (c *connection) inventoryWith(ctx context.Context, ref moRef) (*inventory, error) {
	if last, _ := c.inventories.peek(struct{}{}); last != nil && last.err == nil && last.value.nodes[ref] != nil {
		return last.value, nil
	}
	return c.inventory(ctx)
}

// name is the last element of the entity's path, as people write it.
func (e entity) name() string { return unescape(path.Base(e.path)) }

// escapeName writes a name as vCenter does in paths.
var escapeName = strings.NewReplacer("%", "%25", "/", "%2f", `\`, "%5c").Replace

// namedEntity lets something outside the inventory, such as a tag, be picked by name like the rest.
func namedEntity(id string, names ...string) entity {
	e := entity{ref: moRef{Value: id}}
	for _, name := range names {
		e.path += "/" + escapeName(name)
	}
	return e
}

func blank(setting string) bool { return strings.TrimSpace(setting) == "" }
