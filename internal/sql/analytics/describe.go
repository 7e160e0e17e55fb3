package analytics

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
)

// Description is what is known of a query before it runs.
type Description struct {
	// Params has a type for each marker: the given one, or else the inferred one, or else text.
	Params  []*cqltype.Type
	Columns []sqltype.Column
	// Relations lists what the query reads, also through views.
	Relations []*Relation

	// paramNames has the name of the column that each marker is compared with, or "".
	paramNames []string
	ordered    bool
}

// Describe checks a query and reads no rows.
func (e *Engine) Describe(ctx context.Context, query *Query) (*Description, error) {
	return e.newExecution(query, plan.Postgres, nil).describe(ctx)
}

func (x *execution) describe(ctx context.Context) (*Description, error) {
	p, err := x.bind(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	d := &Description{Relations: p.Relations, ordered: p.IsOrdered()}
	if len(p.Markers) > 0 || len(x.query.ParamTypes) > 0 {
		x.describeMarkers(ctx, p, d)
		if p, err = x.bind(ctx, d.Params, make([][]byte, len(d.Params))); err != nil {
			return nil, err
		}
	}
	reply, err := x.describePlan(ctx, p)
	if err != nil {
		return nil, err
	}
	_, d.Columns, err = x.results(p, reply.Columns)
	return d, err
}

func (x *execution) describeMarkers(ctx context.Context, p *plan.Plan, d *Description) {
	count := max(len(p.Markers), len(x.query.ParamTypes))
	d.Params, d.paramNames = make([]*cqltype.Type, count), make([]string, count)
	copy(d.Params, x.query.ParamTypes)
	for i, marker := range p.Markers {
		if d.paramNames[i] = marker.Name; d.Params[i] == nil && marker.Type != nil {
			if d.Params[i] = marker.Type; x.dialect == plan.Postgres {
				d.Params[i] = sqltype.FromCQL(marker.Type)
			}
		}
	}
	if slices.Contains(d.Params, nil) {
		// DuckDB refuses some queries only because it cannot type a marker. Any other fault shows again once they have types.
		reply, _ := x.describePlan(ctx, p)
		for i, known := range d.Params {
			d.Params[i] = cmp.Or(known, reply.Params[strconv.Itoa(i+1)], cqltype.Text)
		}
	}
	for i := range d.Params {
		if x.dialect == plan.CQL {
			d.Params[i] = sqltype.ToCQL(d.Params[i])
		}
	}
}

func (x *execution) describePlan(ctx context.Context, p *plan.Plan) (ipc.Reply, error) {
	var routes []*route
	for i, reference := range p.References {
		input := ipc.Input{Columns: p.ReadInput(reference, i, x.knownShapes(reference))}
		routes = append(routes, &route{reference: reference, input: &supervisor.Input{Input: input}})
	}
	return x.check(ctx, p, routes)
}
