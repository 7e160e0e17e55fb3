package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/kafka"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// definition is a CREATE TABLE with an ENGINE clause.
type definition struct {
	name        ast.Name
	ifNotExists bool
	columns     []declaration
	engine      schema.Engine
	// key, version and summed name columns. key is empty for the engines that get a made-up key or none.
	key, summed []string
	version     string
}

// declaration is one column.
type declaration struct {
	name, cqlType string
	field         schema.Field
}

func (d *Dialect) createTable(c *sqltext.Cursor, scope statement.Scope) (_ statement.Statement, err error) {
	t := &definition{ifNotExists: c.Accept("if", "not", "exists"), name: sqlview.NameAt(c)}
	skipOnCluster(c)
	if t.name.Keyspace, err = scope.KeyspaceOf(t.name); err != nil {
		return nil, err
	}
	if scope.Keyspace = t.name.Keyspace; c.Accept("as") {
		err = t.copyColumns(sqlview.NameAt(c), scope)
	} else {
		err = t.readColumns(c.Group())
	}
	if err == nil {
		err = t.readEngine(c, scope)
	}
	if err != nil {
		return nil, err
	}
	needs := []schema.Access{{Permission: schema.Create, Keyspace: t.name.Keyspace}}
	if t.engine.Name == schema.Kafka {
		needs = append(needs, schema.Access{Permission: schema.Superuser})
	}
	return &action{statement.Signature{Needs: needs}, func(ctx context.Context, req *statement.Request, out *statement.Result) error {
		return d.Catalog.UpdateSchema(ctx, func(current *schema.Schema) (*schema.Schema, error) {
			outcome, err := t.apply(current, req)
			out.Change = outcome.Change
			return outcome.Schema, err
		})
	}}, nil
}

func (t *definition) readColumns(list sqltext.Tokens) error {
	for _, item := range splitOutsideAngles(list) {
		if item.At(0).Is("index") && item.Index("type") > 2 {
			continue // an index that skips granules changes no result
		}
		column, err := readColumn(item.Cursor())
		if err != nil {
			return err
		}
		t.columns = append(t.columns, column)
	}
	return nil
}

func readColumn(c *sqltext.Cursor) (column declaration, err error) {
	column.name = c.Identifier()
	written := c.Until("null", "not", "codec", "comment", "default", "materialized", "alias", "ephemeral", "ttl", "primary")
	if column.cqlType, err = translateType(written, &column.field); err != nil {
		return column, err
	}
	column.field.Declared = strings.TrimSpace(written.String())
	for len(c.Rest) > 0 {
		switch {
		case c.Accept("not", "null"):
		case c.Accept("null"):
			if column.field.NotNull {
				column.field.NotNull, column.field.Declared = false, "Nullable("+column.field.Declared+")"
			}
		case c.AcceptAny("default", "materialized"):
			first := c.Next() // which may be NULL
			column.setDefault(append(sqltext.Tokens{first}, c.Until("codec", "comment", "ttl")...))
			column.field.Declared += " DEFAULT " + column.field.Default
		case c.AcceptAny("comment", "codec"):
			c.Next()
		default:
			return column, unsupported("Column %s: %s is not supported with ENGINE. Compute values in the view that feeds the table, "+
				"and give the key with ORDER BY", column.name, strings.ToUpper(c.Peek().Text))
		}
	}
	return column, c.Finish()
}

// splitOutsideAngles splits at commas, but not at those in a CQL type such as map<text, int>.
func splitOutsideAngles(list sqltext.Tokens) (items []sqltext.Tokens) {
	depth, start := 0, 0
	for i, token := range list {
		if token.Kind == sqltext.Symbol {
			depth += strings.Count(token.Text, "<") - strings.Count(token.Text, ">")
		}
		if depth == 0 && token.Is(",") {
			items, start = append(items, list[start:i]), i+1
		}
	}
	if start < len(list) {
		items = append(items, list[start:])
	}
	return items
}

