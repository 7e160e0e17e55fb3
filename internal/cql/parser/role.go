package parser

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
)

func (p *parser) roleName() string {
	if p.token.Kind == String {
		return p.advance().Value()
	}
	return p.objectName("role")
}

// userName keeps the case of an unquoted name, as Cassandra does in the USER statements alone.
func (p *parser) userName() string {
	token := p.token
	if token.Kind == QuotedName {
		p.refuse("Quoted strings are are not supported for user names and USER is deprecated, please use ROLE")
	}
	if name := p.roleName(); token.Kind == String {
		return name
	}
	return token.Text
}

func (p *parser) createRole() *ast.CreateRole {
	return &ast.CreateRole{IfNotExists: p.ifNotExists(), Name: p.roleName(), RoleOptions: p.roleOptions()}
}

func (p *parser) createUser() *ast.CreateRole {
	s := &ast.CreateRole{IfNotExists: p.ifNotExists(), Name: p.userName(), RoleOptions: p.userOptions()}
	s.Login = new(true)
	return s
}

func (p *parser) userOptions() (options ast.RoleOptions) {
	if p.accept("with") {
		password := &options.Password
		if p.accept("hashed") {
			password = &options.HashedPassword
		}
		p.expect("password")
		*password = new(p.value(String))
	}
	if superuser := p.accept("superuser"); superuser || p.accept("nosuperuser") {
		options.Superuser = &superuser
	}
	return options
}

func (p *parser) roleOptions() (options ast.RoleOptions) {
	seen := map[string]bool{}
	for more := p.accept("with"); more; more = p.accept("and") {
		option := p.roleOption(&options)
		if seen[option] {
			p.refuse("Multiple definition for property '%s'", option)
		}
		seen[option] = true
	}
	if options.Password != nil && options.HashedPassword != nil {
		p.refuse("Options 'password' and 'hashed password' are mutually exclusive")
	}
	return options
}

// roleOption parses one option and returns its name.
func (p *parser) roleOption(options *ast.RoleOptions) string {
	switch {
	case p.accept("password", "="):
		options.Password = new(p.value(String))
		return "PASSWORD"
	case p.accept("hashed", "password", "="):
		options.HashedPassword = new(p.value(String))
		return "HASHED_PASSWORD"
	case p.accept("superuser", "="):
		options.Superuser = new(p.boolean())
		return "SUPERUSER"
	case p.accept("login", "="):
		options.Login = new(p.boolean())
		return "LOGIN"
	case p.accept("options", "="):
		options.Options = p.propertyMap()
		return "OPTIONS"
	case !p.accept("access"):
		p.noAlternative()
	case p.accept("to"):
		options.Datacenters = p.places("datacenters")
		return "DATACENTERS"
	}
	p.expect("from")
	options.CIDRs = p.places("cidrs")
	return "CIDRS"
}

func (p *parser) boolean() bool {
	if !p.token.Is("true") && !p.token.Is("false") {
		p.tried = append(p.tried, aBoolean)
		p.mismatch("BOOLEAN")
	}
	return p.advance().Is("true")
}

// places parses ALL keyword, or keyword {'name', ...}.
func (p *parser) places(keyword string) []string {
	if p.accept("all", keyword) {
		return []string{}
	}
	p.expect(keyword, "{")
	names := separated(p, ",", func(p *parser) string { return p.value(String) })
	p.expect("}")
	return names
}

var permissions = []string{
	"create", "alter", "drop", "select", "modify", "authorize", "describe", "execute", "unmask", "select_masked",
}

// grant parses GRANT or REVOKE, which differ in the word before the grantee.
func (p *parser) grant(revoke bool, preposition string) ast.Statement {
	isPermission := p.token.Is("all") || slices.ContainsFunc(permissions, p.token.Is)
	if !isPermission || isName(p.token) && p.peek().Is(preposition) {
		role := p.roleName()
		p.expect(preposition)
		return &ast.GrantRole{Revoke: revoke, Role: role, Grantee: p.roleName()}
	}
	s := &ast.GrantPermissions{Revoke: revoke, Permissions: p.permissions()}
	p.expect("on")
	s.Resource = p.resource()
	p.expect(preposition)
	s.Grantee = p.roleName()
	return s
}

func (p *parser) permissions() []string {
	if p.accept("all") {
		p.accept("permissions")
		return nil
	}
	return separated(p, ",", func(p *parser) string {
		if !slices.ContainsFunc(permissions, p.token.Is) {
			p.noAlternative(permissions...)
		}
		permission := strings.ToUpper(p.advance().Text)
		p.accept("permission")
		return permission
	})
}

func (p *parser) resource() ast.Resource {
	next := p.peek()
	switch {
	case p.acceptPair("all", "keyspaces"):
		return ast.Resource{Kind: ast.AllKeyspaces}
	case p.acceptPair("all", "tables"):
		p.expect("in", "keyspace")
		return ast.Resource{Kind: ast.AllTables, Name: ast.Name{Keyspace: p.objectName("keyspace")}}
	case p.acceptPair("all", "roles"):
		return ast.Resource{Kind: ast.AllRoles}
	case p.acceptPair("all", "functions"):
		resource := ast.Resource{Kind: ast.FunctionResource}
		if p.accept("in", "keyspace") {
			resource.Name.Keyspace = p.objectName("keyspace")
		}
		return resource
	case p.acceptPair("all", "mbeans"):
		return ast.Resource{Kind: ast.MBeanResource}
	case next.Kind == String && (p.accept("mbean") || p.accept("mbeans")):
		return ast.Resource{Kind: ast.MBeanResource, Name: ast.Name{Name: p.value(String)}}
	case p.acceptKeyspace():
		return ast.Resource{Kind: ast.KeyspaceResource, Name: ast.Name{Keyspace: p.objectName("keyspace")}}
	case (isName(next) || next.Kind == String) && p.accept("role"):
		return ast.Resource{Kind: ast.RoleResource, Name: ast.Name{Name: p.roleName()}}
	case isName(next) && p.accept("function"):
		name, _ := p.signature()
		return ast.Resource{Kind: ast.FunctionResource, Name: name}
	}
	p.acceptTable()
	return ast.Resource{Kind: ast.TableResource, Name: p.tableName()}
}

func (p *parser) list() ast.Statement {
	switch {
	case p.accept("users"):
		return &ast.ListRoles{Users: true}
	case p.accept("roles"):
		return &ast.ListRoles{Of: p.listedRole(), NoRecursive: p.accept("norecursive")}
	}
	s := &ast.ListPermissions{Permissions: p.permissions()}
	if p.accept("on") {
		s.Resource = new(p.resource())
	}
	s.Of, s.NoRecursive = p.listedRole(), p.accept("norecursive")
	return s
}

func (p *parser) listedRole() string {
	if p.accept("of") {
		return p.roleName()
	}
	return ""
}
