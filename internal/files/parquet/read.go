package parquet

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/vector"
)

// Reader streams the rows of a file, in order.
type Reader struct {
	Columns []sqltype.Column
	// Count is the number of rows in the file.
	Count int64

	database *database
	link     string
	result   duckdb.Result
	page     statement.Result
}

// Open starts reading. It links the file into the scratch directory, since DuckDB takes brackets and stars in a path for a pattern.
func Open(path, scratch string) (_ *Reader, err error) {
	r := &Reader{link: filepath.Join(scratch, "input.parquet")}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	} else if err := os.Symlink(path, r.link); err != nil {
		return nil, err
	}
	if r.database, err = openDatabase(r.link, path); err == nil {
		err = r.start("read_parquet(" + cqltype.QuoteString(r.link) + ", hive_partitioning = false)")
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) start(source string) error {
	if err := r.query("SELECT count(*) FROM " + source); err != nil {
		return err
	}
	page, err := r.Next()
	if err != nil {
		return err
	}
	for row := range page.Rows() {
		r.Count = cqltype.DecodeInt(row[0])
	}
	return r.query("SELECT * FROM " + source)
}

func (r *Reader) query(sql string) error {
	duckdb.DestroyResult(&r.result)
	var prepared duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&prepared)
	if duckdb.Prepare(r.database.conn, sql, &prepared) != duckdb.StateSuccess {
		return failure(duckdb.PrepareError(prepared))
	}
	if duckdb.ExecutePreparedStreaming(prepared, &r.result) != duckdb.StateSuccess {
		return failure(duckdb.ResultError(&r.result))
	}
	r.Columns = make([]sqltype.Column, duckdb.ColumnCount(&r.result))
	for i := range r.Columns {
		logical := duckdb.ColumnLogicalType(&r.result, duckdb.IdxT(i))
		r.Columns[i] = sqltype.Column{Name: duckdb.ColumnName(&r.result, duckdb.IdxT(i)), Type: vector.TypeOf(logical)}
		if duckdb.DestroyLogicalType(&logical); r.Columns[i].Type == nil {
			return fmt.Errorf("column %q has a type that no CQL type holds: a variant, or a time of day with a zone", r.Columns[i].Name)
		}
	}
	r.page.Columns = make([]statement.Column, len(r.Columns))
	return nil
}

// Next returns some more rows, which are valid until the next call, or io.EOF.
func (r *Reader) Next() (*statement.Result, error) {
	chunk := duckdb.FetchChunk(r.result)
	if chunk.Ptr == nil {
		if err := failure(duckdb.ResultError(&r.result)); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}
	defer duckdb.DestroyDataChunk(&chunk)
	reader, rows := vector.ReadChunk(chunk)
	r.page.RowCount, r.page.Cells = rows, r.page.Cells[:0]
	for row := range rows {
		r.page.Cells = reader.AppendRow(r.page.Cells, row)
	}
	return &r.page, reader.Err()
}

// Close frees the database.
func (r *Reader) Close() {
	if duckdb.DestroyResult(&r.result); r.database != nil {
		r.database.close()
	}
	_ = os.Remove(r.link) // It goes with the scratch directory at the latest.
}
