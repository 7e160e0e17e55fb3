package session

import (
	"context"
	"math"
	"strconv"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

func (p *planner) declare(c *sqltext.Cursor) (*plan, error) {
	name := c.Identifier()
	for c.AcceptAny("insensitive", "asensitive") || c.Accept("no", "scroll") {
	}
	if c.Peek().Is("scroll", "binary") {
		return nil, unsupported("cursors only move forward, and their format is chosen when they are fetched")
	}
	c.Expect("cursor")
	held := c.Accept("with", "hold")
	c.Accept("without", "hold")
	c.Expect("for")
	query := c.Until()
	if err := c.Finish(); err != nil {
		return nil, err
	}
	selection, err := p.selection(query)
	return action("DECLARE CURSOR", func(c *call) error {
		if !held && c.session.transaction == nil {
			return cqlerr.Statef("25P01", "DECLARE CURSOR can only be used in transaction blocks")
		}
		cursor, err := c.session.openPortal(name, p.text.source, selection, *c)
		if err != nil {
			return err
		}
		cursor.held = held
		defer cursor.follow(c.ctx)()
		if cursor.start(); cursor.err != nil {
			c.session.ClosePortal(name)
		}
		return cursor.err
	}), err
}

// follow stops a cursor if ctx ends before release is called.
func (p *Portal) follow(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { p.cancel(context.Cause(ctx)) })
}

func (p *planner) fetch(c *sqltext.Cursor, move bool) (*plan, error) {
	count := int64(1)
	c.AcceptAny("forward", "next")
	if c.Accept("all") {
		count = math.MaxInt64
	} else if c.Peek().Kind == sqltext.Number {
		count, _ = strconv.ParseInt(c.Next().Text, 10, 64)
	}
	if count == 0 || c.Peek().Is("-", "backward", "prior", "first", "last", "absolute", "relative") && len(c.Rest) > 1 {
		return nil, cqlerr.Statef("55000", "cursor can only scan forward, by a number of rows")
	}
	c.AcceptAny("from", "in")
	name := c.Identifier()
	cursor, err := p.session.Portal(name)
	if err != nil {
		return nil, err
	}
	if name == "" || cursor.plan.command != "SELECT" || cursor.plan.open == nil {
		return nil, cqlerr.Statef("55000", "portal %q is not a query", name)
	}
	open := func(c *call) (rows, error) {
		return &fetched{cursor: cursor, left: count, release: cursor.follow(c.ctx)}, nil
	}
	if !move {
		return &plan{command: "FETCH", columns: cursor.Columns, volatile: true, open: open}, nil
	}
	return &plan{command: "MOVE", volatile: true, run: func(c *call) (moved int64, err error) {
		defer cursor.follow(c.ctx)()
		for moved < count && cursor.next() {
			moved++
		}
		return moved, cursor.err
	}}, nil
}

// fetched is the next rows of a cursor.
type fetched struct {
	cursor  *Portal
	left    int64
	release func() bool
}

func (f *fetched) Next() bool {
	f.left--
	return f.left >= 0 && f.cursor.next()
}

func (f *fetched) Values() [][]byte { return f.cursor.rows.Values() }
func (f *fetched) Err() error       { return f.cursor.err }
func (f *fetched) Close()           { f.release() }

func (s *Session) cursors() []pgcatalog.Cursor {
	var open []pgcatalog.Cursor
	for name, portal := range s.portals {
		if name != "" {
			open = append(open, pgcatalog.Cursor{Name: name, Statement: portal.source, Held: portal.held})
		}
	}
	return open
}

// planRelease plans CLOSE, DEALLOCATE and DISCARD.
func planRelease(verb string, c *sqltext.Cursor) *plan {
	c.Accept("prepare")
	switch all := c.Accept("all"); {
	case verb == "discard":
		if !all {
			c.Fail("ALL")
		}
		return action("DISCARD ALL", func(c *call) error { return c.session.discard() })
	case verb == "close" && all:
		return action("CLOSE CURSOR ALL", func(c *call) error { c.session.closePortals(true); return nil })
	case all:
		return action("DEALLOCATE ALL", func(c *call) error { c.session.closeStatements(); return nil })
	}
	name := c.Identifier()
	if verb == "close" {
		return action("CLOSE CURSOR", func(c *call) error {
			_, err := c.session.Portal(name)
			c.session.ClosePortal(name)
			return err
		})
	}
	return action("DEALLOCATE", func(c *call) error {
		_, err := c.session.Statement(name)
		c.session.CloseStatement(name)
		return err
	})
}

func (s *Session) closeStatements() {
	for name := range s.statements {
		s.CloseStatement(name)
	}
}

func (s *Session) discard() error {
	if s.transaction != nil {
		return cqlerr.Statef("25001", "DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals(true)
	s.closeStatements()
	s.dropTemporaries()
	s.resetAll()
	return nil
}
