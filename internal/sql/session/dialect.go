package session

import (
	"context"
	"fmt"
	"io"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Dialect brings SQL to the CQL port: queries, which see the views, and the statements that need no session.
// It is an engine.Dialect.
func (s *Service) Dialect(ctx context.Context, source string, scope statement.Scope) (statement.Statement, error) {
	texts, _ := Split(source) // CQL's own account of a lexical error stands.
	if len(texts) != 1 {
		return nil, nil
	}
	opened, err := s.openStateless(ctx, scope.Keyspace, nil)
	if err != nil {
		return nil, err
	}
	text := texts[0]
	if isQuery(text.tokens) || text.tokens[0].Is("explain") {
		base := opened.names().querySession()
		base.Authorize = nil
		scope.Keyspace = "" // It would replace the search path, which has it and also the names that need no keyspace.
		return s.config.SQL.PlanCQL(ctx, source, scope, *base)
	}
	if c := text.tokens.Cursor(); c.Accept("insert", "into") {
		if in, _ := readInsertion(c); in == nil || in.mayBeCQL() {
			return nil, nil
		}
	}
	text.tokens = numberMarkers(text.tokens)
	p, err := opened.newPlanner(ctx, text, nil)
	if err != nil {
		return nil, err
	}
	if planned, err := p.shared(text.tokens); planned == nil || err != nil {
		return nil, err
	}
	bridged := &cqlStatement{service: s, text: text, keyspace: scope.Keyspace}
	for i, wanted := range p.wanted {
		if wanted == nil {
			return nil, cqlerr.Invalidf("parameter $%d is never used", i+1)
		}
		bridged.signature.Params = append(bridged.signature.Params, statement.Column{
			Name: fmt.Sprint("$", i+1), Type: sqltype.ToCQL(wanted),
		})
	}
	return bridged, nil
}

func numberMarkers(tokens sqltext.Tokens) sqltext.Tokens {
	count := 0
	return tokens.Replace(func(t sqltext.Token) sqltext.Token {
		if t.Is("?") {
			count++
			t.Kind, t.Text = sqltext.Parameter, fmt.Sprint("$", count)
		}
		return t
	})
}

// openStateless opens a session for one statement. Without a request it is only for planning, and checks no permission.
func (s *Service) openStateless(ctx context.Context, keyspace string, request *statement.Request) (*Session, error) {
	identity := Identity{stateless: true, planning: request == nil}
	if request != nil {
		identity.Role, identity.User = request.Role, request.Role
	}
	opened, err := s.Open(ctx, identity, nil)
	if err != nil {
		return nil, err
	}
	if opened.settings.SearchPath = []string{pgcatalog.DefaultSchema}; keyspace != "" {
		opened.settings.SearchPath = []string{keyspace}
	}
	if request != nil {
		opened.settings.Consistency = request.Consistency
	}
	return opened, nil
}

// cqlStatement is one of this package's statements as the CQL engine runs it. It is planned again for whoever runs it.
type cqlStatement struct {
	service   *Service
	text      Text
	keyspace  string
	signature statement.Signature
}

func (b *cqlStatement) Signature() *statement.Signature { return &b.signature }

func (b *cqlStatement) Execute(ctx context.Context, request *statement.Request, out *statement.Result) error {
	arguments := make([]Argument, len(request.Values))
	for i, value := range request.Values {
		arguments[i] = Argument{Data: value, Format: nativeFormat, native: b.signature.Params[i].Type}
		if request.IsUnset(i) {
			return cqlerr.Invalidf("Invalid unset value for parameter $%d of a SQL statement", i+1)
		} else if err := arguments[i].native.Validate(value); err != nil {
			return err
		}
	}
	opened, err := b.service.openStateless(ctx, b.keyspace, request)
	if err != nil {
		return err
	}
	planned, err := opened.planStatement(ctx, b.text, nil)
	if err != nil {
		return err
	}
	c := &call{ctx: ctx, session: opened, client: cqlClient{out}, arguments: arguments}
	_, err = planned.run(c)
	out.Change = c.change
	return err
}

// cqlClient takes the warnings of a statement that has no rows.
type cqlClient struct{ out *statement.Result }

var errNeedsSession = unsupported("this statement needs the Postgres port")

func (c cqlClient) Warn(message string)                     { c.out.Warnings = append(c.out.Warnings, message) }
func (cqlClient) Row([][]byte) error                        { return errNeedsSession }
func (cqlClient) CopyOut(bool, int) (io.WriteCloser, error) { return nil, errNeedsSession }
func (cqlClient) CopyIn(bool, int) (io.Reader, error)       { return nil, errNeedsSession }
