package worker

/*
#include <stdint.h>
#include <stdlib.h>

void mantoScanBind(void *info);
void mantoScanInit(void *info);
void mantoScanNext(void *info, void *chunk);
void mantoRelease(void *data);
*/
import "C"

import (
	"errors"
	"io"
	"runtime"
	"runtime/cgo"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/vector"
)

func registerScan(conn duckdb.Connection) error {
	function, integer := duckdb.CreateTableFunction(), duckdb.CreateLogicalType(duckdb.TypeBigInt)
	defer duckdb.DestroyTableFunction(&function)
	defer duckdb.DestroyLogicalType(&integer)
	duckdb.TableFunctionSetName(function, ipc.ScanFunction)
	duckdb.TableFunctionAddParameter(function, integer)
	duckdb.TableFunctionSupportsProjectionPushdown(function, true)
	duckdb.TableFunctionSetBind(function, C.mantoScanBind)
	duckdb.TableFunctionSetInit(function, C.mantoScanInit)
	duckdb.TableFunctionSetFunction(function, C.mantoScanNext)
	if duckdb.RegisterTableFunction(conn, function) != duckdb.StateSuccess {
		return errors.New("DuckDB refused the scan function")
	}
	return nil
}

// retain returns C memory that stands for a Go value, until mantoRelease.
func retain(value any) unsafe.Pointer {
	data := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(data) = cgo.NewHandle(value)
	return data
}

func retained(data unsafe.Pointer) any { return (*cgo.Handle)(data).Value() }

//export mantoRelease
func mantoRelease(data unsafe.Pointer) {
	if scan, ok := retained(data).(*scan); ok && scan.conn != nil {
		scan.conn.Close()
	}
	(*cgo.Handle)(data).Delete()
	C.free(data)
}

// boundInput is one use of an input in a statement.
type boundInput struct {
	session *session
	index   int
}

//export mantoScanBind
func mantoScanBind(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	var client duckdb.ClientContext
	duckdb.TableFunctionGetClientContext(info, &client)
	found, _ := sessions.Load(connectionID(client))
	argument := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&argument)
	s, _ := found.(*session)
	index := int(duckdb.GetInt64(argument))
	if s == nil || index < 0 || index >= len(s.request.Inputs) {
		duckdb.BindSetError(info, "the statement has no such input")
		return
	}
	input := s.request.Inputs[index]
	for _, column := range input.Columns {
		logical := vector.LogicalType(column.Type, column.Shape)
		duckdb.BindAddResultColumn(info, column.Name, logical)
		duckdb.DestroyLogicalType(&logical)
	}
	if input.EstimatedRows > 0 {
		duckdb.BindSetCardinality(info, duckdb.IdxT(input.EstimatedRows), false)
	}
	duckdb.BindSetBindData(info, retain(boundInput{s, index}), C.mantoRelease)
}

// scan is one pass over an input. DuckDB's threads take turns to receive a batch, and fill their chunks in parallel.
type scan struct {
	boundInput
	columns []int

	mutex sync.Mutex // Guards what follows.
	// conn opens when the first rows are wanted, so that the node reads nothing for a part of a query that never runs.
	conn *ipc.Conn
	err  error
}

//export mantoScanInit
func mantoScanInit(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	s := &scan{boundInput: retained(duckdb.InitGetBindData(info)).(boundInput)}
	for i := range duckdb.InitGetColumnCount(info) {
		s.columns = append(s.columns, int(duckdb.InitGetColumnIndex(info, i)))
	}
	duckdb.InitSetMaxThreads(info, duckdb.IdxT(runtime.GOMAXPROCS(0)))
	duckdb.InitSetInitData(info, retain(s), C.mantoRelease)
}

func (s *scan) receive(buffer ipc.Batch) (batch ipc.Batch, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.conn == nil && s.err == nil {
		if s.conn, s.err = s.session.link.Open(); s.err == nil {
			s.err = s.conn.Send(ipc.Scan{Request: s.session.request.ID, Input: s.index, Columns: s.columns})
		}
	}
	if s.err == nil {
		batch, s.err = s.conn.ReceiveBatch(buffer)
	}
	return batch, s.err
}

// scratch is the memory in which a batch is turned from rows into columns.
type scratch struct {
	batch  ipc.Batch
	values [][]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

//export mantoScanNext
func mantoScanNext(pointer, output unsafe.Pointer) {
	info, chunk := duckdb.FunctionInfo{Ptr: pointer}, duckdb.DataChunk{Ptr: output}
	s, memory := retained(duckdb.FunctionGetInitData(info)).(*scan), scratches.Get().(*scratch)
	defer scratches.Put(memory)
	batch, err := s.receive(memory.batch)
	if err != nil {
		if !errors.Is(err, io.EOF) {
			duckdb.FunctionSetError(info, scanFailure+err.Error())
		}
		return
	}
	rows, cells := batch.Rows(), batch.Cells()
	if memory.batch = batch; len(memory.values) < rows*len(s.columns) {
		memory.values = make([][]byte, rows*len(s.columns))
	}
	for row := range rows {
		for i := range s.columns {
			memory.values[i*rows+row] = cells.Next()
		}
	}
	for i, index := range s.columns {
		column := s.session.request.Inputs[s.index].Columns[index]
		into := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
		if err := vector.TryFill(into, column.Type, column.Shape, memory.values[i*rows:][:rows]); err != nil {
			duckdb.FunctionSetError(info, err.Error())
			return
		}
	}
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
}
