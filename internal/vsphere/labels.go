package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// labels are a spec's tags and custom attributes, by vCenter's IDs.
type labels struct {
	tagIDs     []string
	attributes []types.SetField
}

func (c *connection) resolveLabels(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) (l labels, errs []error) {
	for i, text := range spec.TagIDs {
		id, err := c.tagWithID(ctx, fmt.Sprintf("tagIDs[%d]", i), strings.TrimSpace(text))
		l.tagIDs, errs = append(l.tagIDs, id), append(errs, err)
	}
	for i, text := range spec.Tags {
		id, err := c.tagAt(ctx, fmt.Sprintf("tags[%d]", i), text)
		l.tagIDs, errs = append(l.tagIDs, id), append(errs, err)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.CustomAttributes)) {
		key, err := c.attributeKey(ctx, name)
		l.attributes, errs = append(l.attributes, types.SetField{Key: key, Value: spec.CustomAttributes[name]}), append(errs, err)
	}
	return l, errs
}

// Label attaches a spec's tags to the VM, and sets its custom attributes. Doing so twice does no harm.
func (t *Tracker) Label(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) error {
	c, err := t.connection()
	if err != nil {
		return err
	}
	wanted, errs := c.resolveLabels(ctx, spec)
	if err := errors.Join(errs...); err != nil {
		return c.doubtInventory(err)
	}
	for _, set := range wanted.attributes {
		set.This, set.Entity = *c.vim.ServiceContent.CustomFieldsManager, t.ref
		if _, err := methods.SetField(ctx, c.vim, &set); err != nil {
			return c.failed("setting the customAttributes of VM "+t.ref.Value, err)
		}
	}
	if len(wanted.tagIDs) == 0 {
		return nil
	}
	return c.withREST(ctx, "attaching tags to VM "+t.ref.Value, func(client *rest.Client) error {
		return tags.NewManager(client).AttachMultipleTagsToObject(ctx, sets.List(sets.New(wanted.tagIDs...)), t.ref)
	})
}

func (c *connection) attributeKey(ctx context.Context, name string) (int32, error) {
	defined, err := c.attributes.get(ctx, struct{}{}, func(ctx context.Context) (defined []entity, _ error) {
		props, err := c.read(ctx, *c.vim.ServiceContent.CustomFieldsManager, "field")
		for _, field := range get[types.ArrayOfCustomFieldDef](props, "field").CustomFieldDef {
			if cmp.Or(field.ManagedObjectType, typeVM) == typeVM { // A global attribute has no type.
				defined = append(defined, namedEntity(fmt.Sprint(field.Key), field.Name))
			}
		}
		return defined, c.failed("listing custom attributes", err)
	})
	if err != nil {
		return 0, err
	}
	found, err := pick("customAttributes key", name, "/", defined)
	key, _ := strconv.ParseInt(found.ref.Value, 10, 32) // It was a number above.
	return int32(key), err
}
