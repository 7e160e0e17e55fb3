package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/render"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Writer writes one file. The type of a column depends on all its values, so the rows wait in a scratch file, as JSON, until Close.
type Writer struct {
	columns []sqltype.Column
	// numbered is the columns under names that DuckDB cannot confuse.
	numbered []sqltype.Column
	layouts  []layout
	scratch  string
	file     *os.File
	rows     *bufio.Writer
	longest  int
}

// NewWriter starts a file, using a scratch directory that the caller removes.
func NewWriter(columns []sqltype.Column, scratch string) (_ *Writer, err error) {
	w := &Writer{columns: columns, numbered: slices.Clone(columns), layouts: make([]layout, len(columns)), scratch: scratch}
	for i, column := range columns {
		w.numbered[i].Name = "c" + strconv.Itoa(i)
		if slices.ContainsFunc(columns[:i], func(other sqltype.Column) bool { return strings.EqualFold(other.Name, column.Name) }) {
			return nil, fmt.Errorf("two columns are called %s, in some letter case; rename one with --query", column.Name)
		}
	}
	w.file, err = os.Create(filepath.Join(scratch, "rows.jsonl"))
	w.rows = bufio.NewWriter(w.file)
	return w, err
}

// Write adds a row.
func (w *Writer) Write(values [][]byte) error {
	for i, value := range values {
		w.layouts[i].observe(w.columns[i].Type, value)
	}
	line := append(render.Style{Strings: true}.AppendObject(w.rows.AvailableBuffer(), w.numbered, values), '\n')
	w.longest = max(w.longest, len(line))
	_, err := w.rows.Write(line)
	return err
}

const copyRows = `COPY (SELECT %s FROM read_json(%s, format = 'newline_delimited', columns = {%s}, maximum_object_size = %d,
	hive_partitioning = false)) TO %s (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false, ROW_GROUP_SIZE %d)`

const (
	// A row group is built in memory. It has as many rows as DuckDB's usual, or fewer if they are wide.
	maxGroupRows, maxGroupBytes = 122_880, 128 << 20
	leastObjectBytes            = 1 << 20
)

// Close writes the file to out.
func (w *Writer) Close(out io.Writer) error {
	if err := errors.Join(w.rows.Flush(), w.file.Close()); err != nil {
		return err
	}
	var selected, declared []string
	for i, column := range w.columns {
		name := w.numbered[i].Name
		declared = append(declared, name+": "+cqltype.QuoteString(w.layouts[i].sqlType(column.Type)))
		if column.Type.Kind == cqltype.KindBlob {
			name = "unhex(substr(" + name + ", 3))"
		}
		selected = append(selected, name+" AS "+sqltext.QuoteName(column.Name))
	}
	path := filepath.Join(w.scratch, "rows.parquet")
	d, err := openDatabase(w.file.Name(), path)
	if err != nil {
		return err
	}
	defer d.close()
	if err := d.execute(fmt.Sprintf(copyRows, strings.Join(selected, ", "), cqltype.QuoteString(w.file.Name()), strings.Join(declared, ", "),
		max(w.longest, leastObjectBytes), cqltype.QuoteString(path), min(maxGroupRows, 1+maxGroupBytes/max(w.longest, 1)))); err != nil {
		return err
	}
	written, err := os.Open(path)
	if err != nil {
		return err
	}
	defer written.Close()
	_, err = io.Copy(out, written)
	return err
}
