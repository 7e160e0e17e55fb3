package analytics

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/plan"
)

// cqlStatement is a SQL query on the CQL port.
type cqlStatement struct {
	engine    *Engine
	query     Query
	signature statement.Signature
	ordered   bool

	explain, analyze bool
}

// PlanCQL plans a SELECT that CQL cannot run, or EXPLAIN [ANALYZE] of any SELECT. Its columns have Cassandra's names and types.
// base supplies the hooks of its session, but for Authorize, and may be zero.
func (e *Engine) PlanCQL(ctx context.Context, text string, scope statement.Scope, base Session) (statement.Statement, error) {
	if base.Schema = scope.Schema; scope.Keyspace != "" {
		base.SearchPath = []string{scope.Keyspace}
	}
	s := &cqlStatement{engine: e, query: Query{Session: &base}}
	markerNames := s.translate(text)
	description, err := e.newExecution(&s.query, plan.CQL, nil).describe(ctx)
	if err != nil {
		return nil, err
	}
	// Drivers want a table for each column, though they make no use of it.
	origin := statement.Column{Keyspace: scope.Keyspace}
	for _, relation := range description.Relations {
		if relation.Table != nil && relation.Reader == nil && origin.Table == "" {
			origin.Keyspace, origin.Table = relation.Table.Keyspace, relation.Table.Name
		}
		s.signature.Needs = append(s.signature.Needs, Needs(relation)...)
	}
	column := func(name string, t *cqltype.Type) statement.Column {
		return statement.Column{Keyspace: origin.Keyspace, Table: origin.Table, Name: name, Type: t}
	}
	s.query.ParamTypes, s.ordered = description.Params, description.ordered
	for i, t := range description.Params {
		s.signature.Params = append(s.signature.Params, column(cmp.Or(markerNames[i+1], description.paramNames[i], fmt.Sprint("arg", i)), t))
	}
	for _, result := range description.Columns {
		s.query.ResultTypes = append(s.query.ResultTypes, result.Type)
		s.signature.Columns = append(s.signature.Columns, column(result.Name, result.Type))
	}
	if s.explain {
		s.signature.Columns = []statement.Column{column("plan", cqltype.Text)}
	}
	return s, nil
}

// Needs returns the permissions without which a relation must not be read: SELECT on the table, or on the name that stands for
// something outside the cluster, and UNMASK if a column is masked. A view needs only what it reads, and Values need nothing.
func Needs(relation *Relation) []schema.Access {
	if _, inMemory := relation.Source.(*Values); inMemory || relation.View != nil {
		return nil
	} else if relation.Table == nil || relation.Reader != nil {
		return []schema.Access{{Permission: schema.Select, Keyspace: relation.Keyspace, Table: relation.Name}}
	}
	table := relation.Table
	needs := []schema.Access{{Permission: schema.Select, Keyspace: table.Keyspace, Table: table.Name}}
	if slices.ContainsFunc(table.Columns, func(column *schema.Column) bool { return column.Mask != nil }) {
		needs = append(needs, schema.Access{Permission: schema.Unmask, Keyspace: table.Keyspace, Table: table.Name})
	}
	return needs
}

// translate respells what CQL writes differently from SQL: markers, comments, uuids and blobs. It returns the names of markers by number.
// What it drops becomes blanks, which keeps the positions in error messages right.
func (s *cqlStatement) translate(text string) (markerNames map[int]string) {
	tokens, markerNames := slices.Collect(parser.Tokenize(text)), map[int]string{}
	text = respellComments(text, tokens)
	at := func(i int) (token parser.Token) {
		if i >= 0 && i < len(tokens) {
			token = tokens[i]
		}
		return token
	}
	var sql strings.Builder
	copied, markers := 0, 0
	replace := func(first, last parser.Token, with string) {
		sql.WriteString(text[copied:first.Offset])
		copied = last.Offset + len(last.Text)
		fmt.Fprintf(&sql, "%-*s", copied-first.Offset, with)
	}
	for i, token := range tokens {
		switch next := at(i + 1); {
		case i == 0 && token.Is("explain"):
			s.explain = true
			replace(token, token, "")
		case i == 1 && s.explain && token.Is("analyze"):
			s.analyze = true
			replace(token, token, "")
		case token.Is("allow") && next.Is("filtering"):
			replace(token, next, "")
		case token.Is("?"):
			markers++
			replace(token, token, fmt.Sprintf("$%d ", markers))
		case token.Is(":") && (next.Kind == parser.Word || next.Kind == parser.QuotedName) && startsValue(at(i-1)):
			markers++
			markerNames[markers] = next.Value()
			replace(token, next, fmt.Sprintf("$%d ", markers))
		case token.Kind == parser.UUID:
			replace(token, token, "'"+token.Text+"'::UUID")
		case token.Kind == parser.Hex:
			replace(token, token, "from_hex('"+token.Text[2:]+"')")
		}
	}
	s.query.SQL = sql.String() + text[copied:]
	return markerNames
}

// respellComments turns // into --. Whatever lies between tokens is space or a comment.
func respellComments(text string, tokens []parser.Token) string {
	var sql strings.Builder
	for _, token := range append(slices.Clip(tokens), parser.Token{Offset: len(text)}) {
		sql.WriteString(commentOpening.ReplaceAllString(text[sql.Len():token.Offset], "$1--") + token.Text)
	}
	return sql.String()
}

var commentOpening = regexp.MustCompile(`(^|\s)//`)

// startsValue reports whether a value can follow a token. If so, a colon there is no part of a cast, slice or struct.
func startsValue(previous parser.Token) bool {
	if previous.Kind == parser.Symbol {
		return !slices.ContainsFunc([]string{":", ")", "]", "}", "[", "?"}, previous.Is)
	}
	return slices.ContainsFunc([]string{
		"select", "where", "having", "on", "in", "and", "or", "not", "like", "between", "when", "then", "else", "limit", "offset",
	}, previous.Is)
}

func (s *cqlStatement) Signature() *statement.Signature { return &s.signature }

func (s *cqlStatement) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	for i := range req.Values {
		if req.IsUnset(i) {
			return cqlerr.Invalidf("Invalid unset value for %s", s.signature.Params[i].Name)
		}
	}
	x := s.engine.forRequest(s.query, plan.CQL, req)
	out.Columns = s.signature.Columns
	if !s.explain {
		return x.nextPage(ctx, req, s.ordered, out)
	}
	lines, err := x.explain(ctx, s.analyze)
	for _, line := range lines {
		out.AddRow([]byte(line))
	}
	return err
}

// forRequest returns an execution that keeps no reference to the request.
func (e *Engine) forRequest(query Query, dialect plan.Dialect, req *statement.Request) *execution {
	session := *query.Session
	query.Session, session.Consistency, session.Role = &session, req.Consistency, req.Role
	if allowed := req.Allowed; allowed != nil {
		// A view may read other tables now than when the statement was prepared.
		session.Authorize = func(relation *Relation) error {
			for _, need := range Needs(relation) {
				if !allowed(need) {
					return cqlerr.New(cqlerr.Unauthorized, "User %s has no %s permission on <table %s.%s> or any of its parents",
						session.Role, need.Permission, need.Keyspace, need.Table)
				}
			}
			return nil
		}
	}
	x := e.newExecution(&query, dialect, nil)
	for _, value := range req.Values {
		x.values = append(x.values, slices.Clone(value))
	}
	if !req.Now.IsZero() {
		x.now = req.Now
	}
	return x
}
