// Package auth knows the roles: who may log in, what each may do, and how much of the node each may take.
//
// All roles live in one metadata record, so a change to several is atomic and reaches every node with the schema.
// Permissions are checked against the current record on each request: there is no cache to wait out after a REVOKE.
package auth

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

const (
	directoryVersion = 1
	// MaxRoles bounds the directory, which every change rewrites.
	MaxRoles = 2000
)

// Directory is all roles by name.
type Directory struct {
	Version int              `json:"version"`
	Roles   map[string]*Role `json:"roles"`
}

// Role is a user or a group of users.
type Role struct {
	Superuser bool      `json:"superuser,omitempty"`
	Login     bool      `json:"login,omitempty"`
	Password  *Password `json:"password,omitempty"`
	// External marks a user of the LDAP server. Each login sets its MemberOf from its groups.
	External bool     `json:"external,omitempty"`
	MemberOf []string `json:"member_of,omitempty"`
	Grants   []Grant  `json:"grants,omitempty"`
	Share    Share    `json:"share,omitzero"`
}

// Grant is one permission on one resource.
type Grant struct {
	Permission schema.Permission `json:"permission"`
	On         Resource          `json:"on"`
}

func decodeDirectory(record []byte) (*Directory, error) {
	directory := &Directory{Version: directoryVersion, Roles: map[string]*Role{}}
	if record == nil {
		return directory, nil
	}
	if err := json.Unmarshal(record, directory); err != nil {
		return nil, fmt.Errorf("reading the roles: %w", err)
	}
	if directory.Version != directoryVersion {
		return nil, fmt.Errorf("the roles have format version %d, and this build reads only %d", directory.Version, directoryVersion)
	}
	return directory, nil
}

// Add adds a role whose name is not taken.
func (d *Directory) Add(name string, role *Role) error {
	if len(d.Roles) >= MaxRoles {
		return cqlerr.Invalidf("Cannot create more than %d roles", MaxRoles)
	}
	d.Roles[name] = role
	return nil
}

// Remove drops a role with all that refers to it, so that a later role of the same name inherits nothing.
func (d *Directory) Remove(name string) {
	delete(d.Roles, name)
	for _, role := range d.Roles {
		role.MemberOf = slices.DeleteFunc(role.MemberOf, func(other string) bool { return other == name })
		role.Grants = slices.DeleteFunc(role.Grants, func(g Grant) bool { return g.On == OnRole(name) })
	}
}

// Held returns a role and all that it is a member of, directly or not. It is empty for an unknown role.
func (d *Directory) Held(name string) []string {
	if d.Roles[name] == nil {
		return nil
	}
	held := []string{name}
	for i := 0; i < len(held); i++ {
		for _, parent := range d.Roles[held[i]].MemberOf {
			if !slices.Contains(held, parent) {
				held = append(held, parent)
			}
		}
	}
	return held
}

// Rights returns what a role may do by itself and through its memberships.
func (d *Directory) Rights(name string) *Rights {
	rights := &Rights{name: name, grants: map[Grant]bool{}}
	for _, held := range d.Held(name) {
		role := d.Roles[held]
		rights.Superuser = rights.Superuser || role.Superuser
		rights.share = rights.share.narrowedBy(role.Share)
		for _, grant := range role.Grants {
			rights.grants[grant] = true
		}
	}
	return rights
}

// Give adds permissions on a resource, and returns those that the role had already.
func (r *Role) Give(on Resource, permissions ...schema.Permission) (had []schema.Permission) {
	for _, permission := range permissions {
		if grant := (Grant{permission, on}); slices.Contains(r.Grants, grant) {
			had = append(had, permission)
		} else {
			r.Grants = append(r.Grants, grant)
		}
	}
	return had
}

// Take removes permissions on a resource, and returns those that the role did not have.
func (r *Role) Take(on Resource, permissions ...schema.Permission) (lacked []schema.Permission) {
	for _, permission := range permissions {
		if at := slices.Index(r.Grants, Grant{permission, on}); at >= 0 {
			r.Grants = slices.Delete(r.Grants, at, at+1)
		} else {
			lacked = append(lacked, permission)
		}
	}
	return lacked
}

// Rights are the permissions of one role at one moment.
type Rights struct {
	Superuser bool

	name   string
	grants map[Grant]bool
	share  Share
}

// Has reports whether the permission was granted on the resource or on one that contains it.
func (r *Rights) Has(permission schema.Permission, on Resource) bool {
	for found := true; found && !r.Superuser; on, found = on.Parent() {
		if r.grants[Grant{permission, on}] {
			return true
		}
	}
	return r.Superuser
}

// Refusal says that the role lacks a permission on the named resource.
func (r *Rights) Refusal(permission schema.Permission, resource string) error {
	if permission == schema.Superuser {
		return cqlerr.New(cqlerr.Unauthorized, "User %s is not a superuser, and only superusers are allowed to do this", r.name)
	}
	return cqlerr.New(cqlerr.Unauthorized, "User %s has no %s permission on %s or any of its parents", r.name, permission, resource)
}
