package worker

/*
void mantoToken(void *info, void *input, void *output);
void mantoRelabel(void *info, void *input, void *output);
*/
import "C"

import (
	"fmt"
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/vector"
	"github.com/mantodb/manto/internal/token"
)

func registerScalars(conn duckdb.Connection) error {
	for _, scalar := range []struct {
		name             string
		argument, result duckdb.Type
		callback         unsafe.Pointer
	}{
		{"token", duckdb.TypeAny, duckdb.TypeBigInt, C.mantoToken},
		{ipc.ToUTCFunction, duckdb.TypeTimestampTZ, duckdb.TypeTimestamp, C.mantoRelabel},
		{ipc.FromUTCFunction, duckdb.TypeTimestamp, duckdb.TypeTimestampTZ, C.mantoRelabel},
	} {
		function := duckdb.CreateScalarFunction()
		argument, result := duckdb.CreateLogicalType(scalar.argument), duckdb.CreateLogicalType(scalar.result)
		duckdb.ScalarFunctionSetName(function, scalar.name)
		if duckdb.ScalarFunctionAddParameter(function, argument); scalar.argument == duckdb.TypeAny {
			duckdb.ScalarFunctionSetVarargs(function, argument)
		}
		duckdb.ScalarFunctionSetReturnType(function, result)
		duckdb.ScalarFunctionSetFunction(function, scalar.callback)
		state := duckdb.RegisterScalarFunction(conn, function)
		duckdb.DestroyScalarFunction(&function)
		duckdb.DestroyLogicalType(&argument)
		duckdb.DestroyLogicalType(&result)
		if state != duckdb.StateSuccess {
			return fmt.Errorf("DuckDB refused the function %s", scalar.name)
		}
	}
	return nil
}

// mantoRelabel returns the microseconds of a timestamp as they are, under the other type.
//
//export mantoRelabel
func mantoRelabel(_, input, output unsafe.Pointer) {
	chunk, target := duckdb.DataChunk{Ptr: input}, duckdb.Vector{Ptr: output}
	source, rows := duckdb.DataChunkGetVector(chunk, 0), int(duckdb.DataChunkGetSize(chunk))
	copy(unsafe.Slice((*int64)(duckdb.VectorGetData(target)), rows), unsafe.Slice((*int64)(duckdb.VectorGetData(source)), rows))
	if validity, words := duckdb.VectorGetValidity(source), (rows+63)/64; validity != nil {
		duckdb.VectorEnsureValidityWritable(target)
		copy(unsafe.Slice((*uint64)(duckdb.VectorGetValidity(target)), words), unsafe.Slice((*uint64)(validity), words))
	}
}

// mantoToken is CQL's token().
//
//export mantoToken
func mantoToken(info, input, output unsafe.Pointer) {
	tokens, err := tokensOf(duckdb.DataChunk{Ptr: input})
	if err != nil {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, err.Error())
		return
	}
	vector.Fill(duckdb.Vector{Ptr: output}, cqltype.Bigint, sqltype.Shape{}, tokens)
}

func tokensOf(chunk duckdb.DataChunk) (tokens [][]byte, err error) {
	types := make([]*cqltype.Type, duckdb.DataChunkGetColumnCount(chunk))
	for i := range types {
		// The bytes of a decimal depend on the scale that it was written with, which SQL does not keep.
		types[i] = vector.TypeOfVector(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)))
		if types[i] == nil || types[i].Contains(cqltype.KindDecimal) {
			return nil, fmt.Errorf("token() cannot take the type of argument %d in SQL", i+1)
		}
	}
	reader, rows := vector.ReadChunk(chunk)
	tokens, components := make([][]byte, rows), make([][]byte, len(types))
	for row := range tokens {
		complete := true
		for i, t := range types {
			if components[i], err = sqltype.Convert(reader.Value(i, row), t, sqltype.ToCQL(t), time.UTC); err != nil {
				return nil, err
			}
			complete = complete && components[i] != nil
		}
		if complete {
			tokens[row] = cqltype.EncodeBigint(int64(token.Of(token.AppendKey(nil, components))))
		}
	}
	return tokens, nil
}
