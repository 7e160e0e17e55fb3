package session

import (
	"cmp"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// cache plans CACHE TABLE name [[AS] query]. A named query is a view whose tables have column copies: that is how it stays current.
func (p *planner) cache(c *sqltext.Cursor) (*plan, error) {
	name := c.Name()
	if len(c.Rest) == 0 {
		tables, err := p.tablesOf(name)
		return action("CACHE TABLE", func(c *call) error { return c.cache(tables) }), cmp.Or(c.Finish(), err)
	}
	c.Accept("as")
	if found, _ := p.names.in(p.names.scope().Keyspace, name.Name); name.Schema == "" && found.exists() {
		return nil, alreadyExists(name)
	}
	made, err := p.newView(sqltext.Name{Schema: cmp.Or(name.Schema, pgcatalog.DefaultSchema), Name: name.Name}, false)
	if err != nil {
		return nil, err
	}
	made.Cached = true
	q, err := p.defineQuery(made, c)
	return change("CACHE TABLE", func(c *call) error {
		if err := c.mayChange(schema.Create, made); err != nil {
			return err
		}
		if err := c.cache(q.tables()); err != nil {
			return err
		}
		return c.store(made, replaceExisting)
	}), err
}

// tables lists the tables of this cluster that a query reads and that can have a copy.
func (q *query) tables() (tables []*schema.Table) {
	for _, read := range q.Relations {
		if read.Table != nil && !read.Table.System {
			tables = append(tables, read.Table)
		}
	}
	return tables
}

// tablesOf returns a table, or the tables that a view reads.
func (p *planner) tablesOf(name sqltext.Name) ([]*schema.Table, error) {
	switch found, err := p.names.require(name); {
	case err != nil:
		return nil, err
	case found.table != nil:
		return []*schema.Table{found.table}, nil
	case found.view.Source != nil:
		return nil, unsupported("a table of another cluster cannot be cached: copy it with CREATE TABLE ... AS")
	}
	q, err := p.query(sqltext.Tokens{sqltext.Raw("SELECT * FROM " + name.Quoted())}, nil)
	if err != nil {
		return nil, err
	}
	return q.tables(), nil
}

func (c *call) cache(tables []*schema.Table) error {
	for _, table := range tables {
		if err := c.session.authorize(schema.Select, table.Keyspace, table.Name); err != nil {
			return err
		}
		if err := c.session.service.config.SQL.Cache(c.ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// uncache drops a table's copy, or a query's name. The copies under a name stay, since others share them.
func (p *planner) uncache(c *sqltext.Cursor) (*plan, error) {
	ifExists := c.Accept("if", "exists")
	name := c.Name()
	if err := c.Finish(); err != nil {
		return nil, err
	}
	switch found, err := p.names.find(name); {
	case err == nil && !found.exists() && ifExists:
		return action("UNCACHE TABLE", func(*call) error { return nil }), nil
	case found.view != nil && found.view.Cached:
		return change("UNCACHE TABLE", func(c *call) error { return c.drop(found.view) }), nil
	}
	table, err := p.names.table(name)
	return action("UNCACHE TABLE", func(c *call) error {
		if err := c.session.authorize(schema.Alter, table.Keyspace, table.Name); err != nil {
			return err
		}
		return c.session.service.config.SQL.Uncache(c.ctx, table)
	}), err
}
