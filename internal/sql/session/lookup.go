package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// lookup reads SELECT columns FROM table WHERE conditions [ORDER BY columns] [LIMIT n], which the row store answers alone
// if the conditions name whole partitions and CQL can do the rest by the key.
type lookup struct {
	table *schema.Table
	// qualifier is the name by which columns may refer to the table.
	qualifier string
	selected  []*schema.Column
	columns   []sqltype.Column
	// conditions and order are in CQL. keys holds the value of each marker.
	conditions, order []string
	keys              []keyOperand
}

type keyOperand struct {
	operand
	column *schema.Column
}

// lookup returns nil unless the query is a lookup whose meaning in CQL is surely its meaning in SQL.
func (p *planner) lookup(tokens sqltext.Tokens) *plan {
	c := tokens.Cursor()
	c.Expect("select")
	items := c.Until("from")
	c.Expect("from")
	name := c.Name()
	l := &lookup{qualifier: name.Name}
	if c.Accept("as") || !c.Peek().Is("where") {
		l.qualifier = c.Identifier()
	}
	c.Expect("where")
	conditions, limit := c.Until("order", "limit"), ""
	var order []sqltext.Tokens
	if c.Accept("order", "by") {
		if order = c.Until("limit").Split(","); len(order) == 0 {
			return nil
		}
	}
	if c.Accept("limit") {
		limit = " LIMIT " + c.Next().Text
	}
	var err error
	if c.Finish() != nil {
		return nil
	} else if l.table, err = p.names.table(name); err != nil || !l.readItems(items) || !l.readConditions(p, conditions) || !l.readOrder(order) {
		return nil
	} else if count, err := strconv.ParseUint(strings.TrimPrefix(limit, " LIMIT "), 10, 31); limit != "" && (err != nil || count == 0) {
		return nil
	}
	return l.plan(p, tokens, limit)
}

// column reads a reference to a column and returns nil if there is none.
func (l *lookup) column(c *sqltext.Cursor) *schema.Column {
	if c.Rest.At(3).Is(".") && c.Peek().Value() == l.table.Keyspace && c.Rest.At(1).Is(".") {
		c.Rest = c.Rest[2:]
	}
	if c.Rest.At(1).Is(".") && c.Peek().Value() == l.qualifier {
		c.Rest = c.Rest[2:]
	}
	if c.Peek().Is("null", "true", "false", "user", "current_date", "current_user", "current_timestamp") {
		return nil
	}
	return l.table.Column(c.Identifier())
}

func (l *lookup) readItems(items sqltext.Tokens) bool {
	for _, item := range items.Split(",") {
		if len(item) == 1 && item[0].Is("*") {
			for _, column := range l.table.DeclaredOrder() {
				l.add(column, column.Name)
			}
			continue
		}
		c := item.Cursor()
		column := l.column(c)
		if column == nil {
			return false
		}
		name := column.Name
		if c.Accept("as") {
			name = c.Identifier()
		}
		if l.add(column, name); c.Finish() != nil {
			return false
		}
	}
	return len(l.selected) > 0
}

func (l *lookup) add(column *schema.Column, name string) {
	l.selected, l.columns = append(l.selected, column), append(l.columns, sqltype.Column{Name: name, Type: column.Type})
}

// readConditions leaves it to CQL to refuse those that would need filtering.
func (l *lookup) readConditions(p *planner, conditions sqltext.Tokens) bool {
	named := map[*schema.Column]bool{}
	for _, condition := range conditions.Split("and") {
		c := condition.Cursor()
		column, operator := l.column(c), c.Next()
		values, markers := []sqltext.Tokens{c.Rest}, "?"
		switch {
		case column == nil || !column.IsKey():
			return false
		case operator.Is("in") && len(c.Rest) == 1 && c.Peek().Is("(") && len(c.Peek().Inner) > 0:
			values = c.Group().Split(",")
			markers = "(?" + strings.Repeat(", ?", len(values)-1) + ")"
		case !operator.Is("=") && (!operator.Is("<", "<=", ">", ">=") || !l.sortsAsInSQL(column)):
			return false
		}
		for _, value := range values {
			if !l.readKey(p, column, value) {
				return false
			}
		}
		named[column], l.conditions = true, append(l.conditions, cqltype.QuoteName(column.Name)+" "+operator.Text+" "+markers)
	}
	return !slices.ContainsFunc(l.table.PartitionKey(), func(column *schema.Column) bool { return !named[column] })
}

func (l *lookup) readKey(p *planner, column *schema.Column, tokens sqltext.Tokens) bool {
	value, ok := wholeOperand(tokens)
	if value.own == cqltype.Decimal && value.parameter < 0 && !strings.ContainsAny(value.literal, ".eE") {
		value.own = cqltype.Bigint
	}
	l.keys = append(l.keys, keyOperand{value, column})
	return ok && comparesAsKey(column.Type, value.own) && (value.parameter < 0 || comparesAsKey(column.Type, p.declared[value.parameter]))
}

