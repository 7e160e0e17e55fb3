// Package roles runs the statements about roles and permissions.
//
// Unlike other statements they check the caller's rights themselves, inside the update of the directory, so that the
// check and the change see the same roles.
package roles

import (
	"context"
	"fmt"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// Plan plans a statement. service is nil when authentication is off.
func Plan(tree ast.RoleStatement, scope statement.Scope, service *auth.Service) statement.Statement {
	return &roleStatement{tree, scope, service}
}

type roleStatement struct {
	tree    ast.RoleStatement
	scope   statement.Scope
	service *auth.Service
}

// call is one attempt at a statement, on one version of the directory.
type call struct {
	*auth.Directory
	scope  statement.Scope
	caller string
	rights *auth.Rights
	out    *statement.Result
	// change describes what was done, for the audit log.
	change string
}

func (*roleStatement) Signature() *statement.Signature { return &statement.Signature{} }

func (s *roleStatement) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if s.service == nil {
		return cqlerr.New(cqlerr.Unauthorized, "You have to be logged in and not anonymous to perform this request. "+
			"Authentication is off: start the node with --auth")
	}
	var c call
	attempt := func(directory *auth.Directory) error {
		out.Reset()
		c = call{Directory: directory, scope: s.scope, caller: req.Role, rights: directory.Rights(req.Role), out: out}
		return c.run(s.tree)
	}
	directory, err := s.service.Directory()
	if err != nil {
		return err
	}
	switch s.tree.(type) {
	case *ast.ListRoles, *ast.ListPermissions:
		err = attempt(directory)
	default:
		err = s.service.Update(ctx, attempt)
	}
	if err == nil && c.change != "" {
		s.service.Changed(req.Role, c.change)
	}
	return s.service.Refused(req.Role, err)
}

func (c *call) run(tree ast.RoleStatement) error {
	switch tree := tree.(type) {
	case *ast.CreateRole:
		return c.create(tree)
	case *ast.AlterRole:
		return c.alter(tree)
	case *ast.DropRole:
		return c.drop(tree)
	case *ast.GrantRole:
		return c.grantRole(tree)
	case *ast.GrantPermissions:
		return c.grantPermissions(tree)
	case *ast.ListRoles:
		return c.listRoles(tree)
	case *ast.ListPermissions:
		return c.listPermissions(tree)
	}
	return fmt.Errorf("unknown role statement %T", tree)
}

func (c *call) need(permission schema.Permission, on auth.Resource) error {
	if c.rights.Has(permission, on) {
		return nil
	}
	return unauthorized("User %s does not have sufficient privileges to perform the requested operation: it needs %s on %s",
		c.caller, permission, on.Name(c.scope.Schema))
}

func unauthorized(format string, args ...any) error {
	return cqlerr.New(cqlerr.Unauthorized, format, args...)
}

func missing(role string) error { return cqlerr.Invalidf("Role %s doesn't exist", role) }