func (t *definition) copyColumns(from ast.Name, scope statement.Scope) error {
	model, err := scope.Table(from)
	if err != nil {
		return err
	}
	for _, column := range declaredColumns(model) {
		copied := declaration{column.Name, column.Type.String(), schema.Field{Declared: column.Type.String()}}
		if model.Engine != nil {
			if at := slices.IndexFunc(model.Engine.Fields, func(f schema.Field) bool { return f.Column == column.ID }); at >= 0 {
				copied.field = model.Engine.Fields[at]
			}
		}
		t.columns = append(t.columns, copied)
	}
	return nil
}

// declaredColumns returns a table's columns without those that its engine has added.
func declaredColumns(table *schema.Table) []*schema.Column {
	return slices.DeleteFunc(slices.Clone(table.DeclaredOrder()), func(column *schema.Column) bool {
		return table.HasEngine(schema.MergeTree) && column.Name == schema.RowID || table.HasEngine(schema.Kafka) && column.Name[0] == '_'
	})
}

// apply has CQL's own DDL check and create the table, and then adds what CQL cannot say.
func (t *definition) apply(current *schema.Schema, req *statement.Request) (ddl.Outcome, error) {
	run := func(text string, on *schema.Schema) (ddl.Outcome, error) {
		tree, err := parser.Parse(text)
		if err != nil {
			return ddl.Outcome{}, err
		}
		return ddl.Apply(tree.(ast.SchemaStatement), statement.Scope{Schema: on, Keyspace: t.name.Keyspace}, nil, req.Now)
	}
	outcome, err := run(t.cql(), current)
	if err != nil || outcome.Change == nil {
		return outcome, err
	}
	outcome.Schema = outcome.Schema.WithTable(t.finish(*outcome.Schema.Table(t.name.Keyspace, t.name.Name)))
	if t.engine.Name != schema.Kafka {
		return outcome, nil
	}
	withLetters, err := run(kafka.DeadLetterDefinition, outcome.Schema)
	outcome.Schema = withLetters.Schema
	return outcome, err
}

func (t *definition) cql() string {
	var parts []string
	for _, column := range t.columns {
		parts = append(parts, sqltext.QuoteName(column.name)+" "+column.cqlType)
	}
	if t.engine.Name == schema.Kafka {
		parts = append(parts, kafka.VirtualColumns)
	}
	if len(t.key) == 0 {
		parts = append(parts, schema.RowID+" uuid PRIMARY KEY")
	} else {
		// The whole key is the partition key, so that rows spread evenly whatever comes first in it.
		quoted := make([]string, len(t.key))
		for i, name := range t.key {
			quoted[i] = sqltext.QuoteName(name)
		}
		parts = append(parts, "PRIMARY KEY (("+strings.Join(quoted, ", ")+"))")
	}
	condition := ""
	if t.ifNotExists {
		condition = "IF NOT EXISTS"
	}
	return fmt.Sprintf("CREATE TABLE %s %s (%s)", condition, sqltext.QuoteName(t.name.Name), strings.Join(parts, ", "))
}

// finish records the engine. A table that holds no rows loses its key, and lists its columns as they were declared.
func (t *definition) finish(table schema.Table) *schema.Table {
	engine := t.engine
	table.Engine = &engine
	var ordered []*schema.Column
	for _, declared := range t.columns {
		column := table.Column(declared.name)
		declared.field.Column = column.ID
		engine.Fields, ordered = append(engine.Fields, declared.field), append(ordered, column)
		if declared.name == t.version {
			engine.Version = column.ID
		}
		if slices.Contains(t.summed, declared.name) {
			engine.Summed = append(engine.Summed, column.ID)
		}
	}
	if engine.Name != schema.Kafka && engine.Name != schema.Buffer {
		return &table
	}
	for _, column := range table.Columns {
		if !column.IsKey() && !slices.Contains(ordered, column) {
			ordered = append(ordered, column)
		}
	}
	for i, column := range ordered {
		placed := *column
		placed.Ordinal, ordered[i] = i, &placed
	}
	table.Columns, table.PartitionKeySize = ordered, 0
	return &table
}
