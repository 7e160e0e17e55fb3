package schema

// Permission is a kind of access that a role can be granted.
type Permission string

// Cassandra's permissions.
const (
	Create       Permission = "CREATE"
	Alter        Permission = "ALTER"
	Drop         Permission = "DROP"
	Select       Permission = "SELECT"
	Modify       Permission = "MODIFY"
	Authorize    Permission = "AUTHORIZE"
	Describe     Permission = "DESCRIBE"
	Unmask       Permission = "UNMASK"
	SelectMasked Permission = "SELECT_MASKED"
)

// Access is a permission on a table, on a keyspace (Table is empty) or on all keyspaces (both are empty).
type Access struct {
	Permission      Permission
	Keyspace, Table string
}
