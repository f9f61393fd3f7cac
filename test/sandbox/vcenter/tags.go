package vcenter

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// AttachTags is the call that tags a VM, as Fault.Method and Calls name it.
const AttachTags = "AttachTags"

// CreateTag makes a tag, and its category if need be, and attaches it to some objects. It returns the tag's URN.
func (v *VCenter) CreateTag(category, name string, on ...types.ManagedObjectReference) string {
	urn := func(kind string) string {
		return fmt.Sprintf("urn:vmomi:InventoryService%s:%s:GLOBAL", kind, uuid.NewUUID())
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	at := slices.IndexFunc(v.categories, func(c tags.Category) bool { return c.Name == category })
	if at < 0 {
		at, v.categories = len(v.categories), append(v.categories, tags.Category{ID: urn("Category"), Name: category})
	}
	tag := tags.Tag{ID: urn("Tag"), Name: name, CategoryID: v.categories[at].ID}
	v.tags, v.tagged[tag.ID] = append(v.tags, tag), on
	return tag.ID
}

// TagsOf lists the URNs of an object's tags.
func (v *VCenter) TagsOf(ref types.ManagedObjectReference) []string {
	return v.tagIDs(func(tag tags.Tag) bool { return slices.Contains(v.tagged[tag.ID], ref) })
}

func (v *VCenter) tagIDs(keep func(tags.Tag) bool) (ids []string) {
	v.locked(func() {
		for _, tag := range v.tags {
			if keep(tag) {
				ids = append(ids, tag.ID)
			}
		}
	})
	return ids
}

type objectID struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func (v *VCenter) handleTags(mux *http.ServeMux) {
	const base = "/rest/com/vmware/cis/tagging/"
	categories := func() []tags.Category { return lockedGet(v, func() []tags.Category { return v.categories }) }
	mux.Handle("GET "+base+"category", v.restCall("ListCategories", func(w http.ResponseWriter, _ *http.Request) {
		var ids []string
		for _, category := range categories() {
			ids = append(ids, category.ID)
		}
		answer(w, ids)
	}))
	mux.Handle("GET "+base+"category/{id}", v.restCall("GetCategory", func(w http.ResponseWriter, r *http.Request) {
		answerFound(w, categories(), func(c tags.Category) bool { return c.ID == idOf(r) })
	}))
	mux.Handle("GET "+base+"tag/{id}", v.restCall("GetTag", func(w http.ResponseWriter, r *http.Request) {
		answerFound(w, lockedGet(v, func() []tags.Tag { return v.tags }), func(t tags.Tag) bool { return t.ID == idOf(r) })
	}))
	mux.Handle("POST "+base+"tag/{id}", v.restCall("ListTagsForCategory", func(w http.ResponseWriter, r *http.Request) {
		answer(w, v.tagIDs(func(t tags.Tag) bool { return t.CategoryID == idOf(r) }))
	}))
	mux.Handle("POST "+base+"tag-association/{id}", v.restCall("ListAttachedObjects", func(w http.ResponseWriter, r *http.Request) {
		var carriers []objectID
		for _, ref := range lockedGet(v, func() []moRef { return v.tagged[idOf(r)] }) {
			carriers = append(carriers, objectID{ref.Type, ref.Value})
		}
		answer(w, carriers)
	}))
	mux.Handle("POST "+base+"tag-association", v.restCall(AttachTags, v.attachTags))
}

// attachTags answers 403 for an object that does not exist, and attaches the tags that do.
func (v *VCenter) attachTags(w http.ResponseWriter, r *http.Request) {
	request, ok := decodeAction[struct {
		Object objectID `json:"object_id"`
		Tags   []string `json:"tag_ids"`
	}](w, r, "attach-multiple-tags-to-object")
	if !ok {
		return
	}
	ref := moRef{Type: request.Object.Type, Value: request.Object.ID}
	if v.model.Map().Get(ref) == nil {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	var result struct {
		Success bool             `json:"success"`
		Errors  tags.BatchErrors `json:"error_messages"`
	}
	name, _ := v.whereIs(ref.Value)
	v.locked(func() {
		v.history[name] = append(v.history[name], AttachTags)
		for _, id := range request.Tags {
			if _, exists := v.tagged[id]; exists {
				v.tagged[id] = append(v.tagged[id], ref)
			} else {
				result.Errors = append(result.Errors, tags.BatchError{Type: "cis.tagging.objectNotFound.error", Message: "Tagging object " + id + " not found"})
			}
		}
	})
	result.Success = len(result.Errors) == 0
	answer(w, result)
}
