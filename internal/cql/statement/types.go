package statement

import (
	"maps"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// ResolveType checks a written type and finds its user types in the given keyspace.
func (s Scope) ResolveType(written *ast.Type, keyspace string) (*cqltype.Type, error) {
	return typeResolver{s, keyspace}.resolve(written, false)
}

type typeResolver struct {
	scope    Scope
	keyspace string
}

// resolve is told whether an enclosing type is frozen, which freezes all inside it.
func (r typeResolver) resolve(written *ast.Type, frozen bool) (*cqltype.Type, error) {
	frozen = frozen || written.Frozen
	switch written.Kind {
	case ast.NativeType:
		return cqltype.Scalar(written.Name.Name), nil
	case ast.CustomType:
		return scalarOfClass(written.Name.Name)
	case ast.UserType:
		return r.userType(written.Name, frozen)
	}
	if err := checkElements(written, frozen); err != nil {
		return nil, err
	}
	elems := make([]*cqltype.Type, len(written.Elems))
	for i, elem := range written.Elems {
		var err error
		if elems[i], err = r.resolve(elem, true); err != nil {
			return nil, err
		}
	}
	switch written.Kind {
	case ast.ListType:
		return &cqltype.Type{Kind: cqltype.KindList, Elems: elems, Frozen: frozen}, nil
	case ast.SetType:
		return &cqltype.Type{Kind: cqltype.KindSet, Elems: elems, Frozen: frozen}, nil
	case ast.MapType:
		return &cqltype.Type{Kind: cqltype.KindMap, Elems: elems, Frozen: frozen}, nil
	case ast.TupleType:
		return cqltype.TupleOf(elems...), nil
	}
	return cqltype.VectorOf(elems[0], written.Dimension), nil
}

// maxVectorDimension bounds the memory that one value of a declared type can claim.
const maxVectorDimension = 1 << 16

func checkElements(written *ast.Type, frozen bool) error {
	isCollection := written.Kind != ast.TupleType && written.Kind != ast.VectorType
	for _, elem := range written.Elems {
		switch {
		case elem.Is("counter") && written.Kind == ast.TupleType:
			return cqlerr.Invalidf("Counters are not allowed inside tuples")
		case elem.Is("counter") && isCollection:
			return cqlerr.Invalidf("Counters are not allowed inside collections: %s", written)
		case !isCollection || frozen || elem.Frozen:
		case elem.Kind == ast.UserType:
			return cqlerr.Invalidf("Non-frozen UDTs are not allowed inside collections: %s. Write frozen<%s>", written, elem)
		case elem.Kind == ast.ListType || elem.Kind == ast.SetType || elem.Kind == ast.MapType:
			return cqlerr.Invalidf("Non-frozen collections are not allowed inside collections: %s. Write frozen<%s>", written, elem)
		}
	}
	switch {
	case written.Kind == ast.SetType && written.Elems[0].Is("duration"):
		return cqlerr.Invalidf("Durations are not allowed inside sets: %s", written)
	case written.Kind == ast.MapType && written.Elems[0].Is("duration"):
		return cqlerr.Invalidf("Durations are not allowed as map keys: %s", written)
	case written.Kind == ast.VectorType && written.Dimension <= 0:
		return cqlerr.Invalidf("vectors may only have positive dimensions; given %d", written.Dimension)
	case written.Dimension > maxVectorDimension:
		return cqlerr.Invalidf("vectors may have at most %d dimensions; given %d", maxVectorDimension, written.Dimension)
	}
	return nil
}

func (r typeResolver) userType(name ast.Name, frozen bool) (*cqltype.Type, error) {
	if name.Keyspace != "" && name.Keyspace != r.keyspace {
		return nil, cqlerr.Invalidf("Statement on keyspace %s cannot refer to a user type in keyspace %s; "+
			"user types can only be used in the keyspace they are defined in", r.keyspace, name.Keyspace)
	}
	known := map[string]*cqltype.Type{}
	if keyspace := r.scope.Schema.Keyspaces[r.keyspace]; keyspace != nil {
		if found := keyspace.Types[name.Name]; found != nil && frozen {
			return found.Freeze(), nil
		} else if found != nil {
			return found, nil
		}
		maps.Copy(known, keyspace.Types)
	}
	for _, scalar := range cqltype.Scalars() {
		known[scalar.String()] = scalar
	}
	advice := cqlerr.Suggest(name.Name, maps.Keys(known))
	if ours, ok := foreignTypes[name.Name]; ok {
		advice = ". Did you mean " + ours + "?"
	}
	return nil, cqlerr.Invalidf("Unknown type %s.%s%s", r.keyspace, name.Name, advice)
}

// foreignTypes maps what people bring from other databases to the CQL type that they want.
var foreignTypes = map[string]string{
	"integer": "int", "long": "bigint", "string": "text", "bool": "boolean", "datetime": "timestamp",
	"timestamptz": "timestamp", "numeric": "decimal", "real": "float", "bytea": "blob",
}

// scalarOfClass finds the type that one of Cassandra's marshal classes implements.
func scalarOfClass(written string) (*cqltype.Type, error) {
	class := written
	if !strings.Contains(class, ".") {
		class = "org.apache.cassandra.db.marshal." + class
	}
	if strings.HasSuffix(class, ".marshal.LexicalUUIDType") {
		return cqltype.UUID, nil
	}
	for _, scalar := range cqltype.Scalars() {
		if scalar.JavaName() == class {
			return scalar, nil
		}
	}
	return nil, cqlerr.Syntaxf("Error setting type %s: Unable to find abstract-type class '%s'. "+
		"Custom types are not supported: use a CQL type, or blob", written, class)
}
