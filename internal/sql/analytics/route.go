package analytics

import (
	"cmp"
	"context"
	"fmt"

	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
)

// Guesses that order joins, where nothing better is known.
const (
	guessedTableRows  = 100_000
	guessedLookupRows = 10
)

// route is where the rows of one reference come from.
type route struct {
	reference *plan.Reference
	// source and pushed are for EXPLAIN.
	source string
	pushed []scan.Filter
	// input is nil if the worker has the rows already.
	input *supervisor.Input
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
	reference := r.reference
	if reference.Source != nil {
		x.readSource(ctx, p, r, index)
		return nil
	}
	useful := func(column int) bool { return scan.IsUseful(reference.Table, column) }
	x.readRows(p, r, index, scan.Narrow(reference.Table, reference.Filters(ctx, useful, x.evaluate)))
	return nil
}

func (x *execution) addInput(p *plan.Plan, r *route, index int) {
	size, known := x.sizes.get(tableKey(r.reference))
	if !known {
		size = guessedTableRows
	}
	r.input = &supervisor.Input{Input: ipc.Input{Columns: p.ReadInput(r.reference, index, x.knownShapes(r.reference)), EstimatedRows: uint64(size)}}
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

func (x *execution) readRows(p *plan.Plan, r *route, index int, access *scan.Access) {
	x.addInput(p, r, index)
	rows := &scan.Rows{Access: access, Reader: cmp.Or(r.reference.Reader, x.config.Reader), Level: x.level, Now: x.now}
	if !access.Tokens.IsEmpty() {
		rows.Ranges = scan.Divide(access.Tokens)
	}
	r.source, r.pushed, r.input.Scan = "rows", access.Pushed, rows.Scan
	switch {
	case access.Index != nil:
		r.source = "index " + access.Index.Name
	case access.Table.View != nil:
		r.source = "view"
	}
	if access.IsLookup() {
		r.input.EstimatedRows = uint64(max(len(access.Keys), len(access.Lookups), 1) * guessedLookupRows)
	} else if len(access.Pushed) == 0 {
		r.input.Completed = func(rows int64) { x.sizes.put(tableKey(r.reference), rows, 1) }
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
			if x.learned[key] = needed.Union(x.learned[key]); needed.Width() > 0 && !needed.Far && !needed.Nanos {
				x.shapes.put(key, x.knownShape(key), 1)
			}
		}
	}
}
