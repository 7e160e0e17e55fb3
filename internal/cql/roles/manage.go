package roles

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

const maxNameLength = 256

func (c *call) create(tree *ast.CreateRole) error {
	if err := c.need(schema.Create, auth.Resource{Kind: auth.AllRoles}); err != nil {
		return err
	}
	switch exists := c.Roles[tree.Name] != nil; {
	case tree.Superuser != nil && *tree.Superuser && !c.rights.Superuser:
		return unauthorized("Only superusers can create a role with superuser status")
	case tree.Name == "":
		return cqlerr.Invalidf("Role name can't be an empty string")
	case len(tree.Name) > maxNameLength:
		return cqlerr.Invalidf("Role name can't be longer than %d bytes", maxNameLength)
	case exists && tree.IfNotExists:
		return nil
	case exists:
		return cqlerr.Invalidf("%s already exists", tree.Name)
	}
	role := new(auth.Role)
	if err := apply(&tree.RoleOptions, role); err != nil {
		return err
	}
	if created := auth.OnRole(tree.Name); !c.rights.Superuser {
		c.Roles[c.caller].Give(created, created.Permissions()...)
	}
	c.change = fmt.Sprintf("CREATE ROLE %s: superuser %t, login %t", tree.Name, role.Superuser, role.Login)
	return c.Add(tree.Name, role)
}

func (c *call) alter(tree *ast.AlterRole) error {
	onlyPassword := tree.Login == nil && tree.Superuser == nil && tree.Options == nil
	switch {
	case onlyPassword && tree.Password == nil && tree.HashedPassword == nil && tree.Datacenters == nil && tree.CIDRs == nil:
		return cqlerr.Invalidf("ALTER [ROLE|USER] can't be empty")
	case tree.Superuser != nil && slices.Contains(c.Held(c.caller), tree.Name):
		return unauthorized("You aren't allowed to alter your own superuser status or that of a role granted to you")
	case c.rights.Superuser:
	case tree.Superuser != nil || c.Rights(tree.Name).Superuser:
		return unauthorized("Only superusers are allowed to alter superuser status, or a role that has it")
	case tree.Name == c.caller && tree.Login != nil:
		return unauthorized("You aren't allowed to alter LOGIN of your own role, only its password")
	case tree.Name == c.caller && !onlyPassword:
		return unauthorized("You aren't allowed to alter OPTIONS of your own role, only its password")
	case tree.Name != c.caller:
		if err := c.need(schema.Alter, auth.OnRole(tree.Name)); err != nil {
			return err
		}
	}
	role := c.Roles[tree.Name]
	if role == nil && tree.IfExists {
		return nil
	} else if role == nil {
		return missing(tree.Name)
	}
	if err := apply(&tree.RoleOptions, role); err != nil {
		return err
	}
	c.change = fmt.Sprintf("ALTER ROLE %s: superuser %t, login %t, options %v, new password %t",
		tree.Name, role.Superuser, role.Login, role.Share.Options(), tree.Password != nil || tree.HashedPassword != nil)
	return nil
}

func apply(options *ast.RoleOptions, role *auth.Role) (err error) {
	switch {
	case len(options.Datacenters) > 0 || len(options.CIDRs) > 0:
		return cqlerr.Invalidf("Roles cannot be limited to datacenters or CIDR groups; use a firewall")
	case role.External && (options.Password != nil || options.HashedPassword != nil):
		return cqlerr.Invalidf("This role's password is kept by the LDAP server")
	case options.Password != nil:
		role.Password, err = auth.NewPassword(*options.Password)
	case options.HashedPassword != nil:
		role.Password, err = auth.ImportPassword(*options.HashedPassword)
	}
	if options.Superuser != nil {
		role.Superuser = *options.Superuser
	}
	if options.Login != nil {
		role.Login = *options.Login
	}
	if err == nil && options.Options != nil {
		role.Share, err = auth.ParseShare(options.Options)
	}
	return err
}

func (c *call) drop(tree *ast.DropRole) error {
	if err := c.need(schema.Drop, auth.OnRole(tree.Name)); err != nil {
		return err
	}
	switch {
	case c.Rights(tree.Name).Superuser && !c.rights.Superuser:
		return unauthorized("Only superusers can drop a role with superuser status")
	case tree.Name == c.caller:
		return cqlerr.Invalidf("Cannot DROP primary role for current login")
	case c.Roles[tree.Name] != nil:
		c.Remove(tree.Name)
		c.change = "DROP ROLE " + tree.Name
	case !tree.IfExists:
		return missing(tree.Name)
	}
	return nil
}

