package modify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// wideInsert returns a prepared INSERT of twelve columns and a request for it.
func wideInsert(t testing.TB) (*Statement, *statement.Request) {
	req := &statement.Request{Consistency: consistency.Quorum, TimestampMicros: 1, Now: time.Now()}
	var columns []*schema.Column
	for i := range 12 {
		column, value := &schema.Column{Name: fmt.Sprint("c", i), Type: cqltype.Int, Kind: schema.Regular}, cqltype.EncodeInt(7)
		if i == 0 {
			column.Kind = schema.PartitionKey
		} else if i%3 == 0 {
			column.Type, value = cqltype.Text, []byte("Clark St & Elm St")
		}
		columns, req.Values = append(columns, column), append(req.Values, value)
	}
	table := (&schema.Table{ID: 2, Keyspace: "ks", Name: "t"}).WithColumns(columns)
	scope := statement.Scope{Schema: new(schema.Schema).WithKeyspace("ks", new(schema.Keyspace).WithTable("t", table))}
	parsed, err := parser.Parse(fmt.Sprintf("INSERT INTO ks.t (%s) VALUES (?%s)",
		strings.Join(schema.ColumnNames(columns), ", "), strings.Repeat(", ?", len(columns)-1)))
	if err != nil {
		t.Fatal(err)
	}
	planned, err := Plan(parsed, scope, nil)
	if err != nil {
		t.Fatal(err)
	}
	return planned.(*Statement), req
}

func TestUnsetValuesAreLeftOutAndBadOnesRefused(t *testing.T) {
	insert, req := wideInsert(t)
	var whole, partial row.Write
	if err := insert.Fill(req, &whole, nil); err != nil {
		t.Fatal(err)
	}
	req.Values[1] = []byte{1}
	if err := insert.Fill(req, new(row.Write), nil); err == nil || !strings.Contains(err.Error(), "Expected 4 or 0 byte int (1)") {
		t.Errorf("a short int gave %v", err)
	}
	req.Unset = make([]bool, len(req.Values))
	req.Unset[1] = true
	if err := insert.Fill(req, &partial, nil); err != nil || len(partial.Mutations[0]) >= len(whole.Mutations[0]) {
		t.Errorf("an unset value gave %x, %v", partial.Mutations, err)
	}
}

func BenchmarkFillInsert(b *testing.B) {
	insert, req := wideInsert(b)
	var w row.Write
	b.ReportAllocs()
	for b.Loop() {
		w.Reset()
		if err := insert.Fill(req, &w, nil); err != nil {
			b.Fatal(err)
		}
	}
}
