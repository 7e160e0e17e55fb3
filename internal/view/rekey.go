package view

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
)

// copyRows keeps a re-keyed view. Each of its rows is an exact copy of one base row, timestamps and TTLs included, and is
// replaced or erased in the order of that row's changes. So the view needs no tombstones, and no rules for merging.
func (s *Service) copyRows(ctx context.Context, changes delivery.Changes) error {
	c, err := newCopier(s.cluster.Schema(), changes.Base, changes.View)
	if err != nil {
		return err
	}
	defer s.report(changes.View, &c.omitted)
	return s.Courier.Deliver(ctx, delivery.Run{
		Stream: delivery.StreamInto(changes.View, changes.View, changes.Source), Keyspace: changes.View.KeyspaceID,
		From: changes.From, To: changes.To(),
		Pack: func(after uint64) ([]tablet.Item, error) { return c.pack(changes.After(after)) },
	})
}

type copier struct {
	base, view *schema.Table
	filter     *restrict.Filter
	// sources holds the ordinal in the base table of each of the view's columns, or -1.
	sources []int

	reader  row.PageReader
	builder row.Builder
	key     [][]byte
	omitted omissions
}

func newCopier(current *schema.Schema, base, view *schema.Table) (*copier, error) {
	relations, err := parser.Where(view.View.Where)
	if err != nil {
		return nil, err
	}
	// Cassandra lets a view say that a static column IS NOT NULL, and pays no heed.
	relations = slices.DeleteFunc(relations, func(r ast.Relation) bool {
		column := base.Column(r.Columns[0])
		return column == nil || column.Kind == schema.Static
	})
	terms := term.NewBinder(statement.Scope{Schema: current}, base)
	where, err := restrict.Plan(base, relations, terms, restrict.Options{Use: restrict.ForView})
	if err != nil {
		return nil, err
	}
	c, names := &copier{base: base, view: view}, schema.ColumnNames(base.Columns)
	for _, column := range view.Columns {
		c.sources = append(c.sources, slices.Index(names, column.Name))
	}
	c.filter, err = where.Filter(new(statement.Request), new(restrict.Scratch))
	return c, err
}

func (c *copier) pack(entries []tablet.Entry) (items []tablet.Item, err error) {
	for _, entry := range entries {
		var oldKey, newKey []byte
		var copied row.Mutation
		before, after := entry.Change()
		_, beforeErr := c.reader.Visit(before, c.base, func(r *row.Row) bool {
			oldKey, _ = c.keyOf(r)
			return true
		})
		_, afterErr := c.reader.Visit(after, c.base, func(r *row.Row) bool {
			if c.filter.Matches(r) {
				newKey, copied = c.copy(r)
			}
			return true
		})
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, err
		}
		if oldKey != nil && !bytes.Equal(oldKey, newKey) {
			items = append(items, tablet.Item{Kind: tablet.Erase, Key: oldKey})
		}
		if newKey != nil {
			items = append(items, tablet.Item{Kind: tablet.Replace, Key: copied})
		}
	}
	return items, nil
}

// keyOf returns the key of a base row's copy, or nil if it can have none. It leaves the key's values in c.key.
func (c *copier) keyOf(r *row.Row) ([]byte, error) {
	c.key = c.key[:0]
	for _, source := range c.sources[:len(c.view.PrimaryKey())] {
		if c.key = append(c.key, r.Value(source)); r.Value(source) == nil {
			return nil, nil
		}
	}
	if err := restrict.CheckKeySize(c.key[:c.view.PartitionKeySize]...); err != nil {
		return nil, err
	}
	return row.AppendKey(nil, c.view, c.key), nil
}

func (c *copier) copy(r *row.Row) (key []byte, copied row.Mutation) {
	key, err := c.keyOf(r)
	if err != nil {
		c.omitted.note(0, err)
	}
	if key == nil {
		return nil, nil
	}
	b := &c.builder
	b.Begin(c.view, row.PartitionKeyOf(key))
	b.Row(c.key[c.view.PartitionKeySize:])
	// The marker never expires: when the base row does, that comes as a change.
	b.CopyStamp(row.Stamp{Timestamp: r.Lifetime().Timestamp}, time.Time{})
	b.Marker()
	for _, column := range c.view.Columns[len(c.key):] {
		if c.sources[column.Ordinal] < 0 {
			continue
		}
		for cell := range r.Cells(c.sources[column.Ordinal]) {
			b.CopyStamp(cell.Stamp, time.Time{})
			b.SetPath(column, cell.Path, cell.Value)
		}
	}
	return key, b.Finish()
}
