package vsphere

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
)

// tagWithID checks that a tag exists.
func (c *connection) tagWithID(ctx context.Context, field, urn string) (string, error) {
	return c.tagIDs.get(ctx, field+urn, func(ctx context.Context) (string, error) {
		err := c.withREST(ctx, fmt.Sprintf("reading %s %q", field, urn), func(client *rest.Client) error {
			_, err := tags.NewManager(client).GetTag(ctx, urn)
			if rest.IsStatusError(err, http.StatusNotFound) {
				return unfit("vCenter has no such tag")
			}
			return err
		})
		return urn, err
	})
}

// tagAt finds the tag that text names as category/name. Either part may hold slashes of its own.
func (c *connection) tagAt(ctx context.Context, field, text string) (string, error) {
	categories, err := c.tagCategories(ctx)
	if err != nil {
		return "", err
	}
	category, name, _ := strings.Cut(text, "/")
	for at, char := range text {
		if char == '/' && slices.ContainsFunc(categories, func(e entity) bool { return strings.EqualFold(e.name(), strings.TrimSpace(text[:at])) }) {
			category, name = text[:at], text[at+1:]
		}
	}
	return c.tagIn(ctx, field, category, name)
}

func (c *connection) tagIn(ctx context.Context, field, categoryName, name string) (string, error) {
	categories, err := c.tagCategories(ctx)
	if err != nil {
		return "", err
	}
	category, err := pick(field+": category", categoryName, "/", categories)
	if err != nil {
		return "", err
	}
	members, err := c.tagsByCategory.get(ctx, category.ref.Value, func(ctx context.Context) (members []entity, err error) {
		err = c.withREST(ctx, "listing the tags of category "+category.name(), func(client *rest.Client) error {
			m := tags.NewManager(client)
			ids, err := m.ListTagsForCategory(ctx, category.ref.Value)
			if err != nil {
				return err
			}
			all, err := getEach(ctx, ids, m.GetTag)
			for _, tag := range all {
				members = append(members, namedEntity(tag.ID, category.name(), tag.Name))
			}
			return err
		})
		return members, err
	})
	if err != nil {
		return "", err
	}
	found, err := pick(field+": tag", name, category.path, members)
	return found.ref.Value, err
}

// tagCategories takes a request for each category, as vCenter 7 has no search by name.
func (c *connection) tagCategories(ctx context.Context) ([]entity, error) {
	return c.categories.get(ctx, struct{}{}, func(ctx context.Context) (categories []entity, err error) {
		err = c.withREST(ctx, "listing tag categories", func(client *rest.Client) error {
			m := tags.NewManager(client)
			ids, err := m.ListCategories(ctx)
			if err != nil {
				return err
			}
			all, err := getEach(ctx, ids, m.GetCategory)
			for _, category := range all {
				categories = append(categories, namedEntity(category.ID, category.Name))
			}
			return err
		})
		return categories, err
	})
}

// untagged returns those of some objects that lack a tag.
func (c *connection) untagged(ctx context.Context, tagID string, objects []moRef) ([]moRef, error) {
	var carriers []mo.Reference
	err := c.withREST(ctx, "listing what carries tag "+tagID, func(client *rest.Client) (err error) {
		carriers, err = tags.NewManager(client).ListAttachedObjects(ctx, tagID)
		return err
	})
	return filter(objects, func(ref moRef) bool {
		return !slices.ContainsFunc(carriers, func(carrier mo.Reference) bool { return carrier.Reference().Value == ref.Value })
	}), err
}
