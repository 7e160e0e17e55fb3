package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// onConflict reads what follows ON CONFLICT. DO NOTHING is IF NOT EXISTS, and a DO UPDATE that only takes over the new
// values is a plain write. Any other is an upsert.
func (p *planner) onConflict(into *target, in *insertion) (err error) {
	if into.table == nil {
		return unsupported("ON CONFLICT is not supported on a table of another cluster")
	}
	c := withoutKeyspace(in.conflict, into.table).Cursor()
	if c.Peek().Is("(") {
		named, key := c.Identifiers(), schema.ColumnNames(into.table.PrimaryKey())
		if !slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(key))) {
			return cqlerr.Statef("42P10", "ON CONFLICT must name the primary key: (%s)", strings.Join(key, ", "))
		}
	} else if c.Accept("on", "constraint") && c.Identifier() != into.table.Name+"_pkey" {
		return cqlerr.Statef("42704", "the table's only constraint is %s_pkey", into.table.Name)
	}
	var assignments, condition sqltext.Tokens
	if !c.Accept("do", "nothing") {
		c.Expect("do", "update", "set")
		if assignments = c.Until("where"); len(assignments) == 0 {
			c.Fail("an assignment")
		}
		c.Accept("where")
		condition = c.Until()
	}
	if err := c.Finish(); err != nil {
		return err
	}
	assigned, expressions, err := readAssignments(into.table, assignments)
	if err != nil || assignments != nil && len(condition) == 0 && into.takesOver(assigned, expressions) {
		return err
	}
	if into.insert, err = p.session.service.config.CQL.PlanCQL(into.insertText()+" IF NOT EXISTS", ""); err != nil || assignments == nil {
		return err
	}
	into.upsert = &upsert{into: into, assigned: assigned}
	return into.upsert.plan(p, in.alias, expressions, condition)
}

func isExcluded(expression sqltext.Tokens, column string) bool {
	return len(expression) == 3 && expression.HasPrefix("excluded", ".") && expression[2].Value() == column
}

// readAssignments leaves out key = EXCLUDED.key, which changes nothing.
func readAssignments(table *schema.Table, list sqltext.Tokens) (assigned []*schema.Column, expressions []sqltext.Tokens, err error) {
	for _, assignment := range list.Split(",") {
		c := assignment.Cursor()
		name := c.Identifier()
		c.Expect("=")
		expression := c.Until()
		if err := c.Finish(); err != nil {
			return nil, nil, err
		}
		switch column, err := table.LookupColumn(name); {
		case err != nil:
			return nil, nil, err
		case slices.Contains(assigned, column):
			return nil, nil, cqlerr.Syntaxf("multiple assignments to same column %q", name)
		case !column.IsKey():
			assigned, expressions = append(assigned, column), append(expressions, expression)
		case !isExcluded(expression, name):
			return nil, nil, unsupported("ON CONFLICT cannot change %q, which is part of the primary key", name)
		}
	}
	return assigned, expressions, nil
}

func (t *target) takesOver(assigned []*schema.Column, expressions []sqltext.Tokens) bool {
	for i, column := range assigned {
		if !isExcluded(expressions[i], column.Name) || !slices.Contains(t.columns, column) {
			return false
		}
	}
	return len(assigned) == len(t.columns)-len(t.table.PrimaryKey())
}

// upsert inserts a row if it is absent. Otherwise it computes the assignments in SQL and stores them on condition that
// the columns they read have not changed, starting again if they have.
type upsert struct {
	into     *target
	assigned []*schema.Column
	// read lists the columns that the expressions mention. compute takes their stored and then their new values, after the
	// statement's own parameters, and gives whether to update and then the assigned values.
	read    []*schema.Column
	compute *query
	update  *engine.Plan
}

