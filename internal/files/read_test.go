package files_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/render"
)

// describe reads a file with inferred types, and tells all that a user would learn of it.
func describe(t testing.TB, content []byte, options dataset.Options) string {
	var out strings.Builder
	err := func() error {
		data, err := dataset.Open([]string{"-"}, bytes.NewReader(content), options, func(note string) { fmt.Fprintln(&out, "note:", note) })
		if err != nil {
			return err
		}
		defer data.Close()
		columns, err := data.Infer(t.Context(), []string{"id"})
		if err != nil {
			return err
		}
		for _, column := range columns {
			fmt.Fprintf(&out, "%s %s; ", column.Name, column.Type)
		}
		fmt.Fprintln(&out, "then:")
		rows, err := data.Fit(t.Context(), columns, 0)
		if err != nil {
			return err
		}
		return rows.Each(t.Context(), func(row *dataset.Row) error {
			if row.Fault != nil {
				fmt.Fprintf(&out, "rejected %q: %v\n", row.File.Raw(), row.Fault)
			} else {
				fmt.Fprintf(&out, "%d: %s\n", row.Line, render.Style{}.AppendObject(nil, columns, row.Values))
			}
			return nil
		})
	}()
	if err != nil {
		fmt.Fprintln(&out, "error:", err)
	}
	return out.String()
}

// TestReading runs the stories in testdata/reading. With the argument "escaped", a file is given as a Go string.
func TestReading(t *testing.T) {
	datadriven.RunTest(t, "testdata/reading", func(t *testing.T, d *datadriven.TestData) string {
		var options dataset.Options
		for name, into := range map[string]*string{
			"encoding": &options.Encoding, "dates": &options.Dates, "decimal": &options.Decimal, "timezone": &options.Timezone,
			"quotes": &options.Quotes,
		} {
			d.MaybeScanArgs(t, name, into)
		}
		d.MaybeScanArgs(t, "columns", &options.Columns)
		d.MaybeScanArgs(t, "null", &options.Null)
		d.MaybeScanArgs(t, "map", &options.Map)
		if options.Trim = d.HasArg("trim"); d.HasArg("escaped") {
			d.Input = must(strconv.Unquote(d.Input))
		}
		return describe(t, []byte(d.Input), options)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func packed(content string, packer func(io.Writer) (io.Writer, io.Closer)) []byte {
	var out bytes.Buffer
	w, closer := packer(&out)
	must(io.WriteString(w, content))
	return must(&out, closer.Close()).Bytes()
}

func TestPackingChangesNothing(t *testing.T) {
	const content = "id,name\n1,Zoë\n2,\"a\nb\"\n"
	gzipped := packed(content, func(w io.Writer) (io.Writer, io.Closer) { z := gzip.NewWriter(w); return z, z })
	want := describe(t, []byte(content), dataset.Options{})
	for name, file := range map[string][]byte{
		"gzip":   gzipped,
		"zstd":   packed(content, func(w io.Writer) (io.Writer, io.Closer) { z := must(zstd.NewWriter(w)); return z, z }),
		"zip":    packed(content, func(w io.Writer) (io.Writer, io.Closer) { z := zip.NewWriter(w); return must(z.Create("a/b.csv")), z }),
		"utf-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(content))),
	} {
		if got := describe(t, file, dataset.Options{}); got != want {
			t.Errorf("%s gives\n%swant\n%s", name, got, want)
		}
	}
	if got := describe(t, gzipped[:len(gzipped)-10], dataset.Options{}); !strings.Contains(got, "cut short") {
		t.Errorf("a truncated file gives %s", got)
	}
}

func FuzzReading(f *testing.F) {
	for _, seed := range []string{"id;a\r\n1;\"x\r\n\"\"\"\r\n2;5\" b", `{"id":[1]}` + "\n{", `[{"id":1},` + "\n2]", "\"\n\n\r"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if first, second := describe(t, content, dataset.Options{}), describe(t, content, dataset.Options{}); first != second &&
			!bytes.HasPrefix(content, []byte("PAR1")) {
			t.Fatalf("two readings differ:\n%s\n%s", first, second)
		}
	})
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	return must(path, os.WriteFile(path, []byte(content), 0o600))
}
