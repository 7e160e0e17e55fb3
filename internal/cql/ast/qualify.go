package ast

import "cmp"

// In returns a copy of the type in which each user type that names no keyspace has this one.
func (t *Type) In(keyspace string) *Type {
	qualified := *t
	if t.Kind == UserType {
		qualified.Name.Keyspace = cmp.Or(t.Name.Keyspace, keyspace)
	}
	qualified.Elems = make([]*Type, len(t.Elems))
	for i, elem := range t.Elems {
		qualified.Elems[i] = elem.In(keyspace)
	}
	return &qualified
}
