package function

import (
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

const tokenName = "token"

func tokenOf(table *schema.Table) *Function {
	var params []*cqltype.Type
	for _, column := range table.PartitionKey() {
		params = append(params, column.Type)
	}
	return lenient(tokenName, cqltype.Bigint, func(args [][]byte) ([]byte, error) {
		for _, arg := range args {
			if arg == nil {
				return nil, nil
			}
		}
		key := token.AppendKey(nil, args)
		if len(key) == 0 {
			return cqltype.EncodeBigint(int64(token.Min)), nil
		}
		return cqltype.EncodeBigint(int64(token.Of(key))), nil
	}, params...)
}

func blobFunctions() []*Function {
	var functions []*Function
	add := func(typeName string, t *cqltype.Type) {
		same := func(args [][]byte) ([]byte, error) { return args[0], nil }
		functions = append(functions, withOldNames(lenient(typeName+"_as_blob", cqltype.Blob, same, t))...)
		for _, name := range []string{"blob_as_" + typeName, "blobas" + typeName} {
			functions = append(functions, lenient(name, t, func(args [][]byte) ([]byte, error) {
				if t.Validate(args[0]) != nil {
					return nil, cqlerr.Invalidf("In call to function %s, value 0x%x is not a valid binary representation for type %s",
						fullName(name), args[0], typeName)
				}
				return args[0], nil
			}, cqltype.Blob))
		}
	}
	for _, t := range cqltype.Scalars() {
		if t.Kind != cqltype.KindBlob {
			add(t.String(), t)
		}
	}
	add("varchar", cqltype.Text)
	return functions
}

func jsonGenerics() []*generic {
	text := []parameter{oneOf("text", cqltype.Text)}
	return []*generic{
		overType("to_json", anyType, toJSON), overType("tojson", anyType, toJSON),
		{name: "from_json", params: text, build: fromJSON}, {name: "fromjson", params: text, build: fromJSON},
	}
}

func toJSON(name string, t *cqltype.Type) *Function {
	return lenient(name, cqltype.Text, func(args [][]byte) ([]byte, error) {
		if isAbsent(t, args[0]) {
			return []byte("null"), nil
		}
		return t.AppendJSON(nil, args[0]), nil
	}, t)
}

func fromJSON(name string, _ []*cqltype.Type, receiver *cqltype.Type) (*Function, error) {
	if receiver == nil {
		return nil, cqlerr.Invalidf("%s() cannot be used in the selection clause of a SELECT statement", name)
	}
	var f *Function
	f = strict(name, receiver, func(args [][]byte) ([]byte, error) {
		document, err := cqltype.DecodeJSON(args[0])
		if err != nil {
			return f.explain(nil, cqlerr.Invalidf("Could not decode JSON string '%s': %v", args[0], err))
		}
		if _, isString := document.(string); isString && receiver.Kind == cqltype.KindDuration {
			return receiver.FromJSONValue(document) // Cassandra blames the request for a bad duration, not the function.
		}
		return f.explain(receiver.FromJSONValue(document))
	}, cqltype.Text)
	return f, nil
}
