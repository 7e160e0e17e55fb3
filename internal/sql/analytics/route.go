package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/columns"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// Guesses that order joins, where nothing better is known.
const (
	guessedTableRows  = 100_000
	guessedLookupRows = 10
	guessedRowBytes   = 64
)

// route is where the rows of one reference come from.
type route struct {
	reference *plan.Reference
	// source and pushed are for EXPLAIN.
	source string
	pushed []scan.Filter
	// access is nil for a source.
	access *scan.Access
	// copy is set if the worker has the rows already, and input otherwise. gather is set if they come from fragments.
	copy   *plan.Copy
	gather *gather
	input  *supervisor.Input
	// shapeKeys names each column of the input, for its shape to be remembered.
	shapeKeys []string
}

func inputsOf(routes []*route) (inputs []*supervisor.Input) {
	for _, route := range routes {
		if route.input != nil {
			inputs = append(inputs, route.input)
		}
	}
	return inputs
}

// route chooses for a reference, and tells the plan. If it needs an input, that will be the index-th.
func (x *execution) route(ctx context.Context, p *plan.Plan, r *route, index int) error {
	table := r.reference.Table
	if table == nil {
		x.readSource(ctx, p, r, index)
		return nil
	}
	indexes := x.globalIndexes(r)
	filters := r.reference.Filters(ctx, func(column int) bool { return scan.IsUseful(table, indexes, column) }, x.evaluate)
	access := scan.Narrow(table, indexes, filters)
	tokens := columns.Union(access.Tokens)
	if x.share != nil {
		tokens = x.share.Intersect(tokens)
	}
	r.access, r.pushed = access, access.Pushed
	if r.isStored() && !access.IsLookup() && len(tokens) > 0 {
		if shares := x.shares(table, access.Tokens); x.share == nil && (len(shares) > 1 || shares[x.config.Cluster.Transport.Self()] == nil) {
			return x.readReplicas(ctx, p, r, index, shares)
		}
		var err error
		if r.copy, err = x.freshCopy(ctx, r.reference, tokens); err != nil {
			return err
		} else if r.copy != nil {
			r.source, r.pushed = "column copy", nil
			p.ReadCopy(r.reference, *r.copy, tokens)
			return nil
		}
	}
	x.readRows(p, r, index, tokens)
	return nil
}

func (x *execution) globalIndexes(r *route) (indexes []*schema.Table) {
	if keyspace := x.query.Session.Schema.Keyspaces[r.reference.Table.Keyspace]; keyspace != nil && r.isStored() && x.share == nil {
		indexes = keyspace.ViewsOf(r.reference.Table.ID)
	}
	return slices.DeleteFunc(indexes, func(view *schema.Table) bool { return !view.View.GlobalIndex })
}

// isStored reports whether the rows are in the cluster's tablets.
func (r *route) isStored() bool {
	return r.reference.Table != nil && !r.reference.Table.System && r.reference.Reader == nil
}

// shares gives each tablet's part of a range to the nearest replica that is up.
func (x *execution) shares(table *schema.Table, tokens token.Range) map[topology.NodeID]columns.Ranges {
	shares := map[topology.NodeID]columns.Ranges{}
	for _, span := range x.config.Cluster.Coordinator.Spans(table.KeyspaceID, tokens) {
		shares[span.Node] = append(shares[span.Node], span.Range)
	}
	if len(shares) == 0 { // The keyspace has just been dropped, which a read will report.
		shares[x.config.Cluster.Transport.Self()] = columns.Ranges{tokens}
	}
	for node, ranges := range shares {
		shares[node] = columns.Union(ranges...)
	}
	return shares
}

func (x *execution) estimateRows(r *route) int64 {
	counted, known := x.sizes.get(tableKey(r.reference))
	switch {
	case r.access != nil && r.access.IsLookup():
		return int64(max(len(r.access.Keys), len(r.access.Lookups), 1) * guessedLookupRows)
	case r.isStored():
		return max(counted, x.copies.DiskBytes(r.reference.Table)/guessedRowBytes, guessedLookupRows)
	case known:
		return counted
	}
	return guessedTableRows
}

