package session

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// insertion is the frame of INSERT INTO name [AS alias] [(columns)] body [ON CONFLICT conflict].
type insertion struct {
	name           sqltext.Name
	alias          string
	columns        []string
	body, conflict sqltext.Tokens
	// values holds the rows of a body that is a plain VALUES list.
	values [][]sqltext.Tokens
}

func readInsertion(c *sqltext.Cursor) (*insertion, error) {
	in := &insertion{name: c.Name()}
	if in.alias = in.name.Name; c.Accept("as") {
		in.alias = c.Identifier()
	}
	if c.Peek().Is("(") && (!isQuery(c.Peek().Inner) || isQuery(c.Rest[1:])) {
		in.columns = c.Identifiers()
	}
	if in.body = c.Until("returning"); len(c.Rest) > 0 {
		return nil, errReturning
	}
	for i := range in.body {
		if in.body[i:].HasPrefix("on", "conflict") && in.body[i+2:].Index("do") >= 0 {
			in.body, in.conflict = in.body[:i], in.body[i+2:]
			break
		}
	}
	if in.body.At(0).Is("values") {
		for _, item := range in.body[1:].Split(",") {
			if len(item) != 1 || !item[0].Is("(") {
				in.values = nil
				break
			}
			in.values = append(in.values, item[0].Inner.Split(","))
		}
	}
	return in, c.Finish()
}

// mayBeCQL reports whether the statement has one of CQL's forms: one row, perhaps with IF NOT EXISTS or USING, or JSON.
func (in *insertion) mayBeCQL() bool {
	return in.conflict == nil && (len(in.values) == 1 || !isQuery(in.body) || in.body[0].Is("values") && in.body.At(2).Is("if", "using"))
}

func (p *planner) insert(tokens sqltext.Tokens, c *sqltext.Cursor) (*plan, error) {
	in, err := readInsertion(c)
	if err != nil {
		return nil, err
	}
	var asCQL error
	if in.mayBeCQL() {
		var planned *plan
		if planned, asCQL = p.cqlWrite(tokens); asCQL == nil || in.values == nil {
			return planned, asCQL
		}
	}
	into, err := p.target(in.name, in.columns)
	if err == nil && in.columns == nil {
		if meant := p.columnsMeant(in, schema.ColumnNames(into.columns)); meant != nil {
			into, err = p.target(in.name, meant)
		}
	}
	if err == nil && in.conflict != nil {
		err = p.onConflict(into, in)
	}
	if err != nil {
		return nil, err
	}
	open, err := p.insertedRows(in, into)
	if cqlerr.Is(err, cqlerr.Syntax) && cqlerr.Is(asCQL, cqlerr.Invalid) {
		err = asCQL
	}
	return &plan{command: "INSERT", writes: true, run: func(c *call) (int64, error) {
		source, err := open(c)
		if err != nil {
			return 0, err
		}
		return c.load(into, source)
	}}, err
}

// columnsMeant returns nil if an INSERT that names no columns means all of them, in order. Fewer values go to the first columns.
// A star over the same names goes by name, since views and the tables of other clusters have Cassandra's order.
func (p *planner) columnsMeant(in *insertion, all []string) (names []string) {
	if in.values != nil && len(in.values[0]) > 0 && len(in.values[0]) < len(all) {
		return all[:len(in.values[0])]
	} else if !in.body.HasPrefix("select", "*", "from") {
		return nil
	}
	q, err := p.query(in.body, nil)
	if err != nil {
		return nil // It is planned again, and refused then.
	}
	for _, column := range q.Columns {
		names = append(names, column.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(all))) {
		return nil
	}
	return names
}

func (p *planner) insertedRows(in *insertion, into *target) (func(*call) (rows, error), error) {
	if in.values != nil {
		return p.valuesList(in.values, into.types())
	}
	q, err := p.query(in.body, nil)
	if err == nil {
		err = checkWidth(len(q.Columns), len(into.columns))
	}
	if err != nil {
		return nil, err
	}
	body := in.body
	if slices.ContainsFunc(q.Relations, func(read *analytics.Relation) bool {
		return read.Table == into.table || read.Source != nil && into.table == nil
	}) {
		// A scan has no snapshot, and might meet the rows that it has caused. A sort reads all before it yields any.
		body = sqltext.Tokens{sqltext.Raw("SELECT * FROM"), sqltext.Parenthesized(body), sqltext.Raw("ORDER BY row_number() OVER ()")}
	}
	if q, err = p.query(body, into.types()); err != nil {
		return nil, err
	}
	return q.open, nil
}

func checkWidth(expressions, columns int) error {
	if expressions != columns {
		return cqlerr.Syntaxf("INSERT has %d expressions for %d target columns", expressions, columns)
	}
	return nil
}

// valuesList computes all its rows before any is written, so that a bad value leaves the table as it was.
// Operands are converted here, and one query computes whatever else there is.
func (p *planner) valuesList(list [][]sqltext.Tokens, types []*cqltype.Type) (func(*call) (rows, error), error) {
	var operands []*operand
	var expressions sqltext.Tokens
	var expressionTypes []*cqltype.Type
	for _, items := range list {
		if err := checkWidth(len(items), len(types)); err != nil {
			return nil, err
		}
		for i, item := range items {
			if value, ok := wholeOperand(item); ok {
				p.expect(value, types[i])
				operands = append(operands, &value)
				continue
			}
			operands, expressionTypes = append(operands, nil), append(expressionTypes, types[i])
			expressions = append(expressions, sqltext.Raw(","), sqltext.Parenthesized(item))
		}
	}
	var computation *query
	var err error
	if len(expressions) > 0 {
		expressions[0] = sqltext.Raw("SELECT")
		computation, err = p.query(expressions, expressionTypes)
	}
	return func(c *call) (rows, error) {
		computed, err := computation.onlyRow(c)
		cells := make([][]byte, len(operands))
		for i := 0; i < len(cells) && err == nil; i++ {
			if operands[i] == nil {
				cells[i], computed = computed[0], computed[1:]
			} else {
				cells[i], err = c.evaluate(*operands[i], types[i%len(types)])
			}
		}
		return &listedRows{rest: slices.Collect(slices.Chunk(cells, len(types)))}, err
	}, err
}

// onlyRow runs a query that has no table. A nil query has an empty row.
func (q *query) onlyRow(c *call) ([][]byte, error) {
	if q == nil {
		return nil, nil
	}
	result, err := q.open(c)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var values [][]byte
	if result.Next() {
		values = cloneRow(result.Values())
	}
	if values == nil || result.Next() {
		return nil, cmp.Or(result.Err(), cqlerr.Statef("21000", "each expression must give exactly one value"))
	}
	return values, result.Err()
}

func cloneRow(values [][]byte) [][]byte {
	cloned := make([][]byte, len(values))
	for i, value := range values {
		cloned[i] = slices.Clone(value)
	}
	return cloned
}

// lookupColumns finds the columns that a statement lists. Without a list it means them all, in the order of SELECT *.
func lookupColumns(table *schema.Table, names []string) ([]*schema.Column, error) {
	if names == nil {
		return table.DeclaredOrder(), nil
	}
	var columns []*schema.Column
	for _, name := range names {
		column, err := table.LookupColumn(name)
		if err != nil {
			return nil, err
		} else if slices.Contains(columns, column) {
			return nil, cqlerr.Statef("42701", "column %q specified more than once", name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}