func (c *call) grantRole(tree *ast.GrantRole) error {
	if err := c.need(schema.Authorize, auth.OnRole(tree.Role)); err != nil {
		return err
	}
	switch grantee := c.Roles[tree.Grantee]; {
	case c.Roles[tree.Role] == nil:
		return missing(tree.Role)
	case grantee == nil:
		return missing(tree.Grantee)
	case c.Rights(tree.Role).Superuser && !c.rights.Superuser:
		return unauthorized("Only superusers can grant or revoke a role with superuser status")
	case grantee.External:
		return cqlerr.Invalidf("%s gets its roles from its LDAP groups", tree.Grantee)
	case tree.Revoke && !slices.Contains(grantee.MemberOf, tree.Role):
		return cqlerr.Invalidf("%s is not a member of %s", tree.Grantee, tree.Role)
	case tree.Revoke:
		grantee.MemberOf = slices.DeleteFunc(grantee.MemberOf, func(role string) bool { return role == tree.Role })
		c.change = "REVOKE " + tree.Role + " FROM " + tree.Grantee
	case slices.Contains(c.Held(tree.Grantee), tree.Role):
		return cqlerr.Invalidf("%s is a member of %s", tree.Grantee, tree.Role)
	case slices.Contains(c.Held(tree.Role), tree.Grantee):
		return cqlerr.Invalidf("%s is a member of %s", tree.Role, tree.Grantee)
	default:
		grantee.MemberOf = append(grantee.MemberOf, tree.Role)
		c.change = "GRANT " + tree.Role + " TO " + tree.Grantee
	}
	return nil
}

func (c *call) grantPermissions(tree *ast.GrantPermissions) error {
	on, err := c.resolve(tree.Resource)
	if err != nil {
		return err
	}
	permissions := among(on.Permissions(), tree.Permissions)
	if err := c.checkGrant(tree, on, permissions); err != nil {
		return err
	}
	grantee, name := c.Roles[tree.Grantee], on.Name(c.scope.Schema)
	if grantee == nil {
		return missing(tree.Grantee)
	}
	change, verb, unchangedPhrase := grantee.Give, "GRANT", "was already granted"
	if tree.Revoke {
		change, verb, unchangedPhrase = grantee.Take, "REVOKE", "was not granted"
	}
	if unchanged := change(on, permissions...); len(unchanged) > 0 && tree.Permissions != nil {
		c.out.Warnings = append(c.out.Warnings, fmt.Sprintf("Role '%s' %s %s on %s", tree.Grantee, unchangedPhrase, joined(unchanged), name))
	}
	c.change = fmt.Sprintf("%s %s on %s for %s", verb, joined(permissions), name, tree.Grantee)
	return nil
}

func (c *call) checkGrant(tree *ast.GrantPermissions, on auth.Resource, permissions []schema.Permission) error {
	keyspace := c.scope.Schema.Keyspaces[tree.Resource.Name.Keyspace]
	changes := func(p schema.Permission) bool { return p != schema.Select && p != schema.Alter }
	switch {
	case len(permissions) == 0 && isOfRoles(on):
		return cqlerr.Syntaxf("Resource type RoleResource does not support any of the requested permissions")
	case len(permissions) == 0:
		return cqlerr.Syntaxf("Resource type DataResource does not support any of the requested permissions")
	case c.scope.Strict && !tree.Revoke && keyspace != nil && keyspace.System && !keyspace.Virtual &&
		slices.ContainsFunc(permissions, changes):
		return unauthorized("Granting permissions on system keyspaces is strictly limited, this operation is not permitted")
	}
	for _, permission := range append([]schema.Permission{schema.Authorize}, permissions...) {
		if !c.rights.Has(permission, on) {
			return unauthorized("User %s has no %s permission on %s or any of its parents", c.caller, permission, on.Name(c.scope.Schema))
		}
	}
	return nil
}

func isOfRoles(on auth.Resource) bool { return on.Kind == auth.AllRoles || on.Kind == auth.OneRole }

func (c *call) resolve(resource ast.Resource) (auth.Resource, error) {
	keyspace, table := resource.Name.Keyspace, resource.Name.Name
	switch resource.Kind {
	case ast.AllRoles:
		return auth.Resource{Kind: auth.AllRoles}, nil
	case ast.RoleResource:
		if c.Roles[table] == nil {
			return auth.Resource{}, cqlerr.Invalidf("Resource <role %s> doesn't exist", table)
		}
		return auth.OnRole(table), nil
	case ast.FunctionResource, ast.MBeanResource:
		return auth.Resource{}, cqlerr.Invalidf("There are no user-defined functions or MBeans to have permissions on")
	case ast.TableResource:
		var err error
		if keyspace, err = c.scope.KeyspaceOf(resource.Name); err != nil {
			return auth.Resource{}, err
		}
	}
	on, exists := auth.OnData(c.scope.Schema, keyspace, table)
	if !exists && table == "" {
		return on, cqlerr.Invalidf("Resource <keyspace %s> doesn't exist%s", keyspace, c.scope.KeyspaceAdvice(keyspace))
	} else if !exists {
		return on, cqlerr.Invalidf("Resource <table %s.%s> doesn't exist%s", keyspace, table, c.scope.TableAdvice(keyspace, table))
	}
	if resource.Kind == ast.AllTables {
		on.Kind = auth.AllTables
	}
	return on, nil
}
