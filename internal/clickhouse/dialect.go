// Package clickhouse translates the DDL of a ClickHouse pipeline onto Manto's own tables and views.
//
// Nothing below this package knows ClickHouse's spelling. A MergeTree becomes a table with a made-up key, a
// ReplacingMergeTree or SummingMergeTree one keyed by its ORDER BY, and a view that feeds one is rewritten to suit.
package clickhouse

import (
	"context"
	"regexp"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/kafka"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// Dialect plans ClickHouse's statements.
type Dialect struct {
	Catalog ddl.Catalog
	Views   *sqlview.Compiler
	Kafka   *kafka.Service
}

// Plan is an engine.Dialect. It also stands in front of the planner of SQL views, and takes Postgres's CREATE SCHEMA for CREATE DATABASE.
func (d *Dialect) Plan(ctx context.Context, text string, scope statement.Scope) (statement.Statement, error) {
	tokens, err := sqltext.Read(withoutBackticks(text))
	if err != nil {
		return nil, nil //nolint:nilerr // Text that is not SQL is another dialect's to refuse.
	}
	if last := len(tokens) - 1; tokens.At(last).Is(";") {
		tokens = tokens[:last]
	}
	switch c := tokens.Cursor(); {
	case c.Accept("create", "database"), tokens.Index("with") < 0 && c.Accept("create", "schema"):
		return d.database("CREATE", c, scope)
	case c.Accept("drop", "database"):
		return d.database("DROP", c, scope)
	case c.Accept("drop", "table"):
		return d.dropTable(c, scope)
	case tokens.Index("engine") >= 0 && c.Accept("create", "table"):
		return d.createTable(c, scope)
	case tokens.Index("primary") < 0 && c.Accept("create", "materialized", "view"):
		return d.createView(ctx, c, scope)
	case c.AcceptAny("attach", "detach"):
		return d.attachment(tokens[0].Is("attach"), c, scope)
	}
	return nil, nil
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withoutBackticks quotes names as SQL does. ClickHouse's quotes do not change a name, so a plain one is folded as if bare.
func withoutBackticks(text string) string {
	var out strings.Builder
	copied, opened := 0, -1
	for token := range parser.Tokenize(text) {
		switch {
		case token.Text != "`":
		case opened < 0:
			opened = token.Offset
		default:
			name := text[opened+1 : token.Offset]
			if plainName.MatchString(name) {
				name = strings.ToLower(name)
			}
			out.WriteString(text[copied:opened] + sqltext.QuoteName(name))
			copied, opened = token.Offset+1, -1
		}
	}
	return out.String() + text[copied:]
}

func (d *Dialect) database(verb string, c *sqltext.Cursor, scope statement.Scope) (statement.Statement, error) {
	text := verb + " KEYSPACE "
	if c.Accept("if", "not", "exists") {
		text += "IF NOT EXISTS "
	} else if c.Accept("if", "exists") {
		text += "IF EXISTS "
	}
	if text += sqltext.QuoteName(c.Identifier()); verb == "CREATE" {
		text += schema.UsualReplication
	}
	skipOnCluster(c)
	c.Accept("engine", "=", "atomic")
	c.Accept("sync")
	if err := c.Finish(); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	return ddl.Plan(tree, scope, d.Catalog)
}

// dropTable plans the spellings of DROP TABLE that CQL does not have.
func (d *Dialect) dropTable(c *sqltext.Cursor, scope statement.Scope) (statement.Statement, error) {
	tree := ast.Drop{Kind: ast.TableObject, IfExists: c.Accept("if", "exists"), Name: sqlview.NameAt(c)}
	skipOnCluster(c)
	if c.Accept("sync"); c.Finish() != nil {
		return nil, nil //nolint:nilerr // CQL's refusal stands.
	}
	return d.planDrop(tree, scope)
}

// skipOnCluster passes over a clause that asks for what always happens.
func skipOnCluster(c *sqltext.Cursor) {
	if c.Accept("on", "cluster") {
		c.Next()
	}
}

// attachment plans DETACH name and ATTACH name [FROM EARLIEST], of a Kafka table or of a view that reads one.
func (d *Dialect) attachment(attach bool, c *sqltext.Cursor, scope statement.Scope) (statement.Statement, error) {
	if !c.AcceptAny("table", "view") {
		c.Expect("materialized", "view")
	}
	name := sqlview.NameAt(c)
	skipOnCluster(c)
	fromEarliest := attach && c.Accept("from", "earliest")
	c.Accept("permanently")
	if err := c.Finish(); err != nil {
		return nil, err
	}
	subject, err := scope.Table(name)
	if err != nil {
		return nil, err
	}
	queue := subject
	if subject.View != nil {
		queue = scope.Schema.BaseOf(subject)
	}
	if !queue.HasEngine(schema.Kafka) {
		return nil, cqlerr.Statef("42809", "Only a Kafka table, or a view that reads one, can be detached and attached; %s is neither", subject)
	}
	needs := []schema.Access{{Permission: schema.Alter, Keyspace: queue.Keyspace, Table: queue.Name}}
	return &action{statement.Signature{Needs: needs}, func(ctx context.Context, _ *statement.Request, _ *statement.Result) error {
		if fromEarliest {
			if err := d.Kafka.AcceptLoss(ctx, queue); err != nil {
				return err
			}
		}
		return d.Kafka.SetDetached(ctx, queue, subject.ID, !attach)
	}}, nil
}

// action is a statement that takes no values.
type action struct {
	signature statement.Signature
	run       func(context.Context, *statement.Request, *statement.Result) error
}

func (a *action) Signature() *statement.Signature { return &a.signature }

func (a *action) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	return a.run(ctx, req, out)
}

func unsupported(format string, args ...any) error { return cqlerr.Statef("0A000", format, args...) }
