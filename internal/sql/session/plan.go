package session

import (
	"context"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// plan is a statement whose names have been resolved. It has either open and columns, or run.
type plan struct {
	command string
	// parameters has the type that each of $1, $2... is wanted in, or nil if nothing says.
	parameters []*cqltype.Type
	columns    []sqltype.Column
	open       func(*call) (rows, error)
	// run returns the number of rows that it wrote.
	run func(*call) (int64, error)
	// writes marks a statement that changes data or schema.
	writes bool
	// volatile marks a plan that depends on a cursor or another statement, and so is made anew for each run.
	volatile bool
}

// call is one run of a plan.
type call struct {
	ctx       context.Context
	session   *Session
	client    Client
	arguments []Argument
	// oids has the type of each argument.
	oids []uint32
	// change is set by a statement that changes the schema.
	change *statement.SchemaChange
}

// action returns the plan of a statement that has no rows to return or count.
func action(command string, run func(*call) error) *plan {
	return &plan{command: command, run: func(c *call) (int64, error) { return 0, run(c) }}
}

// change is action for a statement that changes the cluster's metadata.
func change(command string, run func(*call) error) *plan {
	planned := action(command, func(c *call) error {
		err := run(c)
		c.session.noteWrite(err)
		return err
	})
	planned.writes = true
	return planned
}

func textColumns(names ...string) []sqltype.Column {
	columns := make([]sqltype.Column, len(names))
	for i, name := range names {
		columns[i] = sqltype.Column{Name: name, Type: cqltype.Text}
	}
	return columns
}

func unsupported(format string, args ...any) error { return cqlerr.Statef("0A000", format, args...) }

// planner plans one statement.
type planner struct {
	ctx     context.Context
	session *Session
	names   *names
	text    Text
	// declared has the type that the client gave each parameter, or nil. wanted gathers plan.parameters.
	declared, wanted []*cqltype.Type
}

func (s *Session) planStatement(ctx context.Context, text Text, declared []uint32) (*plan, error) {
	p, err := s.newPlanner(ctx, text, declared)
	if err != nil {
		return nil, err
	}
	planned, err := p.statement(text.tokens)
	if err != nil {
		return nil, err
	}
	planned.parameters = p.wanted
	return planned, nil
}

func (s *Session) newPlanner(ctx context.Context, text Text, declared []uint32) (*planner, error) {
	count := len(declared)
	misnumbered := !text.tokens.At(0).Is("prepare") && text.tokens.Any(func(t sqltext.Token) bool {
		if t.Kind != sqltext.Parameter {
			return t.Is("?")
		}
		count = max(count, parameterIndex(t)+1)
		return parameterIndex(t) < 0 || count > MaxParameters
	})
	if misnumbered {
		return nil, cqlerr.Statef("42P02", "parameters are written $1, $2 and so on, up to $%d", MaxParameters)
	}
	p := &planner{
		ctx: ctx, session: s, names: s.names(), text: text, declared: make([]*cqltype.Type, count), wanted: make([]*cqltype.Type, count),
	}
	for i, oid := range declared {
		p.declared[i] = pgvalue.Natural(oid)
	}
	return p, nil
}

// parameterIndex returns 0 for $1, and -1 for a number that cannot be one.
func parameterIndex(parameter sqltext.Token) int {
	number, err := strconv.Atoi(parameter.Text[1:])
	if err != nil {
		return -1
	}
	return number - 1
}

// want records the type in which a parameter is used. Its first use decides what the client is told.
func (p *planner) want(parameter int, t *cqltype.Type) {
	if p.wanted[parameter] == nil {
		p.wanted[parameter] = t
	}
}

func isQuery(tokens sqltext.Tokens) bool {
	return tokens.At(0).Is("select", "with", "values", "from", "table", "(")
}

func (p *planner) statement(tokens sqltext.Tokens) (*plan, error) {
	if len(tokens) == 0 {
		return action("", func(*call) error { return nil }), nil
	}
	if planned := p.setConfig(tokens); planned != nil {
		return planned, nil
	}
	if isQuery(tokens) {
		return p.selection(tokens)
	}
	if planned, err := p.shared(tokens); planned != nil || err != nil {
		return planned, err
	}
	if planned, err := p.sessionStatement(tokens); planned != nil || err != nil {
		return planned, err
	}
	switch c := tokens.Cursor(); {
	case c.Accept("copy"):
		return p.copy(c)
	case c.Accept("explain"):
		return p.explain(c)
	case c.Peek().Is("update", "delete"):
		return p.cqlWrite(tokens)
	}
	return p.cqlStatement(tokens)
}

// shared plans the statements that the CQL port takes too. It returns nil for any other.
func (p *planner) shared(tokens sqltext.Tokens) (*plan, error) {
	switch c := tokens.Cursor(); {
	case c.Accept("insert", "into"):
		return p.insert(tokens, c)
	case c.Accept("cache", "table"):
		return p.cache(c)
	case c.Accept("uncache", "table"):
		return p.uncache(c)
	case c.Accept("drop", "view"):
		return p.dropView(c)
	case c.Accept("rename", "table"):
		return p.rename(c, false)
	case isRenameTo(tokens) && c.Accept("alter", "table"):
		return p.rename(c, true)
	case !c.Accept("create"):
	case c.Peek().Is("table") && tokens.Index("as") > 0 && isQuery(tokens[tokens.Index("as")+1:]):
		return p.createTableAs(c)
	default:
		replace, temporary := c.Accept("or", "replace"), c.AcceptAny("temporary", "temp")
		if c.Accept("view") {
			return p.createView(c, replace, temporary)
		}
	}
	return nil, nil
}

func isRenameTo(tokens sqltext.Tokens) bool { return tokens.At(tokens.Index("rename") + 1).Is("to") }

// sessionStatement plans the statements that concern only the session. It returns nil for any other.
func (p *planner) sessionStatement(tokens sqltext.Tokens) (planned *plan, err error) {
	c := tokens.Cursor()
	switch verb := strings.ToLower(c.Next().Text); verb {
	case "set", "reset":
		planned = planSet(c, verb == "reset")
	case "use":
		planned = p.use(c)
	case "show":
		planned, err = p.show(c)
	case "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release":
		if tokens.IsBatch() {
			return p.cqlWrite(tokens)
		}
		planned = planTransaction(verb, c)
	case "declare":
		planned, err = p.declare(c)
	case "fetch", "move":
		planned, err = p.fetch(c, verb == "move")
	case "close", "deallocate", "discard":
		planned = planRelease(verb, c)
	case "prepare":
		planned = p.prepare(c)
	case "execute":
		planned, err = p.execute(c)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return planned, c.Finish()
}