func (u *upsert) plan(p *planner, alias string, expressions []sqltext.Tokens, condition sqltext.Tokens) (err error) {
	table := u.into.table
	if len(u.assigned) == 0 {
		return unsupported("DO UPDATE must assign a column outside the primary key")
	}
	if len(condition) == 0 {
		condition = sqltext.Tokens{sqltext.Raw("true")}
	}
	selection, types := sqltext.Tokens{sqltext.Raw("SELECT"), sqltext.Parenthesized(condition)}, []*cqltype.Type{cqltype.Boolean}
	for i, expression := range expressions {
		selection, types = append(selection, sqltext.Raw(","), sqltext.Parenthesized(expression)), append(types, u.assigned[i].Type)
	}
	guard := "EXISTS"
	for _, column := range table.Columns {
		if column.Ordinal == 0 || selection.Any(func(t sqltext.Token) bool {
			return t.IsName() && strings.EqualFold(t.Value(), column.Name)
		}) {
			u.read = append(u.read, column)
		}
	}
	if guarded := u.guarded(); len(guarded) > 0 {
		guard = source.ColumnList(guarded, " = ? AND ") + " = ?"
	}
	inner := *p
	inner.declared, inner.wanted = slices.Clone(p.declared), slices.Clone(p.wanted)
	selection = append(selection, sqltext.Raw("FROM"), u.relation(&inner), sqltext.Raw(sqltext.QuoteName(alias)+","),
		u.relation(&inner), sqltext.Raw("excluded"))
	if u.compute, err = inner.query(selection, types); err != nil {
		return err
	}
	copy(p.wanted, inner.wanted)
	u.update, err = p.session.service.config.CQL.PlanCQL(fmt.Sprintf("UPDATE %s SET %s = ? WHERE %s = ? IF %s",
		table, source.ColumnList(u.assigned, " = ?, "), source.ColumnList(table.PrimaryKey(), " = ? AND "), guard), "")
	return err
}

func (u *upsert) guarded() []*schema.Column {
	return slices.DeleteFunc(slices.Clone(u.read), (*schema.Column).IsKey)
}

// relation returns a subquery of one row, whose columns are new parameters.
func (u *upsert) relation(p *planner) sqltext.Token {
	var items sqltext.Tokens
	for _, column := range u.read {
		p.declared, p.wanted = append(p.declared, column.Type), append(p.wanted, nil)
		parameter := sqltext.Token{Kind: sqltext.Parameter, Space: ' ', Text: fmt.Sprint("$", len(p.declared))}
		items = append(items, sqltext.Raw(","), parameter, sqltext.Raw("AS "+sqltext.QuoteName(column.Name)))
	}
	items[0] = sqltext.Raw("SELECT")
	return sqltext.Parenthesized(items)
}

func (u *upsert) load(c *call, input rows) (written int64, err error) {
	for input.Next() {
		changed, err := u.apply(c, input.Values())
		if err != nil {
			return written, err
		} else if changed {
			written++
		}
	}
	return written, input.Err()
}

func (u *upsert) apply(c *call, values [][]byte) (changed bool, err error) {
	proposed := map[string][]byte{}
	for i, column := range u.into.columns {
		proposed[column.Name] = values[i]
	}
	for c.ctx.Err() == nil {
		refusal, err := c.write(u.into.insert, values)
		if err != nil || refusal == nil {
			return true, err
		}
		stored := byName(refusal)
		computed, err := u.compute.onlyRow(u.withRows(*c, stored, proposed))
		if err != nil || !cqltype.DecodeBool(computed[0]) {
			return false, err
		}
		update := slices.Concat(computed[1:], pick(proposed, u.into.table.PrimaryKey()), pick(stored, u.guarded()))
		if refusal, err = c.write(u.update, update); err != nil || refusal == nil {
			return true, err
		}
	}
	return false, c.ctx.Err()
}

func (u *upsert) withRows(c call, stored, proposed map[string][]byte) *call {
	c.arguments = slices.Clip(c.arguments)
	for i, value := range slices.Concat(pick(stored, u.read), pick(proposed, u.read)) {
		c.arguments = append(c.arguments, Argument{Data: value, Format: nativeFormat, native: u.read[i%len(u.read)].Type})
	}
	return &c
}

func byName(result *statement.Result) map[string][]byte {
	named := map[string][]byte{}
	for i, value := range firstRow(result) {
		named[result.Columns[i].Name] = value
	}
	return named
}

func pick(named map[string][]byte, columns []*schema.Column) [][]byte {
	values := make([][]byte, len(columns))
	for i, column := range columns {
		values[i] = named[column.Name]
	}
	return values
}
