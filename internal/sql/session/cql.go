package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgddl"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// pageRows is how many rows of a CQL result are held at once.
const pageRows = 1000

func (c *call) request(values [][]byte) statement.Request {
	return statement.Request{
		Values: values, Consistency: c.session.settings.Consistency, SerialConsistency: consistency.Serial,
		TimestampMicros: engine.NoTimestamp, Role: c.session.identity.Role,
	}
}

// execute runs a CQL statement whose result fits one page.
func (c *call) execute(planned *engine.Plan, values [][]byte) (*statement.Result, error) {
	request, result := c.request(values), &statement.Result{}
	err := c.session.service.config.CQL.Execute(c.ctx, planned, &request, result)
	for _, warning := range result.Warnings {
		c.client.Warn(warning)
	}
	if result.Change != nil {
		c.change = result.Change
	}
	return result, err
}

// write runs a CQL write. It returns the result's first row if a condition did not hold, and else nil.
func (c *call) write(planned *engine.Plan, values [][]byte) (refusal *statement.Result, err error) {
	result, err := c.execute(planned, values)
	if err == nil && !applied(result) {
		return result, nil
	}
	c.session.noteWrite(err)
	return nil, err
}

func firstRow(result *statement.Result) [][]byte {
	for values := range result.Rows() {
		return values
	}
	return nil
}

func applied(result *statement.Result) bool {
	return result.RowCount == 0 || cqltype.DecodeBool(firstRow(result)[0])
}

// pagedRows reads a CQL result a page at a time.
type pagedRows struct {
	listedRows
	call    *call
	plan    *engine.Plan
	request statement.Request
	result  statement.Result
	room    budget.Grant
	last    bool
	err     error
}

func (c *call) page(planned *engine.Plan, values [][]byte) rows {
	paged := &pagedRows{call: c, plan: planned, request: c.request(values), room: budget.From(c.ctx).Grant()}
	paged.request.PageSize, paged.request.Room = pageRows, &paged.room
	return paged
}

func (r *pagedRows) Next() bool {
	for !r.listedRows.Next() {
		if r.last {
			return false
		}
		r.result, r.current = statement.Result{}, nil
		r.room.Release()
		if r.err = r.call.session.service.config.CQL.Execute(r.call.ctx, r.plan, &r.request, &r.result); r.err != nil {
			return false
		}
		r.request.PagingState, r.last = r.result.PagingState, r.result.PagingState == nil
		for values := range r.result.Rows() {
			r.rest = append(r.rest, slices.Clone(values))
		}
	}
	return true
}

func (r *pagedRows) Err() error { return r.err }
func (r *pagedRows) Close()     { r.room.Release() }

func resultColumns(planned *engine.Plan) []sqltype.Column {
	var columns []sqltype.Column
	for _, column := range planned.Signature.Columns {
		columns = append(columns, sqltype.Column{Name: column.Name, Type: column.Type})
	}
	return columns
}

// cqlStatement hands a statement to the CQL engine as it was written, but for the names of types.
func (p *planner) cqlStatement(tokens sqltext.Tokens) (*plan, error) {
	text := cmp.Or(pgddl.Respell(tokens), p.text.source)
	planned, err := p.session.service.config.CQL.Plan(p.ctx, text, p.names.scope().Keyspace, false)
	if cqlerr.Is(err, cqlerr.Syntax) && strings.HasPrefix(err.Error(), "line 1:0 ") {
		return nil, cqlerr.Syntaxf(`syntax error at or near "%.80s": no statement starts this way`, tokens[0].Text)
	} else if err != nil {
		return nil, pgddl.ExplainConstraint(tokens, err)
	}
	command := commandOf(tokens)
	if columns := resultColumns(planned); columns != nil {
		return &plan{command: command, columns: columns, open: func(c *call) (rows, error) { return c.page(planned, nil), nil }}, nil
	}
	return change(command, func(c *call) error {
		_, err := c.execute(planned, nil)
		return err
	}), nil
}

