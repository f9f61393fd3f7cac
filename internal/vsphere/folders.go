package vsphere

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// folderToBe returns the folder that name means. If there is none and create is
// set, it returns the nearest that exists, and the names of those to make below it.
func (dc datacenter) folderToBe(name string, create bool) (_ entity, missing []string, _ error) {
	found, err := dc.folder(name)
	if !create || !matchesNothing(err) {
		return found, nil, err
	}
	parent := dc.vmFolder()
	below, ok := pathBelow(parent.path, name)
	if !ok {
		return entity{}, nil, unfit("folder %q cannot be created: it must be a path below %s, without patterns", name, parent.path)
	}
	for missing = strings.Split(below, "/"); len(missing) > 0; missing = missing[1:] {
		children := filter(dc.inv.byType[typeFolder], func(e entity) bool {
			return dc.inv.node(e.ref).parent == parent.ref && strings.EqualFold(e.name(), unescape(missing[0]))
		})
		if len(children) == 0 {
			break
		}
		parent = children[0]
	}
	return parent, missing, nil
}

// pathBelow returns what name adds to root. Like any inventory name, it may start with any part of root's end.
func pathBelow(root, name string) (below string, ok bool) {
	below = path.Clean(strings.TrimSpace(name))
	endsIn(root, func(end string) bool {
		start := unescape(end) + "/"
		found := len(below) > len(start) && strings.EqualFold(below[:len(start)], start)
		if found {
			below = below[len(start):]
		}
		return found
	})
	return below, fs.ValidPath(below) && below != "." && !strings.Contains(below, "*")
}

// createFolders makes a placement's new folders, and points the plan at the last.
func (c *connection) createFolders(ctx context.Context, plan *Plan, p placement) error {
	folder := p.folder.ref
	for _, name := range p.newFolders {
		defer c.inventories.expire()
		res, err := methods.CreateFolder(ctx, c.vim, &types.CreateFolder{This: folder, Name: escapeName(unescape(name))})
		// Another machine may have been quicker.
		if taken, ok := faultOf(err).(*types.DuplicateName); ok && taken.Object.Type == typeFolder {
			folder = taken.Object
		} else if err != nil {
			return c.failed(fmt.Sprintf("creating folder %q below %s", name, p.folder.path), err)
		} else {
			folder = res.Returnval
		}
	}
	plan.Folder, plan.spec.Location.Folder = folder.Value, &folder
	return nil
}
