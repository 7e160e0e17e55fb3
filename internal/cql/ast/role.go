package ast

// RoleStatement is a statement about roles or permissions. The USER statements parse to their ROLE equivalents.
type RoleStatement interface {
	Statement
	roleStatement()
}

// concernsRoles makes a RoleStatement of the type that embeds it.
type concernsRoles struct{}

func (concernsRoles) statement()     {}
func (concernsRoles) roleStatement() {}

// RoleOptions holds what a statement sets; nil leaves an option alone.
type RoleOptions struct {
	Password, HashedPassword *string
	Superuser, Login         *bool
	Options                  map[string]string
	// Datacenters and CIDRs are empty but not nil for ACCESS TO ALL DATACENTERS and ACCESS FROM ALL CIDRS.
	Datacenters, CIDRs []string
}

// CreateRole is CREATE ROLE.
type CreateRole struct {
	concernsRoles
	Name        string
	IfNotExists bool
	RoleOptions
}

// AlterRole is ALTER ROLE.
type AlterRole struct {
	concernsRoles
	Name     string
	IfExists bool
	RoleOptions
}

// DropRole is DROP ROLE.
type DropRole struct {
	concernsRoles
	Name     string
	IfExists bool
}

// GrantRole is GRANT role TO grantee, or REVOKE role FROM grantee.
type GrantRole struct {
	concernsRoles
	Revoke        bool
	Role, Grantee string
}

// ResourceKind is a kind of thing that permissions apply to.
type ResourceKind uint8

// The kinds.
const (
	AllKeyspaces ResourceKind = iota
	KeyspaceResource
	// AllTables is ALL TABLES IN KEYSPACE.
	AllTables
	TableResource
	AllRoles
	RoleResource
	// FunctionResource and MBeanResource cover every form that names functions or MBeans.
	FunctionResource
	MBeanResource
)

// Resource is what follows ON. A keyspace's name is in Name.Keyspace, and a role's in Name.Name.
type Resource struct {
	Kind ResourceKind
	Name Name
}

// GrantPermissions is GRANT or REVOKE of permissions.
type GrantPermissions struct {
	concernsRoles
	Revoke bool
	// Permissions are in upper case, as written, and nil for ALL. Some may not apply to the resource.
	Permissions []string
	Resource    Resource
	Grantee     string
}

// ListPermissions is LIST permissions.
type ListPermissions struct {
	concernsRoles
	Permissions []string
	// Resource is nil without ON, and Of is empty without OF.
	Resource    *Resource
	Of          string
	NoRecursive bool
}

// ListRoles is LIST ROLES or LIST USERS.
type ListRoles struct {
	concernsRoles
	Users       bool
	Of          string
	NoRecursive bool
}
