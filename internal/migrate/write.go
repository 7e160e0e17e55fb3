package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/token"
)

// concurrentRows is how many rows of one range are being written at once.
const concurrentRows = 64

// unknownStamp is for a row that has no cell to tell its write time. Being the earliest, it yields to any later change.
var unknownStamp = stamp{micros: 1}

func (m *migration) copyRange(ctx context.Context, plan *tablePlan, within token.Range) (rows int64, err error) {
	table := plan.table
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentRows)
	var partition [][]byte
	for read, readErr := range plan.read(writing, m.from, within) {
		if err = cmp.Or(readErr, writing.Err()); err != nil {
			break
		}
		rows++
		// Every row of a partition repeats its static cells.
		if key := read.values[:table.PartitionKeySize]; table.HasStatics() && !slices.EqualFunc(key, partition, bytes.Equal) {
			partition = key
			writes.Go(func() error { return m.writeCells(writing, table, read, schema.Static) })
		}
		if !read.isStaticOnly(table) {
			writes.Go(func() error { return m.writeCells(writing, table, read, schema.Regular) })
		}
	}
	return rows, cmp.Or(writes.Wait(), err)
}

// assignment is a part of a SET clause.
type assignment struct {
	stamp stamp
	// text ends where the value, of type of, belongs.
	text  string
	of    *cqltype.Type
	value []byte
	// whole is the column if the value replaces all of it.
	whole *schema.Column
}

// writeCells writes a record's static or its regular cells.
func (m *migration) writeCells(ctx context.Context, table *schema.Table, r *record, kind schema.ColumnKind) error {
	key := table.PrimaryKey()
	if kind == schema.Static {
		key = table.PartitionKey()
	}
	w := &rowWriter{to: m.to, table: table, key: key, keyValues: r.values[:len(key):len(key)]}
	var assignments []assignment
	for _, column := range table.Columns {
		if column.Kind != kind || r.values[column.Ordinal] == nil {
			continue
		}
		stored, err := w.stored(ctx, column)
		if err != nil {
			return err
		}
		assignments = append(assignments, r.assignments(column, stored)...)
	}
	if kind == schema.Regular && !table.IsCounter() {
		var err error
		if assignments, err = w.insert(ctx, assignments, r.rowStamp()); err != nil {
			return err
		}
	}
	return w.update(ctx, assignments)
}

// rowStamp stands in for the stamps that cannot be read, of the row itself and of collections: it is that of the oldest cell.
func (r *record) rowStamp() stamp {
	oldest := unknownStamp
	for _, cell := range slices.Concat(r.stamps...) {
		if cell.micros != 0 && (oldest == unknownStamp || cell.micros < oldest.micros) {
			oldest = cell
		}
	}
	return oldest
}

// assignments takes what the target has already, if writing the column is not idempotent.
func (r *record) assignments(column *schema.Column, stored []byte) (all []assignment) {
	t, name, value := column.Type, cqltype.QuoteName(column.Name), r.values[column.Ordinal]
	stampOf := func(element int) stamp {
		if stamps := r.stamps[column.Ordinal]; element < len(stamps) {
			return stamps[element]
		}
		return r.rowStamp()
	}
	add := name + " = " + name + " + "
	switch {
	case t.Kind == cqltype.KindCounter && stored != nil && bytes.Equal(stored, value):
		return nil
	case t.Kind == cqltype.KindCounter:
		return []assignment{{text: add, of: t, value: cqltype.EncodeBigint(cqltype.DecodeInt(value) - cqltype.DecodeInt(stored))}}
	case !t.IsMultiCell():
		return []assignment{{stamp: stampOf(0), whole: column, text: name + " = ", of: t, value: value}}
	}
	parts := slices.Collect(t.Elements(value))
	if t.Kind == cqltype.KindUser {
		for i, field := range parts {
			if field != nil {
				all = append(all, assignment{
					stamp: stampOf(i), text: name + "." + cqltype.QuoteName(t.Fields[i]) + " = ", of: t.Elems[i], value: field,
				})
			}
		}
		return all
	}
	// Each run of elements with one stamp is added as one value, after those that a list has already.
	for start, count := t.Len(stored), t.Len(value); start < count; {
		end := start + 1
		for end < count && stampOf(end) == stampOf(start) {
			end++
		}
		all = append(all, assignment{
			stamp: stampOf(start), text: add, of: t, value: t.Pack(nil, parts[start*len(t.Elems):end*len(t.Elems)]),
		})
		start = end
	}
	return all
}

// rowWriter writes to one row, or to the static cells of one partition.
type rowWriter struct {
	to        *source.Cluster
	table     *schema.Table
	key       []*schema.Column
	keyValues [][]byte
}

// stored reads a list or a counter from the target, since adding to one twice is not adding to it once.
func (w *rowWriter) stored(ctx context.Context, column *schema.Column) ([]byte, error) {
	if t := column.Type; t.Kind != cqltype.KindCounter && (t.Kind != cqltype.KindList || t.Frozen) {
		return nil, nil
	}
	where, key := source.Equal(w.key, w.keyValues)
	rows, err := w.to.All(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 1", cqltype.QuoteName(column.Name), w.table, where), key...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0][0], nil
}

func (s stamp) values() [][]byte {
	return [][]byte{cqltype.EncodeBigint(s.micros), cqltype.EncodeInt(s.ttl)}
}

// insert makes the row, together with the single cells that have its stamp. It returns the other assignments.
func (w *rowWriter) insert(ctx context.Context, assignments []assignment, at stamp) (rest []assignment, err error) {
	columns, values := slices.Clip(w.key), w.keyValues
	for _, each := range assignments {
		if each.whole != nil && each.stamp == at {
			columns, values = append(columns, each.whole), append(values, each.value)
		} else {
			rest = append(rest, each)
		}
	}
	if at == unknownStamp {
		at.ttl = w.table.DefaultTTL
	}
	text, values := source.Insert(w.table, columns, values)
	return rest, w.to.Exec(ctx, text+" USING TIMESTAMP ? AND TTL ?", append(values, at.values()...)...)
}

// update joins neighbours with one stamp in one statement, and keeps their order, which is that of a list's elements.
func (w *rowWriter) update(ctx context.Context, assignments []assignment) error {
	for len(assignments) > 0 {
		at, using := assignments[0].stamp, " USING TIMESTAMP ? AND TTL ?"
		values := at.values()
		if w.table.IsCounter() {
			using, values = "", nil
		}
		var texts []string
		for ; len(assignments) > 0 && assignments[0].stamp == at; assignments = assignments[1:] {
			markers, parts := source.Markers(assignments[0].of, assignments[0].value)
			texts, values = append(texts, assignments[0].text+markers), append(values, parts...)
		}
		where, key := source.Equal(w.key, w.keyValues)
		text := fmt.Sprintf("UPDATE %s%s SET %s WHERE %s", w.table, using, strings.Join(texts, ", "), where)
		if err := w.to.Exec(ctx, text, append(values, key...)...); err != nil {
			return err
		}
	}
	return nil
}
