package worker

import (
	"errors"
	"sync"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/vector"
)

const (
	// An interrupt is lost if it comes between two statements, so it is repeated.
	interruptInterval = 20 * time.Millisecond
	// maxInterruptDelay is how long a cancelled statement may go on before the worker ends itself to be rid of it.
	maxInterruptDelay = 30 * time.Second
)

// session is a DuckDB connection, which serves one request: nothing that a statement leaves behind reaches another.
type session struct {
	*worker
	conn    duckdb.Connection
	id      duckdb.IdxT
	request ipc.Request
}

// sessions maps the id of a DuckDB connection to its session, for callbacks to find.
var sessions sync.Map

func (w *worker) connect() (*session, error) {
	s := &session{worker: w}
	if duckdb.Connect(w.database, &s.conn) != duckdb.StateSuccess {
		return nil, errors.New("DuckDB refused a connection")
	}
	var client duckdb.ClientContext
	duckdb.ConnectionGetClientContext(s.conn, &client)
	s.id = connectionID(client)
	sessions.Store(s.id, s)
	return s, nil
}

func connectionID(client duckdb.ClientContext) duckdb.IdxT {
	defer duckdb.DestroyClientContext(&client)
	return duckdb.ClientContextGetConnectionId(client)
}

// close rolls back what was not committed.
func (s *session) close() {
	duckdb.Disconnect(&s.conn)
	sessions.Delete(s.id)
}

// interruptOnClose cancels the session's statements if the node closes conn. stop must be called before the session closes.
func (s *session) interruptOnClose(conn *ipc.Conn) (stop func()) {
	var mutex sync.Mutex // Guards stopped, and keeps the connection open during an interrupt.
	stopped := false
	interrupt := func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		if !stopped {
			duckdb.Interrupt(s.conn)
		}
		return !stopped
	}
	go func() {
		conn.AwaitClose()
		for start := time.Now(); interrupt(); time.Sleep(interruptInterval) {
			if time.Since(start) > maxInterruptDelay && s.request.Operation != ipc.Update {
				exit(errors.New("a cancelled query did not stop"))
			}
		}
	}()
	return func() {
		mutex.Lock()
		defer mutex.Unlock()
		stopped = true
	}
}

// execute runs statements and discards their results.
func (s *session) execute(sql string) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(s.conn, sql, &result) != duckdb.StateSuccess {
		return translate(duckdb.ResultError(&result))
	}
	return nil
}

// prepare prepares one statement, which the caller destroys.
func (s *session) prepare(sql string) (duckdb.PreparedStatement, error) {
	var prepared duckdb.PreparedStatement
	if duckdb.Prepare(s.conn, sql, &prepared) != duckdb.StateSuccess {
		defer duckdb.DestroyPrepare(&prepared)
		return prepared, translate(duckdb.PrepareError(prepared))
	}
	return prepared, nil
}

// call returns the text that a query makes of its one argument.
func (s *session) call(sql, argument string) ([]byte, error) {
	prepared, err := s.prepare(sql)
	if err != nil {
		return nil, err
	}
	defer duckdb.DestroyPrepare(&prepared)
	if duckdb.BindVarcharLength(prepared, 1, argument, duckdb.IdxT(len(argument))) != duckdb.StateSuccess {
		return nil, errNotUTF8
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.ExecutePrepared(prepared, &result) != duckdb.StateSuccess {
		return nil, translate(duckdb.ResultError(&result))
	}
	chunk := duckdb.FetchChunk(result)
	if chunk.Ptr == nil {
		return nil, translate(duckdb.ResultError(&result))
	}
	defer duckdb.DestroyDataChunk(&chunk)
	reader, _ := vector.ReadChunk(chunk)
	return reader.Value(0, 0), nil
}