// commandOf names a statement as Postgres would: by its verb and, for a schema change, by the kind of its subject.
func commandOf(tokens sqltext.Tokens) string {
	words := tokens[:1]
	if tokens[0].Is("create", "alter", "drop") && len(tokens) > 2 {
		if words = tokens[:2]; tokens[1].Is("materialized", "custom", "global") {
			words = tokens[:3]
		}
	} else if tokens[0].Is("truncate") {
		return "TRUNCATE TABLE"
	}
	return strings.ToUpper(strings.Join(strings.Fields(words.String()), " "))
}

// lifted is a CQL statement whose literals and parameters have become bind markers. That lets a value be spelled as
// Postgres spells it, such as a UUID in quotes, and carry a cast.
type lifted struct {
	plan     *engine.Plan
	operands []operand
	// inCondition is set while markers is in a WHERE or IF clause.
	inCondition bool
}

func (p *planner) lift(tokens sqltext.Tokens, keyspace string) (*lifted, error) {
	l := &lifted{}
	var err error
	if l.plan, err = p.session.service.config.CQL.PlanCQL(l.markers(tokens, true).String(), keyspace); err != nil {
		return nil, err
	}
	if len(l.plan.Signature.Params) != len(l.operands) {
		return nil, cqlerr.Syntaxf("parameters are written $1, $2 and so on")
	}
	for i, marker := range l.plan.Signature.Params {
		p.expect(l.operands[i], marker.Type)
	}
	return l, nil
}

// markers leaves alone the literals in collections and function calls, whose types CQL infers better from the text.
func (l *lifted) markers(tokens sqltext.Tokens, literalsToo bool) (out sqltext.Tokens) {
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if token.Is("where", "if", "insert", "update", "delete") {
			l.inCondition = token.Is("where", "if")
		}
		inPlace := literalsToo && (i == 0 || tokens[i-1].Is("=", "<", ">", "<=", ">=", "!=", ",", "values", "in"))
		if array, ok := wholeOperand(tokens.At(i + 2).Inner); ok && tokens[i:].HasPrefix("=", "any", "(") {
			l.operands, out, i = append(l.operands, array), append(out, sqltext.Raw("IN ?")), i+2
			continue
		}
		value, length := readOperand(tokens[i:])
		after := tokens.At(i + length)
		alone := after.Kind == sqltext.End || after.Is(",", ";") || after.Kind == sqltext.Word && after.Space != 0
		if length > 0 && (value.parameter >= 0 || inPlace && alone && !token.Is("default") && !tokens.At(i-1).Is("in")) {
			value.compared = l.inCondition
			l.operands, token, i = append(l.operands, value), sqltext.Raw("?"), i+length-1
		} else if token.Kind == sqltext.Group {
			token.Inner = l.markers(token.Inner, inPlace && token.Is("("))
		}
		out = append(out, token)
	}
	return out
}

func (l *lifted) values(c *call) (values [][]byte, err error) {
	values = make([][]byte, len(l.operands))
	for i, value := range l.operands {
		column := l.plan.Signature.Params[i]
		if values[i], err = c.evaluate(value, column.Type); err != nil {
			return nil, err
		} else if value.compared && c.isRounded(value, column.Type, values[i]) {
			return nil, cqlerr.Statef("22023", "the value compared with %s is not a whole %s, and rounding it would pick other rows",
				column.Name, column.Type)
		}
	}
	return values, nil
}

func (l *lifted) open(c *call) (rows, error) {
	values, err := l.values(c)
	return c.page(l.plan, values), err
}

func (p *planner) cqlSelect(tokens sqltext.Tokens, name sqltext.Name) (*plan, error) {
	table, err := p.names.table(name)
	if err != nil {
		return nil, err
	}
	read, err := p.lift(tokens, table.Keyspace)
	if err != nil {
		return nil, err
	}
	return &plan{command: "SELECT", columns: resultColumns(read.plan), open: read.open}, nil
}
