package vector

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// The Go bindings lack DuckDB's cast functions.
void *duckdb_create_cast_function(void);
void duckdb_cast_function_set_source_type(void *cast, void *type);
void duckdb_cast_function_set_target_type(void *cast, void *type);
void duckdb_cast_function_set_implicit_cast_cost(void *cast, int64_t cost);
void duckdb_cast_function_set_function(void *cast, void *function);
void duckdb_cast_function_set_row_error(void *info, const char *error, uint64_t row, void *output);
int duckdb_register_cast_function(void *connection, void *cast);
void duckdb_destroy_cast_function(void **cast);

bool mantoCast(void *info, uint64_t count, void *input, void *output);
*/
import "C"

import (
	"fmt"
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Costs of implicit casts, by which DuckDB chooses among the overloads of a function.
const (
	explicitOnly = -1
	nearCost     = 10
	textCost     = 150
)

// RegisterTypes adds the types timeuuid and inet to a database. They sort as they do in CQL, and cast to and from text.
func RegisterTypes(conn duckdb.Connection) error {
	for _, t := range []*cqltype.Type{cqltype.TimeUUID, cqltype.Inet} {
		logical := LogicalType(t, sqltype.Shape{})
		state := duckdb.RegisterLogicalType(conn, logical, duckdb.CreateTypeInfo{})
		duckdb.DestroyLogicalType(&logical)
		if state != duckdb.StateSuccess || !registerCast(conn, t, cqltype.Text, textCost) || !registerCast(conn, cqltype.Text, t, explicitOnly) {
			return fmt.Errorf("DuckDB refused the type %s", t)
		}
	}
	if !registerCast(conn, cqltype.TimeUUID, cqltype.UUID, nearCost) || !registerCast(conn, cqltype.UUID, cqltype.TimeUUID, nearCost) ||
		!registerCast(conn, cqltype.TimeUUID, sqltype.TimestampTZ, explicitOnly) {
		return fmt.Errorf("DuckDB refused the casts of %s", cqltype.TimeUUID)
	}
	// Without these a wrapped value would be spelled as the struct that wraps it.
	for _, t := range []*cqltype.Type{cqltype.Decimal, cqltype.Duration} {
		if !registerCast(conn, t, cqltype.Text, explicitOnly) {
			return fmt.Errorf("DuckDB refused the cast of %s", t)
		}
	}
	return nil
}

// registerCast takes a source type in its wrapped form, if it has one.
func registerCast(conn duckdb.Connection, from, to *cqltype.Type, cost int64) bool {
	source, target := LogicalType(from, sqltype.Shape{Digits: sqltype.MaxWidth + 1, Nanos: true}), LogicalType(to, sqltype.Shape{})
	defer duckdb.DestroyLogicalType(&source)
	defer duckdb.DestroyLogicalType(&target)
	cast := C.duckdb_create_cast_function()
	defer C.duckdb_destroy_cast_function(&cast)
	C.duckdb_cast_function_set_source_type(cast, source.Ptr)
	C.duckdb_cast_function_set_target_type(cast, target.Ptr)
	C.duckdb_cast_function_set_implicit_cast_cost(cast, C.int64_t(cost))
	C.duckdb_cast_function_set_function(cast, C.mantoCast)
	return C.duckdb_register_cast_function(conn.Ptr, cast) == 0
}

// TypeOfVector is TypeOf for the type of a vector.
func TypeOfVector(vec duckdb.Vector) *cqltype.Type {
	logical := duckdb.VectorGetColumnType(vec)
	defer duckdb.DestroyLogicalType(&logical)
	return TypeOf(logical)
}

//export mantoCast
func mantoCast(info unsafe.Pointer, count C.uint64_t, input, output unsafe.Pointer) C.bool {
	source, target := duckdb.Vector{Ptr: input}, duckdb.Vector{Ptr: output}
	from, to := TypeOfVector(source), TypeOfVector(target)
	reader, values, succeeded := NewReader(int(count), source), make([][]byte, count), true
	for row := range values {
		if values[row] = reader.Value(0, row); from.Kind == cqltype.KindUUID {
			// Any uuid can be compared with a timeuuid, so its version is not checked.
			continue
		}
		var err error
		if values[row], err = sqltype.Convert(values[row], from, to, time.UTC); err != nil {
			message := C.CString(err.Error())
			C.duckdb_cast_function_set_row_error(info, message, C.uint64_t(row), output)
			C.free(unsafe.Pointer(message))
			values[row], succeeded = nil, false
		}
	}
	Fill(target, to, sqltype.Shape{}, values)
	return C.bool(succeeded)
}
