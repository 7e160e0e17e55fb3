// Package ast holds the syntax trees of CQL, as Cassandra 5.0 defines the language.
//
// A tree says what was written and knows nothing of the schema. Names are as the schema stores them: folded to lower
// case unless they were quoted, and without the quotes. Trees are immutable once parsed.
package ast

// Statement is a pointer to one of this package's statement types.
type Statement interface{ statement() }

// Name names a table, view, index, type or function. Keyspace is empty if the statement gave none.
type Name struct {
	Keyspace, Name string
}

// String returns the name without quotes, as error messages show it.
func (n Name) String() string {
	if n.Keyspace == "" {
		return n.Name
	}
	return n.Keyspace + "." + n.Name
}

// Use is USE keyspace.
type Use struct{ Keyspace string }

// Unsupported is a statement of Cassandra's that parses and is always refused.
type Unsupported struct {
	// Feature is "User-defined functions", "User-defined aggregates", "Triggers" or "Certificate identities".
	Feature string
	// Dropped is "Function", "Aggregate", "Trigger" or "Identity" if the statement drops one, which cannot exist.
	Dropped  string
	IfExists bool
	// Name is that of what is dropped. A trigger has its table's keyspace.
	Name Name
	// Detail is what stands after the name in a refusal: the types of a function's arguments, or a trigger's table.
	Detail string
}

func (*Use) statement()         {}
func (*Unsupported) statement() {}
