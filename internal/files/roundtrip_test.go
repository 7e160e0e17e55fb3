package files_test

import (
	"flag"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/export"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

var seeds = flag.Uint64("seeds", 12, "number of random tables")

var fileNames = []string{"t.csv", "t.jsonl.gz", "t.parquet"}

func (r *randomTable) source(begin func([]sqltype.Column) error, row func([][]byte) error) error {
	err := begin(r.columns)
	for i := 0; i < len(r.rows) && err == nil; i++ {
		err = row(r.rows[i])
	}
	return err
}

func TestRandomTablesSurviveEachFormat(t *testing.T) {
	for seed := range *seeds {
		table := newRandomTable(seed)
		for _, name := range fileNames {
			path := filepath.Join(t.TempDir(), name)
			_, err := export.Write(table.source, export.Target{Path: path})
			if err == nil {
				err = table.compare(t, path)
			}
			if err != nil || t.Failed() {
				t.Fatalf("seed %d, %s: %v", seed, name, err)
			}
		}
	}
}

func (r *randomTable) compare(t *testing.T, path string) error {
	data := must(dataset.Open([]string{path}, nil, dataset.Options{}, func(string) {}))
	defer data.Close()
	rows, err := data.Fit(t.Context(), r.columns, 1)
	if err != nil {
		return err
	}
	count := 0
	err = rows.Each(t.Context(), func(row *dataset.Row) error {
		if count++; row.Fault != nil {
			return row.Fault
		}
		for i, want := range r.rows[count-1] {
			if of := r.columns[i].Type; !reflect.DeepEqual(row.Values[i], want) {
				t.Errorf("a %s came back as %s (%x), not %s (%x)", of, of.Literal(row.Values[i]), row.Values[i], of.Literal(want), want)
			}
		}
		return nil
	})
	if err == nil && count != len(r.rows) {
		t.Errorf("%d rows came back of %d", count, len(r.rows))
	}
	return err
}
