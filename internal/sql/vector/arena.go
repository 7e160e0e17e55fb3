package vector

/*
#include <stddef.h>
#include <stdint.h>

// The bindings lack these. Their own call for the job throws at DuckDB's memory limit, which would end the process.
int duckdb_v2_vector_get_arena(void *vector, void **arena, void **error);
int duckdb_v2_arena_allocate(void *arena, uint64_t length, uint8_t **bytes, void **error);

static uint8_t *mantoAllocate(void *vector, uint64_t length) {
	void *arena;
	uint8_t *bytes;
	if (duckdb_v2_vector_get_arena(vector, &arena, NULL) || duckdb_v2_arena_allocate(arena, length, &bytes, NULL)) {
		return NULL;
	}
	return bytes;
}
*/
import "C"

import (
	"errors"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// ErrOutOfMemory says that DuckDB is at its memory limit.
var ErrOutOfMemory = errors.New("out of memory for the rows that the query reads")

// outOfMemory unwinds Fill from any depth of nested values.
type outOfMemory struct{}

// allocate returns bytes that live as long as a vector of texts does.
func allocate(vec duckdb.Vector, size int) []byte {
	if size == 0 {
		return nil
	}
	bytes := C.mantoAllocate(vec.Ptr, C.uint64_t(size))
	if bytes == nil {
		panic(outOfMemory{})
	}
	return unsafe.Slice((*byte)(bytes), size)
}

// TryFill is Fill for values that may need memory beyond the vector's own.
func TryFill(vec duckdb.Vector, t *cqltype.Type, shape sqltype.Shape, values [][]byte) (err error) {
	defer func() {
		if cause := recover(); cause == (outOfMemory{}) {
			err = ErrOutOfMemory
		} else if cause != nil {
			panic(cause)
		}
	}()
	Fill(vec, t, shape, values)
	return nil
}
