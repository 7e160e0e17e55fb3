package load

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/record"
)

// Rejects keeps the rows that do not fit, in a file for each input that can be corrected and imported. Beside it, a file that ends in
// .log has the reason for each. No file is overwritten, since it may hold corrections.
type Rejects struct {
	// Path names the first file. If it is empty, each is named after its input, in the working directory.
	Path string
	// Written lists the files of rows.
	Written []string

	input         *record.Input
	files         []*os.File
	rows, reasons *bufio.Writer
}

// Add keeps a row that has a Fault.
func (r *Rejects) Add(row *dataset.Row) error {
	if row.Input != r.input {
		if err := errors.Join(r.Close(), r.open(row)); err != nil {
			return fmt.Errorf("%w\nand it cannot be set aside (--rejects names another place): %w", row.Fault, err)
		}
	}
	_, rowErr := fmt.Fprintf(r.rows, "%s\n", row.File.Raw())
	_, reasonErr := fmt.Fprintln(r.reasons, row.Fault)
	return errors.Join(rowErr, reasonErr)
}

func (r *Rejects) open(row *dataset.Row) error {
	layout, path := row.File.Layout(), r.Path
	if path == "" && layout.Delimiter != 0 {
		path = row.Input.Stem() + ".rejects.csv"
	} else if path == "" {
		path = row.Input.Stem() + ".rejects.jsonl"
	}
	rows, err := createNew(path)
	if err != nil {
		return err
	}
	r.files = append(r.files, rows)
	reasons, err := createNew(rows.Name() + ".log")
	if err != nil {
		return err
	}
	r.input, r.files, r.Written = row.Input, append(r.files, reasons), append(r.Written, rows.Name())
	if r.rows, r.reasons = bufio.NewWriter(rows), bufio.NewWriter(reasons); layout.Header != nil {
		_, err = fmt.Fprintf(r.rows, "%s\n", layout.Header)
	}
	return err
}

// createNew numbers the name until it is free.
func createNew(path string) (*os.File, error) {
	extension := filepath.Ext(path)
	for name, n := path, 2; ; name, n = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), n, extension), n+1 {
		if file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}

// Close completes the files.
func (r *Rejects) Close() (err error) {
	if r.input != nil {
		err = errors.Join(r.rows.Flush(), r.reasons.Flush())
	}
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	r.input, r.files = nil, nil
	return err
}
