package wire

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
)

const classPackage = "org.apache.cassandra.db.marshal."

// parseClass is the inverse of Type.JavaName. It returns nil for a name that it cannot read.
func parseClass(class string, depth int) *cqltype.Type {
	name, inner, _ := strings.Cut(strings.TrimSpace(class), "(")
	for _, scalar := range cqltype.Scalars() {
		if name == scalar.JavaName() {
			return scalar
		}
	}
	args, t := splitArguments(strings.TrimSuffix(inner, ")")), &cqltype.Type{}
	switch name, count := strings.TrimPrefix(name, classPackage), len(args); {
	case depth > maxTypeDepth:
		return nil
	case name == "FrozenType" && count == 1:
		return parseClass(args[0], depth+1)
	case name == "ListType" && count == 1:
		t.Kind = cqltype.KindList
	case name == "SetType" && count == 1:
		t.Kind = cqltype.KindSet
	case name == "MapType" && count == 2:
		t.Kind = cqltype.KindMap
	case name == "TupleType":
		t.Kind = cqltype.KindTuple
	case name == "VectorType" && count == 2:
		t.Dimension, _ = strconv.Atoi(strings.TrimSpace(args[1]))
		t.Kind, args = cqltype.KindVector, args[:1]
	case name == "UserType" && count > 2:
		t.Kind, t.Keyspace, t.Name, args = cqltype.KindUser, args[0], unhex(args[1]), args[2:]
	default:
		return nil
	}
	for _, arg := range args {
		if t.Kind == cqltype.KindUser {
			field, fieldType, _ := strings.Cut(arg, ":")
			t.Fields, arg = append(t.Fields, unhex(field)), fieldType
		}
		elem := parseClass(arg, depth+1)
		if elem == nil {
			return nil
		}
		t.Elems = append(t.Elems, elem)
	}
	return t
}

func splitArguments(list string) (args []string) {
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			args, start = append(args, list[start:i]), i+1
		}
	}
	return append(args, list[start:])
}

func unhex(digits string) string {
	name, _ := hex.DecodeString(strings.TrimSpace(digits))
	return string(name)
}