func (x *execution) addInput(p *plan.Plan, r *route, index int) {
	r.input = new(supervisor.Input)
	r.input.Columns, r.input.EstimatedRows = p.ReadInput(r.reference, index, x.knownShapes(r.reference)), uint64(x.estimateRows(r))
	for i := range r.reference.Columns {
		r.shapeKeys = append(r.shapeKeys, shapeKey(r.reference, i))
	}
}

func (x *execution) readSource(ctx context.Context, p *plan.Plan, r *route, index int) {
	x.addInput(p, r, index)
	if values, inMemory := r.reference.Source.(*Values); inMemory {
		r.source, r.input.EstimatedRows = "values", uint64(len(values.Rows))
	} else {
		r.source, r.pushed = "external", r.reference.Filters(ctx, func(int) bool { return true }, x.evaluate)
	}
	r.input.Scan = func(ctx context.Context, columns []int) ([]Piece, error) {
		return r.reference.Source.Scan(ctx, columns, r.pushed)
	}
}

func (x *execution) readRows(p *plan.Plan, r *route, index int, tokens columns.Ranges) {
	x.addInput(p, r, index)
	access := r.access
	rows := &scan.Rows{Access: access, Reader: cmp.Or(r.reference.Reader, x.config.Reader), Level: x.level, Now: x.now, Ranges: tokens}
	if !access.Table.System {
		rows.Ranges = scan.Divide(tokens...)
	}
	r.source, r.input.Scan, r.input.Long = "rows", rows.Scan, r.isStored() && !access.IsLookup()
	switch {
	case access.Index != nil:
		r.source = "index " + access.Index.Name
	case access.Table != r.reference.Table:
		r.source = "global index " + access.Table.Name
	case access.Table.View != nil:
		r.source = "view"
	}
	if len(access.Pushed) == 0 && r.isStored() {
		r.input.Completed = func(rows int64) {
			x.sizes.put(tableKey(r.reference), int64(float64(rows)/tokens.Fraction()), 1)
			x.copies.Scanned(access.Table)
		}
	}
}

func tableKey(reference *plan.Reference) string {
	if reference.Table != nil {
		return fmt.Sprint(reference.Keyspace, ".", reference.Name, ".", reference.Table.ID)
	}
	return reference.Keyspace + "." + reference.Name
}

func shapeKey(reference *plan.Reference, column int) string {
	return tableKey(reference) + "." + reference.Columns[column].Name
}

func (x *execution) knownShape(key string) sqltype.Shape {
	shape, _ := x.shapes.get(key)
	return shape.Union(x.learned[key])
}

func (x *execution) knownShapes(reference *plan.Reference) []sqltype.Shape {
	shapes := make([]sqltype.Shape, len(reference.Columns))
	values, inMemory := reference.Source.(*Values)
	for i, column := range reference.Columns {
		switch {
		case !sqltype.HasShape(column.Type):
		case inMemory:
			for _, row := range values.Rows {
				shapes[i] = shapes[i].Union(sqltype.ShapeOf(column.Type, row[i]))
			}
		default:
			shapes[i] = x.knownShape(shapeKey(reference, i))
		}
	}
	return shapes
}

// learnShapes keeps what a route's scans found out. The engine remembers only a shape that still lets SQL compute with the column,
// so that one outlandish value stops being a burden once it is deleted.
func (x *execution) learnShapes(r *route) {
	for i, key := range r.shapeKeys {
		if needed := r.input.Needed(i); needed != r.input.Columns[i].Shape {
			if x.learned[key] = needed.Union(x.learned[key]); !needed.IsOutlandish() && !needed.Nanos {
				x.shapes.put(key, x.knownShape(key), 1)
			}
		}
	}
}
