package worker

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"runtime"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/vector"
)

// maxTreeBytes bounds the JSON of a statement, which takes several times as much of the node's memory.
const maxTreeBytes = 16 << 20

func (w *worker) serve(conn *ipc.Conn) {
	s, err := w.connect()
	if err != nil {
		conn.Finish(err)
		return
	}
	defer s.close()
	if err = conn.Receive(&s.request); err == nil {
		defer s.interruptOnClose(conn)()
		err = s.answer(conn)
	}
	if conn.Finish(err); err != nil && cqlerr.From(err).State() == internalError {
		_ = s.execute("SELECT 1") // If DuckDB has given up, this ends the worker, and the next query need not fail too.
	}
}

func (s *session) answer(conn *ipc.Conn) (err error) {
	var reply ipc.Reply
	switch s.request.Operation {
	case ipc.Select:
		return s.query(conn)
	case ipc.Parse:
		reply.Tree, err = s.parse()
	case ipc.Format:
		reply.SQL, err = s.text()
	case ipc.Describe:
		reply, err = s.describe()
	case ipc.Update:
		err = s.execute(s.request.SQL)
	}
	if err != nil {
		return err
	}
	return conn.Send(reply)
}

func (s *session) parse() (json.RawMessage, error) {
	// Only here: DuckDB spells a tree without the quotes that kept a name's capitals.
	if err := s.execute("SET SESSION preserve_identifier_case = 'lowercase'"); err != nil {
		return nil, err
	}
	encoded, err := s.call("SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)", s.request.SQL)
	if err != nil {
		return nil, err
	}
	if len(encoded) > maxTreeBytes {
		return nil, cqlerr.Statef("54001", "the query has too many parts: about 100,000 values or names is the limit")
	}
	var parsed struct {
		Statements []json.RawMessage `json:"statements"`
		ErrorType  string            `json:"error_type"`
		Message    string            `json:"error_message"`
		Position   int               `json:"position,string"`
	}
	switch err := json.Unmarshal(encoded, &parsed); {
	case err != nil:
		return nil, err
	case parsed.ErrorType == "parser":
		return nil, syntaxError(s.request.SQL, parsed.Message, parsed.Position)
	case len(parsed.Statements) != 1:
		return nil, cqlerr.Statef("0A000", "expected one SELECT statement")
	}
	return parsed.Statements[0], nil
}

// text returns the request's statement as SQL.
func (s *session) text() (string, error) {
	if s.request.Tree == nil {
		return s.request.SQL, nil
	}
	sql, err := s.call("SELECT json_deserialize_sql($1::VARCHAR)", fmt.Sprintf(`{"error":false,"statements":[%s]}`, s.request.Tree))
	return string(sql), err
}

// prepareQuery prepares the request's statement in a transaction that cannot write. Binding a column copy fixes the snapshot.
func (s *session) prepareQuery() (prepared duckdb.PreparedStatement, err error) {
	sql, err := s.text()
	if err != nil {
		return prepared, err
	} else if strings.ContainsRune(sql, 0) {
		return prepared, cqlerr.Statef("22021", "a statement cannot hold a zero byte")
	}
	begin := "BEGIN TRANSACTION READ ONLY"
	if s.request.TimeZone != "" {
		begin = "SET TimeZone = " + cqltype.QuoteString(s.request.TimeZone) + "; " + begin
	}
	if keyBits := s.arrayKeyBits(); keyBits > defaultArrayKeyBits {
		begin = fmt.Sprintf("SET SESSION perfect_ht_threshold = %d; %s", keyBits, begin)
	}
	if err := s.execute(begin); err != nil {
		return prepared, err
	}
	return s.prepare(sql)
}

// DuckDB groups by small integers in an array, which is several times quicker than hashing. Each thread has an array of its own,
// which cannot spill, so its size is kept in proportion to the rows and to the memory.
const (
	defaultArrayKeyBits = 12
	maxArrayKeyBits     = 20
	rowsPerSlot         = 2
	memoryPerSlot       = 512
)

func (s *session) arrayKeyBits() int {
	slots := min(s.request.CopyRows/rowsPerSlot, s.settings.MemoryBytes/memoryPerSlot) / int64(runtime.GOMAXPROCS(0))
	return min(bits.Len64(uint64(slots))-1, maxArrayKeyBits)
}

func (s *session) describe() (reply ipc.Reply, err error) {
	prepared, err := s.prepareQuery()
	if err != nil {
		return reply, err
	}
	defer duckdb.DestroyPrepare(&prepared)
	reply.Params = map[string]*cqltype.Type{}
	for i := range duckdb.NParams(prepared) {
		if logical := duckdb.ParamLogicalType(prepared, i+1); logical.Ptr != nil {
			reply.Params[duckdb.ParameterName(prepared, i+1)] = vector.TypeOf(logical)
			duckdb.DestroyLogicalType(&logical)
		}
	}
	if duckdb.NParams(prepared) == 0 {
		reply.Columns, err = resultColumns(prepared)
	}
	return reply, err
}

func resultColumns(prepared duckdb.PreparedStatement) ([]sqltype.Column, error) {
	var columns []sqltype.Column
	for i := range duckdb.PreparedStatementColumnCount(prepared) {
		logical := duckdb.PreparedStatementColumnLogicalType(prepared, i)
		column := sqltype.Column{Name: duckdb.PreparedStatementColumnName(prepared, i), Type: vector.TypeOf(logical)}
		duckdb.DestroyLogicalType(&logical)
		if column.Type == nil {
			return nil, cqlerr.Statef("0A000", "the type of column %q cannot be sent to a client: cast it to text", column.Name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (s *session) query(conn *ipc.Conn) error {
	prepared, err := s.prepareQuery()
	if err != nil {
		return err
	}
	defer duckdb.DestroyPrepare(&prepared)
	columns, err := resultColumns(prepared)
	if err != nil {
		return err
	}
	if err := conn.Send(ipc.Reply{Columns: columns}); err != nil {
		return err
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.ExecutePreparedStreaming(prepared, &result) != duckdb.StateSuccess {
		return translate(duckdb.ResultError(&result))
	}
	var buffer ipc.Batch
	for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
		if buffer, err = sendChunk(conn, chunk, buffer[:0]); err != nil {
			return err
		}
	}
	if message := duckdb.ResultError(&result); message != "" {
		return translate(message)
	}
	return nil
}

// sendChunk destroys the chunk, and returns the batch for its memory to be used again.
func sendChunk(conn *ipc.Conn, chunk duckdb.DataChunk, batch ipc.Batch) (ipc.Batch, error) {
	defer duckdb.DestroyDataChunk(&chunk)
	reader, rows := vector.ReadChunk(chunk)
	for row := range rows {
		if batch = reader.AppendRow(batch.StartRow(), row); !batch.IsFull() && row < rows-1 {
			continue
		}
		if err := reader.Err(); err != nil {
			return nil, cqlerr.Statef("22003", "%v", err)
		}
		if err := conn.SendBatch(batch); err != nil {
			return nil, err
		}
		batch = batch[:0]
	}
	return batch, nil
}
