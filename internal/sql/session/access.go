package session

import (
	"context"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// The CQL engine checks, counts and audits what it runs. This file does the same for the rest.

func (s *Session) check(needs ...schema.Access) error {
	if roles := s.service.config.Auth; roles != nil && !s.identity.planning {
		return roles.Check(s.identity.Role, needs...)
	}
	return nil
}

func (s *Session) authorize(permission schema.Permission, keyspace, table string) error {
	return s.check(schema.Access{Permission: permission, Keyspace: keyspace, Table: table})
}

func (s *Session) requireSuperuser() error { return s.authorize(schema.Superuser, "", "") }

// needs is what it takes to read a relation. A temporary source is its maker's own.
func needs(relation *analytics.Relation) []schema.Access {
	if relation.Keyspace == pgcatalog.TemporarySchema {
		return nil
	}
	return analytics.Needs(relation)
}

func (s *Session) audit(what string) {
	if roles := s.service.config.Auth; roles != nil {
		roles.Changed(s.identity.Role, what)
	}
}

// takeTurn waits until the role's rate and priority let it run a statement.
func (c *call) takeTurn() (release func(), err error) {
	if roles := c.session.service.config.Auth; roles != nil {
		return roles.Admit(c.ctx, c.session.identity.Role, nil, false)
	}
	return func() {}, nil
}

// track lists the work until it is ended.
func (c *call) track(kind, shape string, reads []schema.Access) (context.Context, *activity.Run) {
	config, role := &c.session.service.config, c.session.identity.Role
	return config.Activity.Usage(activity.Shape{Role: role, Language: "sql", Kind: kind, Text: shape}, reads).Begin(c.ctx)
}

// shape returns a statement without its values.
func (t Text) shape() string {
	return t.tokens.Replace(func(token sqltext.Token) sqltext.Token {
		if token.Kind == sqltext.String || token.Kind == sqltext.Number {
			token.Text = "?"
		}
		token.Space = ' ' * min(token.Space, 1)
		return token
	}).String()
}

// trackedRows ends a run when its rows are closed.
type trackedRows struct {
	rows
	run   *activity.Run
	count int
}

func (r *trackedRows) Next() bool {
	more := r.rows.Next()
	if more {
		r.count++
	}
	return more
}

func (r *trackedRows) Close() {
	err := r.Err()
	r.rows.Close()
	r.run.End(r.count, err)
}
