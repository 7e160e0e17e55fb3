// Package export writes a table or the result of a query to a file, as the rows arrive.
package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/mantodb/manto/internal/files/parquet"
	"github.com/mantodb/manto/internal/files/render"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// StandardOutput is the path that stands for it.
const StandardOutput = "-"

// Source passes its columns to begin, and then each of its rows to row.
type Source func(begin func([]sqltype.Column) error, row func(values [][]byte) error) error

// Target says where and how to write.
type Target struct {
	// Path may end in .gz or .zst for compression.
	Path string
	// Format is csv, jsonl or parquet. If it is empty, the path's extension decides.
	Format string
	// Spreadsheet is that of render.CSV.
	Spreadsheet bool
}

// Write returns the number of rows. A file appears, or replaces an older one, only when it is whole.
func Write(source Source, target Target) (rows int64, err error) {
	if target.Format, err = target.format(); err != nil {
		return 0, err
	}
	if target.Path == StandardOutput {
		return target.write(source, os.Stdout)
	}
	path, mode := target.Path+".partial", os.FileMode(0o666)
	if existing, err := os.Stat(target.Path); err == nil && !existing.Mode().IsRegular() {
		path = target.Path // A pipe or a device is not replaced.
	} else if err == nil {
		mode = existing.Mode()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return 0, err
	}
	rows, err = target.write(source, file)
	switch err = errors.Join(err, file.Close()); {
	case path == target.Path:
		return rows, err
	case err != nil:
		return rows, errors.Join(err, os.Remove(path))
	}
	return rows, os.Rename(path, target.Path)
}

func (t Target) format() (string, error) {
	format := t.Format
	if name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(t.Path), ".gz"), ".zst"); format == "" {
		format = strings.TrimPrefix(filepath.Ext(name), ".")
	}
	switch {
	case format == "csv" || format == "" && t.Path == StandardOutput:
		return "csv", nil
	case t.Spreadsheet:
		return "", errors.New("--spreadsheet is for CSV")
	case format == "jsonl" || format == "ndjson" || format == "json":
		return "jsonl", nil
	case format == "parquet":
		return format, nil
	}
	return "", errors.New("end the file's name in .csv, .jsonl or .parquet, or pass --format csv, jsonl or parquet")
}

func (t Target) write(source Source, file io.Writer) (rows int64, err error) {
	var packer io.WriteCloser
	switch strings.ToLower(filepath.Ext(t.Path)) {
	case ".gz":
		packer = gzip.NewWriter(file)
	case ".zst":
		if packer, err = zstd.NewWriter(file); err != nil {
			return 0, err
		}
	default:
		return t.encode(source, file)
	}
	rows, err = t.encode(source, packer)
	return rows, errors.Join(err, packer.Close())
}

func (t Target) encode(source Source, file io.Writer) (rows int64, err error) {
	if t.Format == "parquet" {
		return writeParquet(source, file)
	}
	out, csv := bufio.NewWriterSize(file, 64<<10), render.CSV{Spreadsheet: t.Spreadsheet}
	err = source(func(columns []sqltype.Column) (err error) {
		if csv.Columns = columns; t.Format == "csv" {
			_, err = out.Write(csv.AppendHeader(nil))
		}
		return err
	}, func(values [][]byte) (err error) {
		if rows++; t.Format == "csv" {
			_, err = out.Write(csv.AppendRow(out.AvailableBuffer(), values))
		} else {
			_, err = out.Write(append(render.Style{}.AppendObject(out.AvailableBuffer(), csv.Columns, values), '\n'))
		}
		return err
	})
	if err != nil {
		return rows, err
	}
	return rows, out.Flush()
}

func writeParquet(source Source, file io.Writer) (rows int64, err error) {
	scratch, err := os.MkdirTemp("", "manto-export")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	var writer *parquet.Writer
	err = source(func(columns []sqltype.Column) (err error) {
		writer, err = parquet.NewWriter(columns, scratch)
		return err
	}, func(values [][]byte) error {
		rows++
		return writer.Write(values)
	})
	if err != nil {
		return rows, err
	} else if err := writer.Close(file); err != nil {
		return rows, fmt.Errorf("writing Parquet: %w", err)
	}
	return rows, nil
}
