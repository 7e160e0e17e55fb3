package session

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// lookup reads SELECT columns FROM table WHERE key = value [AND ...] [LIMIT n], which the row store answers alone.
type lookup struct {
	table *schema.Table
	// qualifier is the name by which columns may refer to the table.
	qualifier string
	selected  []*schema.Column
	columns   []sqltype.Column
	// keys holds the value of each column of the primary key that has one.
	keys map[*schema.Column]operand
}

// lookup returns nil unless the query is a lookup whose meaning in CQL is surely its meaning in SQL.
func (p *planner) lookup(tokens sqltext.Tokens) *plan {
	c := tokens.Cursor()
	c.Expect("select")
	items := c.Until("from")
	c.Expect("from")
	name := c.Name()
	l := &lookup{qualifier: name.Name, keys: map[*schema.Column]operand{}}
	if c.Accept("as") || !c.Peek().Is("where") {
		l.qualifier = c.Identifier()
	}
	c.Expect("where")
	conditions, limit := c.Until("limit"), ""
	if c.Accept("limit") {
		limit = " LIMIT " + c.Next().Text
	}
	var err error
	if c.Finish() != nil {
		return nil
	} else if l.table, err = p.names.table(name); err != nil || !l.readItems(items) || !l.readConditions(p, conditions) {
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

func (l *lookup) readConditions(p *planner, conditions sqltext.Tokens) bool {
	for _, condition := range conditions.Split("and") {
		c := condition.Cursor()
		column := l.column(c)
		c.Expect("=")
		value, ok := wholeOperand(c.Rest)
		if value.own == cqltype.Decimal && value.parameter < 0 && !strings.ContainsAny(value.literal, ".eE") {
			value.own = cqltype.Bigint
		}
		if _, repeated := l.keys[column]; !ok || column == nil || repeated || !comparesAsKey(column.Type, value.own) {
			return false
		}
		if value.parameter >= 0 && !comparesAsKey(column.Type, p.declared[value.parameter]) {
			return false
		}
		l.keys[column] = value
	}
	key := l.table.PrimaryKey()
	for column := range l.keys {
		if column.Ordinal >= min(len(l.keys), len(key)) {
			return false
		}
	}
	return len(l.keys) >= l.table.PartitionKeySize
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
	keys := l.table.PrimaryKey()[:len(l.keys)]
	text := fmt.Sprintf("SELECT %s FROM %s WHERE %s = ?%s",
		source.ColumnList(l.selected, ", "), l.table, source.ColumnList(keys, " = ? AND "), limit)
	read, err := p.session.service.config.CQL.PlanCQL(text, "")
	if err != nil {
		return nil
	}
	for _, key := range keys {
		p.expect(l.keys[key], key.Type)
	}
	return &plan{command: "SELECT", columns: l.columns, open: func(c *call) (rows, error) {
		values := make([][]byte, len(keys))
		for i, key := range keys {
			if values[i] = c.exactKey(l.keys[key], key.Type); len(values[i]) == 0 {
				return l.openInSQL(c, *p, tokens)
			}
		}
		return c.page(read, values), nil
	}}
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
