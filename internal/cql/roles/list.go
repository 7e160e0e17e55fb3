package roles

import (
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

var (
	optionsType    = cqltype.MapOf(cqltype.Text, cqltype.Text)
	allDatacenters = []byte("ALL")
)

// listed returns the roles that a LIST covers, in order. Without DESCRIBE a caller sees only the roles that it holds.
func (c *call) listed(of string, recursive bool, subject string) ([]string, error) {
	if of == "" && c.rights.Has(schema.Describe, auth.Resource{Kind: auth.AllRoles}) {
		return slices.Sorted(maps.Keys(c.Roles)), nil
	}
	if of == "" {
		of = c.caller
	}
	switch {
	case !slices.Contains(c.Held(c.caller), of) && !c.rights.Has(schema.Describe, auth.OnRole(of)):
		return nil, unauthorized("You are not authorized to view %s", subject)
	case c.Roles[of] == nil:
		return nil, cqlerr.Invalidf("<role %s> doesn't exist", of)
	case recursive:
		return slices.Sorted(slices.Values(c.Held(of))), nil
	}
	return slices.Sorted(slices.Values(append([]string{of}, c.Roles[of].MemberOf...))), nil
}

func (c *call) listRoles(tree *ast.ListRoles) error {
	names, err := c.listed(tree.Of, !tree.NoRecursive, "roles granted to "+tree.Of)
	if tree.Users {
		c.out.Columns = columns("users", "name super datacenters", cqltype.Text, cqltype.Boolean, cqltype.Text)
	} else {
		c.out.Columns = columns("roles", "role super login options datacenters",
			cqltype.Text, cqltype.Boolean, cqltype.Boolean, optionsType, cqltype.Text)
	}
	for _, name := range names {
		if role := c.Roles[name]; !tree.Users {
			c.out.AddRow([]byte(name), cqltype.EncodeBool(role.Superuser), cqltype.EncodeBool(role.Login), options(role), allDatacenters)
		} else if role.Login {
			c.out.AddRow([]byte(name), cqltype.EncodeBool(c.Rights(name).Superuser), allDatacenters)
		}
	}
	return err
}

func options(role *auth.Role) []byte {
	var parts [][]byte
	for name, value := range role.Share.Options() {
		parts = append(parts, []byte(name), []byte(value))
	}
	return optionsType.Pack(nil, optionsType.Sort(parts))
}

func (c *call) listPermissions(tree *ast.ListPermissions) error {
	var wanted []auth.Resource
	if tree.Resource != nil {
		on, err := c.resolve(*tree.Resource)
		if err != nil {
			return err
		}
		for found := true; found; on, found = on.Parent() {
			if wanted = append(wanted, on); tree.NoRecursive {
				break
			}
		}
	}
	if tree.Of == "" && !c.rights.Has(schema.Describe, auth.Resource{Kind: auth.AllRoles}) {
		return unauthorized("You are not authorized to view everyone's permissions. Add OF %s to see your own", c.caller)
	}
	names, err := c.listed(tree.Of, true, tree.Of+"'s permissions")
	c.out.Columns = columns("permissions", "role username resource permission", cqltype.Text, cqltype.Text, cqltype.Text, cqltype.Text)
	for _, name := range names {
		grants, resources := c.Roles[name].Grants, map[string]auth.Resource{}
		for _, grant := range grants {
			if resource := grant.On.Name(c.scope.Schema); resource != "" && (wanted == nil || slices.Contains(wanted, grant.On)) {
				resources[resource] = grant.On
			}
		}
		inOrder := func(a, b string) int { return strings.Compare(pathOf(resources[a], a), pathOf(resources[b], b)) }
		for _, resource := range slices.SortedFunc(maps.Keys(resources), inOrder) {
			for _, permission := range among(resources[resource].Permissions(), tree.Permissions) {
				if slices.Contains(grants, auth.Grant{Permission: permission, On: resources[resource]}) {
					c.out.AddRow([]byte(name), []byte(name), []byte(resource), []byte(permission))
				}
			}
		}
	}
	return err
}

// pathOf orders resources as Cassandra lists them: data before roles, and each after its parent.
func pathOf(on auth.Resource, name string) string {
	last := strings.TrimSuffix(name[strings.LastIndexByte(name, ' ')+1:], ">")
	switch on.Kind {
	case auth.AllKeyspaces:
		return "data"
	case auth.AllTables:
		return "data/" + last + ".*"
	case auth.AllRoles, auth.OneRole:
		return "roles/" + on.Role
	}
	return "data/" + last
}

// among returns the permissions that a statement has named; nil names all.
func among(permissions []schema.Permission, named []string) []schema.Permission {
	return slices.DeleteFunc(permissions, func(p schema.Permission) bool { return named != nil && !slices.Contains(named, string(p)) })
}

func joined(permissions []schema.Permission) string {
	names := make([]string, len(permissions))
	for i, permission := range permissions {
		names[i] = string(permission)
	}
	return strings.Join(names, ", ")
}

func columns(table, names string, types ...*cqltype.Type) (list []statement.Column) {
	for i, name := range strings.Fields(names) {
		list = append(list, statement.Column{Keyspace: "system_auth", Table: table, Name: name, Type: types[i]})
	}
	return list
}
