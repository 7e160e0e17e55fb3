package session

import (
	"cmp"
	"strconv"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// query is a SELECT for the SQL engine. It may be any part of a statement, so it numbers its parameters afresh.
type query struct {
	analytics.Query
	*analytics.Description
	engine *analytics.Engine
	// parameters says which of the statement's parameters each of the query's is.
	parameters []int
	// kind, shape and reads describe the whole statement to those who watch the node.
	kind, shape string
	reads       []schema.Access
}

// query plans a SELECT. Its columns are cast to resultTypes, if given.
func (p *planner) query(tokens sqltext.Tokens, resultTypes []*cqltype.Type) (*query, error) {
	q := &query{engine: p.session.service.config.SQL, kind: "select", shape: p.text.shape()}
	if verb := p.text.tokens[0]; verb.Is("insert", "copy") {
		q.kind = verb.Value()
	}
	numbers := map[int]int{}
	q.SQL = pgcatalog.Translate(tokens.Replace(func(t sqltext.Token) sqltext.Token {
		if t.Kind == sqltext.Parameter {
			outer := parameterIndex(t)
			if numbers[outer] == 0 {
				q.parameters, q.ParamTypes = append(q.parameters, outer), append(q.ParamTypes, cmp.Or(p.declared[outer], p.wanted[outer]))
				numbers[outer] = len(q.parameters)
			}
			t.Text = "$" + strconv.Itoa(numbers[outer])
		}
		return t
	}))
	q.Session, q.ResultTypes = p.names.querySession(), resultTypes
	var err error
	if q.Description, err = q.engine.Describe(p.ctx, &q.Query); err != nil {
		return nil, err
	}
	// The types that were promised hold, whatever SQL would choose once it sees the arguments and the data.
	if q.ParamTypes = q.Params; resultTypes == nil {
		q.ResultTypes = typesOf(q.Columns)
	}
	for _, relation := range q.Relations {
		q.reads = append(q.reads, needs(relation)...)
	}
	for i, outer := range q.parameters {
		p.want(outer, q.Params[i])
	}
	return q, nil
}

func typesOf(columns []sqltype.Column) []*cqltype.Type {
	types := make([]*cqltype.Type, len(columns))
	for i, column := range columns {
		types[i] = column.Type
	}
	return types
}

func (q *query) arguments(c *call) (values [][]byte, err error) {
	values = make([][]byte, len(q.parameters))
	for i, outer := range q.parameters {
		if values[i], err = c.argument(outer, q.ParamTypes[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (q *query) open(c *call) (rows, error) {
	values, err := q.arguments(c)
	if err != nil {
		return nil, err
	}
	// The turn ends with the first rows: a cursor may lie idle, and the writes of INSERT ... SELECT take turns of their own.
	release, err := c.takeTurn()
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, run := c.track(q.kind, q.shape, q.reads)
	opened, err := q.engine.Run(ctx, &q.Query, values)
	if err != nil {
		run.End(0, err)
		return nil, err
	}
	return &trackedRows{rows: opened, run: run}, nil
}

// selection plans a query: as a lookup by key if it is one, else as SQL, and else as CQL, which has writetime(), token() and the like.
func (p *planner) selection(tokens sqltext.Tokens) (*plan, error) {
	if planned := p.lookup(tokens); planned != nil {
		return planned, nil
	} else if planned = p.totals(tokens); planned != nil {
		return planned, nil
	}
	q, err := p.query(tokens, nil)
	if err == nil {
		return &plan{command: "SELECT", columns: pgcatalog.ResultColumns(q.Description), open: q.open}, nil
	}
	if from := tokens.Index("from"); from > 0 && tokens[0].Is("select") && p.ctx.Err() == nil {
		if planned, cqlErr := p.cqlSelect(tokens, tokens[from+1:].Cursor().Name()); cqlErr == nil {
			return planned, nil
		}
	}
	return nil, err
}

func (p *planner) explain(c *sqltext.Cursor) (*plan, error) {
	analyze := c.AcceptAny("analyze", "analyse")
	if c.Peek().Is("(") && !isQuery(c.Peek().Inner) {
		c.Each(func(option *sqltext.Cursor) {
			option.Expect("analyze")
			analyze = !option.AcceptAny("false", "off")
			option.AcceptAny("true", "on")
		})
	}
	if !isQuery(c.Rest) {
		c.Fail("a query")
		return nil, c.Finish()
	}
	q, err := p.query(c.Rest, nil)
	return &plan{command: "EXPLAIN", columns: textColumns("QUERY PLAN"), open: func(c *call) (rows, error) {
		values, err := q.arguments(c)
		if err != nil {
			return nil, err
		}
		lines, err := q.engine.Explain(c.ctx, &q.Query, values, analyze)
		listed := &listedRows{}
		for _, line := range lines {
			listed.addText(line)
		}
		return listed, err
	}}, err
}