// sortsAsInSQL is false for every column of a view in SQL, whose keys may be null.
func (l *lookup) sortsAsInSQL(column *schema.Column) bool {
	t := column.Type
	return column.Kind == schema.Clustering && (l.table.View == nil || l.table.View.Query == nil) &&
		(t.IsInteger() || t.IsString() || t.Kind == cqltype.KindTimestamp || t.Kind == cqltype.KindDate)
}

func (l *lookup) readOrder(items []sqltext.Tokens) bool {
	seen := map[*schema.Column]bool{}
	for _, item := range items {
		c := item.Cursor()
		column, direction := l.column(c), " ASC"
		if c.Accept("desc") {
			direction = " DESC"
		} else {
			c.Accept("asc")
		}
		if c.Finish() != nil || column == nil || seen[column] || !l.sortsAsInSQL(column) {
			return false
		}
		seen[column] = true
		for i, result := range l.columns {
			if strings.EqualFold(result.Name, column.Name) && l.selected[i] != column {
				return false // The name means that result.
			}
		}
		l.order = append(l.order, cqltype.QuoteName(column.Name)+direction)
	}
	// CQL sorts no more than one partition page by page.
	isClustering := func(key keyOperand) bool { return key.column.Kind == schema.Clustering }
	return l.order == nil || len(slices.DeleteFunc(slices.Clone(l.keys), isClustering)) == l.table.PartitionKeySize
}

// comparesAsKey reports whether a value of the given type, which may be nil, equals just the key that it converts to.
// A timestamp that the conversion would round is caught when the lookup runs.
func comparesAsKey(key, given *cqltype.Type) bool {
	switch {
	case !key.IsScalar() || key.IsNumeric() && !key.IsInteger() || key.Kind == cqltype.KindInet || key.Kind == cqltype.KindTime:
		return false
	case given == nil || given.IsString() || given.Kind == key.Kind:
		return true
	case key.IsInteger():
		return given.IsInteger()
	}
	return key.Kind == cqltype.KindTimestamp && sqltype.ToCQL(given).Kind == key.Kind
}

func (l *lookup) plan(p *planner, tokens sqltext.Tokens, limit string) *plan {
	text := fmt.Sprintf("SELECT %s FROM %s WHERE %s", source.ColumnList(l.selected, ", "), l.table, strings.Join(l.conditions, " AND "))
	if l.order != nil {
		text += " ORDER BY " + strings.Join(l.order, ", ")
	}
	read, err := p.session.service.config.CQL.PlanCQL(text+limit, "")
	if err != nil {
		return nil
	}
	for _, key := range l.keys {
		p.expect(key.operand, key.column.Type)
	}
	return &plan{command: "SELECT", columns: l.columns, open: func(c *call) (rows, error) {
		if l.isGrantedOnlyInSQL(c, read) {
			return l.openInSQL(c, *p, tokens)
		}
		values := make([][]byte, len(l.keys))
		for i, key := range l.keys {
			if values[i] = c.exactKey(key.operand, key.column.Type); len(values[i]) == 0 {
				return l.openInSQL(c, *p, tokens)
			}
		}
		return c.page(read, values), nil
	}}
}

// isGrantedOnlyInSQL reports whether the role may be one that SQL lets read a view, where CQL asks for the base table.
func (l *lookup) isGrantedOnlyInSQL(c *call, read *engine.Plan) bool {
	roles := c.session.service.config.Auth
	return roles != nil && l.table.View != nil && !roles.Rights(c.session.identity.Role).Allowed(read.Signature.Needs[0])
}

// exactKey returns nil unless the operand is exactly a value of the key's type.
func (c *call) exactKey(o operand, key *cqltype.Type) []byte {
	if key.Kind == cqltype.KindTimestamp {
		if micros, err := c.evaluate(o, sqltype.TimestampTZ); err != nil || cqltype.DecodeInt(micros)%1000 != 0 {
			return nil
		}
	}
	value, err := c.evaluate(o, key)
	if err != nil {
		return nil
	}
	return value
}

// openInSQL leaves a key that cannot be stored to the SQL engine, which finds no row or says what is wrong with it.
func (l *lookup) openInSQL(c *call, p planner, tokens sqltext.Tokens) (rows, error) {
	p.ctx, p.wanted = c.ctx, make([]*cqltype.Type, len(p.wanted))
	q, err := p.query(tokens, typesOf(l.columns))
	if err != nil {
		return nil, err
	}
	return q.open(c)
}
