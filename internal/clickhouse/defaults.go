package clickhouse

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// generators spell the functions that are usual in a DEFAULT.
var generators = map[string]struct{ cql, sql string }{
	"now":            {"currentTimestamp()", "now()"},
	"now64":          {"currentTimestamp()", "now()"},
	"today":          {"currentDate()", "today()"},
	"generateuuidv4": {"uuid()", "uuid()"},
}

func (column *declaration) setDefault(expression sqltext.Tokens) {
	column.field.Default = strings.TrimSpace(expression.String())
	if seconds, err := strconv.ParseInt(column.field.Default, 10, 64); err == nil && column.cqlType == "timestamp" {
		column.field.Default = sqltext.QuoteString(time.Unix(seconds, 0).UTC().Format(time.RFC3339))
	}
}

// eachDefault visits the columns of a table that have a default, and are not among the given ones.
func eachDefault(table *schema.Table, given []string, visit func(*schema.Column, sqltext.Tokens) error) error {
	if table.Engine == nil {
		return nil
	}
	for _, field := range table.Engine.Fields {
		column := table.ColumnByID(field.Column)
		if field.Default == "" || column == nil || slices.Contains(given, column.Name) {
			continue
		}
		expression, err := sqltext.Read(field.Default)
		if err == nil {
			err = visit(column, expression)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// generatorOf returns empty spellings for any other expression.
func generatorOf(expression sqltext.Tokens) struct{ cql, sql string } {
	if len(expression) != 2 || !expression[1].Is("(") {
		return generators[""]
	}
	return generators[expression[0].Value()]
}

// insertDefaults adds the defaults of the columns that an INSERT leaves out. CQL cannot compute one value from another.
func insertDefaults(insert *ast.Insert, table *schema.Table) error {
	return eachDefault(table, insert.Columns, func(column *schema.Column, expression sqltext.Tokens) error {
		if insert.JSON != nil {
			return unsupported("%s has defaults, which INSERT JSON would not apply. List the columns and values", table)
		}
		term := expression.String()
		if spelled := generatorOf(expression).cql; spelled != "" {
			term = spelled
		}
		parsed, err := parser.Term(term)
		if err != nil {
			return unsupported("Give %s a value: only a view can compute its default, %s", column.Name, term)
		}
		insert.Columns = append(slices.Clip(insert.Columns), column.Name)
		insert.Values = append(slices.Clip(insert.Values), parsed)
		return nil
	})
}

// selectDefaults adds the defaults of the target's columns that a view leaves out.
func (q *selection) selectDefaults(target *schema.Table) error {
	written := len(q.items)
	err := eachDefault(target, q.names(), func(column *schema.Column, expression sqltext.Tokens) error {
		text := q.substitute(expression, target).String()
		if spelled := generatorOf(expression).sql; spelled != "" {
			text = spelled
		}
		if q.grouped && !column.IsKey() {
			text = "max(" + text + ")"
		}
		item, err := sqltext.Read(text + " AS " + sqltext.QuoteName(column.Name))
		if err == nil {
			q.addItem(item)
		}
		return err
	})
	if len(q.items) > written && q.grouped {
		q.rebuild(" GROUP BY ALL")
	} else if len(q.items) > written {
		q.rebuild("")
	}
	return err
}

// substitute puts what the view gives the target's columns in the place of their names.
func (q *selection) substitute(expression sqltext.Tokens, target *schema.Table) sqltext.Tokens {
	replaced := slices.Clone(expression)
	for i, token := range expression {
		replaced[i].Inner = q.substitute(token.Inner, target)
		if !token.IsName() || expression.At(i+1).Is("(") || target.Column(token.Value()) == nil {
			continue
		}
		if replaced[i] = sqltext.Raw("NULL"); slices.Contains(q.names(), token.Value()) {
			replaced[i] = sqltext.Raw("(" + q.items[slices.Index(q.names(), token.Value())].expression + ")")
		}
	}
	return replaced
}
