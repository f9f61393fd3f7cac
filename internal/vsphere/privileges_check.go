package vsphere

import (
	"context"
	"errors"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// Privilege is one that a feature needs on an object.
type Privilege struct {
	ID, Feature string
	// Object is the object's path, and Role says what it is to the VM.
	Object, Role string
	// Doubt says why the manager may work without it.
	Doubt string

	ref moRef
}

func (u usage) privileges() (all []Privilege) {
	for _, r := range filter(requirements, func(r requirement) bool { return r.applies(u) }) {
		for _, object := range u.objects[r.on] {
			for _, id := range r.ids {
				all = append(all, Privilege{ID: id, Feature: r.feature, Object: object.path, Role: string(r.on), Doubt: r.doubt, ref: object.ref})
			}
		}
	}
	return all
}

// Lacks returns the privileges that the account does not have, in two requests.
func (v *Visit) Lacks(ctx context.Context, wanted []Privilege) ([]Privilege, error) {
	const action = "asking for the account's privileges"
	content := v.c.vim.ServiceContent
	props, err := v.c.read(ctx, *content.SessionManager, "currentSession")
	if err != nil {
		return nil, explain(action, err)
	}
	request := &types.HasPrivilegeOnEntities{This: *content.AuthorizationManager, SessionId: get[types.UserSession](props, "currentSession").Key}
	if request.SessionId == "" {
		return nil, explain(action, errors.New("the session has ended"))
	}
	for _, p := range wanted {
		if !slices.Contains(request.Entity, p.ref) {
			request.Entity = append(request.Entity, p.ref)
		}
		if !slices.Contains(request.PrivId, p.ID) {
			request.PrivId = append(request.PrivId, p.ID)
		}
	}
	res, err := methods.HasPrivilegeOnEntities(ctx, v.c.vim, request)
	if err != nil {
		return nil, explain(action, err)
	}
	granted := map[Privilege]bool{}
	for _, object := range res.Returnval {
		for _, p := range object.PrivAvailability {
			granted[Privilege{ID: p.PrivId, ref: object.Entity}] = p.IsGranted
		}
	}
	return filter(wanted, func(p Privilege) bool { return !granted[Privilege{ID: p.ID, ref: p.ref}] }), nil
}
