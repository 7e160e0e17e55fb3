package migrate

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/token"
)

// tablePlan says how a table's rows are read, on either side.
type tablePlan struct {
	table *schema.Table
	// selection is a SELECT without its WHERE clause. It has all columns, and then the write time and TTL of those in stamped.
	selection string
	stamped   []*schema.Column
}

// stamp is when a cell was written, and how many seconds it has left, or 0.
type stamp struct {
	micros int64
	ttl    int32
}

// record is a row with its stamps, both by column. A collection or user type that is not frozen has a stamp for each
// element or field, and a column whose stamps cannot be read has none.
type record struct {
	values [][]byte
	stamps [][]stamp
}

func (m *migration) planTable(ctx context.Context, table *schema.Table) (*tablePlan, error) {
	plan := newTablePlan(table, true)
	if !slices.ContainsFunc(plan.stamped, func(column *schema.Column) bool { return column.Type.IsMultiCell() }) {
		return plan, nil
	}
	// Only Cassandra 5 tells the write times of a collection's elements.
	_, err := m.from.All(ctx, plan.selection+" LIMIT 1")
	if cqlerr.Is(err, cqlerr.Invalid) {
		fmt.Fprintf(m.Out, "%s: the source does not tell when collections were written; each takes the write time and TTL of its row\n", table)
		return newTablePlan(table, false), nil
	}
	return plan, err
}

func newTablePlan(table *schema.Table, stampElements bool) *tablePlan {
	plan := &tablePlan{table: table, selection: "SELECT " + source.ColumnList(table.Columns, ", ")}
	for _, column := range table.Columns {
		if !column.IsKey() && !table.IsCounter() && (stampElements || !column.Type.IsMultiCell()) {
			plan.stamped = append(plan.stamped, column)
			plan.selection += fmt.Sprintf(", WRITETIME(%[1]s), TTL(%[1]s)", cqltype.QuoteName(column.Name))
		}
	}
	plan.selection += " FROM " + table.String()
	return plan
}

func (p *tablePlan) read(ctx context.Context, cluster *source.Cluster, within token.Range) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		where, bounds := source.InRange(p.table, within)
		for values, err := range cluster.Rows(ctx, p.selection+" WHERE "+where, bounds...) {
			if err != nil {
				yield(nil, err)
				return
			} else if !yield(p.decode(values), nil) {
				return
			}
		}
	}
}

func (p *tablePlan) decode(values [][]byte) *record {
	width := len(p.table.Columns)
	r := &record{values: values[:width], stamps: make([][]stamp, width)}
	for i, column := range p.stamped {
		times, lives := [][]byte{values[width+2*i]}, [][]byte{values[width+2*i+1]}
		if column.Type.IsMultiCell() {
			times = slices.Collect(cqltype.ListOf(cqltype.Bigint).Elements(times[0]))
			lives = slices.Collect(cqltype.ListOf(cqltype.Int).Elements(lives[0]))
		} else if r.values[column.Ordinal] == nil && times[0] != nil && column.Type.Kind == cqltype.KindTuple {
			// The driver reads a tuple of nulls as null, but null has no write time.
			r.values[column.Ordinal] = column.Type.Pack(nil, make([][]byte, len(column.Type.Elems)))
		}
		for j, micros := range times {
			cell := stamp{micros: cqltype.DecodeInt(micros)}
			if j < len(lives) && lives[j] != nil {
				// A cell in its last second has 0 left, which as a TTL would mean for ever.
				cell.ttl = max(1, int32(cqltype.DecodeInt(lives[j])))
			}
			if r.values[column.Ordinal] != nil {
				r.stamps[column.Ordinal] = append(r.stamps[column.Ordinal], cell)
			}
		}
	}
	return r
}

// isStaticOnly reports whether the record stands for a partition that has static cells and no row.
func (r *record) isStaticOnly(table *schema.Table) bool {
	return table.ClusteringSize > 0 && table.HasStatics() &&
		!slices.ContainsFunc(r.values[table.PartitionKeySize:len(table.PrimaryKey())], func(value []byte) bool { return value != nil })
}
