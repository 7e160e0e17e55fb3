package sqlview

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/tally"
)

// Program computes one view under one version of the schema. It may be shared between goroutines.
type Program struct {
	// Inputs are the base table's columns that the view reads.
	Inputs []*schema.Column
	// Holder is the table that gets the results: the target, or else the view. Columns are those that get them.
	Holder  *schema.Table
	Columns []*schema.Column

	compiler *Compiler
	query    *schema.ViewQuery
}

// Input is a row that comes into the base table or leaves it, or a message.
type Input struct {
	// Values has one for each of the program's Inputs. Project appends one more, so room for that saves a copy.
	Values [][]byte
	Weight tally.Weight
}

// Result is a row of the projection.
type Result struct {
	// Input is the place of the row that it came from.
	Input int
	// Values has one for each of the program's Columns.
	Values [][]byte
}

// Reject hears of an input that the view leaves out because it cannot be computed or stored.
type Reject func(input int, cause error)

// Compile returns the program of a view that has a Query. Only its target is looked up in current.
func (c *Compiler) Compile(current *schema.Schema, base, view *schema.Table) (*Program, error) {
	p := &Program{Holder: view, compiler: c, query: view.View.Query}
	if view.View.HasTarget() {
		p.Holder = current.Resolve(*p.query.Target)
	}
	if p.Holder == nil {
		return nil, row.ErrUnknownTable
	}
	for _, id := range p.query.Inputs {
		p.Inputs = append(p.Inputs, base.ColumnByID(id))
	}
	for _, output := range p.query.Outputs {
		p.Columns = append(p.Columns, p.Holder.ColumnByID(output.Column))
	}
	if slices.Contains(p.Inputs, nil) || slices.Contains(p.Columns, nil) {
		return nil, cqlerr.Invalidf("A column of materialized view %s has been dropped", view)
	}
	return p, nil
}

func headerOf(inputs []*schema.Column) (header []sqltype.Column) {
	for _, column := range inputs {
		header = append(header, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	return append(header, sqltype.Column{Name: rowColumn, Type: cqltype.Int})
}

// session gives a definition's one table the rows of source.
func (c *Compiler) session(source analytics.Source) *analytics.Session {
	session := c.Dialect
	session.Schema, session.TimeZone = new(schema.Schema), ""
	session.Resolve = func(_ context.Context, keyspace, name string) (*analytics.Relation, error) {
		return &analytics.Relation{Keyspace: keyspace, Name: name, Source: source}, nil
	}
	return &session
}

// Project runs the projection and returns its rows in the order of their inputs.
// A batch that fails on its data is halved until the inputs at fault are found, so that one bad row stops nothing.
func (p *Program) Project(ctx context.Context, inputs []Input, reject Reject) ([]Result, error) {
	if p.query.Picks != nil {
		return p.pick(inputs, reject), nil
	}
	rows, places := make([][][]byte, len(inputs)), make([]byte, 0, 4*len(inputs))
	for i, input := range inputs {
		places = cqltype.AppendInt(places, int64(i), 4)
		rows[i] = append(input.Values, places[4*i:])
	}
	results, err := p.isolate(ctx, rows, 0, reject)
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(a.Input, b.Input) })
	return results, err
}

func (p *Program) isolate(ctx context.Context, rows [][][]byte, first int, reject Reject) ([]Result, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	results, err := p.run(ctx, rows)
	if err == nil || !isDataError(err) {
		return results, err
	}
	if len(rows) == 1 {
		// A query that fails with no rows at all is not this row's fault.
		if _, broken := p.run(ctx, nil); broken != nil {
			return nil, broken
		}
		reject(first, err)
		return nil, nil
	}
	half := len(rows) / 2
	if results, err = p.isolate(ctx, rows[:half], first, reject); err != nil {
		return nil, err
	}
	rest, err := p.isolate(ctx, rows[half:], first+half, reject)
	return append(results, rest...), err
}

// isDataError tells a failure that the same rows would meet again from one of the worker.
// DuckDB calls some bad values "not implemented" (0A), such as the name of a time zone that it does not know.
func isDataError(err error) bool {
	state := cqlerr.From(err).State()
	return strings.HasPrefix(state, "22") || strings.HasPrefix(state, "42") || strings.HasPrefix(state, "0A")
}

func (p *Program) run(ctx context.Context, inputs [][][]byte) (results []Result, err error) {
	source := &analytics.Values{Header: headerOf(p.Inputs), Rows: inputs}
	query := &analytics.Query{SQL: p.query.Projection, Session: p.compiler.session(source)}
	for _, output := range p.query.Outputs {
		query.ResultTypes = append(query.ResultTypes, output.Type)
	}
	query.ResultTypes = append(query.ResultTypes, cqltype.Int)
	rows, err := p.compiler.Engine.Run(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	results = make([]Result, 0, len(inputs))
	for last := len(p.Columns); rows.Next(); {
		values := rows.Values()
		result := Result{Input: int(cqltype.DecodeInt(values[last])), Values: cloneValues(values[:last])}
		for i, output := range p.query.Outputs {
			if result.Values[i], err = output.Type.Normalize(result.Values[i]); err != nil {
				return nil, cqlerr.Statef("22000", "Invalid value for %s: %v", p.Columns[i].Name, err)
			}
		}
		results = append(results, result)
	}
	return results, rows.Err()
}

// cloneValues copies the bytes of all values into one allocation, and keeps null apart from empty.
func cloneValues(values [][]byte) [][]byte {
	joined, clones := bytes.Join(values, nil), make([][]byte, len(values))
	if joined == nil {
		joined = []byte{}
	}
	for i, value := range values {
		if value != nil {
			clones[i], joined = joined[:len(value):len(value)], joined[len(value):]
		}
	}
	return clones
}
