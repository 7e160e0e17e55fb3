package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// createTableAs plans CREATE TABLE [IF NOT EXISTS] name [(columns)] PRIMARY KEY (...) [WITH options] AS query.
func (p *planner) createTableAs(c *sqltext.Cursor) (*plan, error) {
	c.Expect("table")
	ifNotExists := c.Accept("if", "not", "exists")
	name := c.Name()
	var renamed []string
	if c.Peek().Is("(") {
		renamed = c.Identifiers()
	}
	c.Expect("primary", "key")
	key, options := c.Group(), c.Until("as")
	c.Expect("as")
	body := c.Until()
	err := c.Finish()
	if err != nil {
		return nil, err
	} else if name.Schema, err = p.names.scope().KeyspaceOf(ast.Name{Keyspace: name.Schema, Name: name.Name}); err != nil {
		return nil, err
	}
	q, err := p.query(body, nil)
	if err != nil {
		return nil, err
	} else if len(renamed) > len(q.Columns) {
		return nil, cqlerr.Syntaxf("too many column names were specified")
	}
	columns, definitions := defineColumns(q.Columns, renamed)
	text := fmt.Sprintf("CREATE TABLE %s (%sPRIMARY KEY (%s)) %s", name.Quoted(), definitions, key, options)
	create, err := p.session.service.config.CQL.PlanCQL(text, "")
	return &plan{command: "SELECT", writes: true, run: func(c *call) (int64, error) {
		if found, _ := c.session.names().in(name.Schema, name.Name); found.view != nil {
			return 0, alreadyExists(name)
		}
		if _, err := c.execute(create, nil); ifNotExists && cqlerr.Is(err, cqlerr.AlreadyExists) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		c.session.noteWrite(nil)
		written, err := c.fill(*p, name, columns, body)
		if err != nil {
			return 0, c.abandon(name, err)
		}
		return written, nil
	}}, err
}

func defineColumns(selected []sqltype.Column, renamed []string) (names []string, definitions string) {
	var text strings.Builder
	names = renamed
	for i, column := range selected {
		if i >= len(renamed) {
			names = append(names, column.Name)
		}
		fmt.Fprintf(&text, "%s %s, ", sqltext.QuoteName(names[i]), sqltype.ToCQL(column.Type))
	}
	return names, text.String()
}

// fill loads a table that has just been made. The query keeps the names that it was planned with.
func (c *call) fill(p planner, name sqltext.Name, columns []string, body sqltext.Tokens) (int64, error) {
	p.ctx = c.ctx
	current := p
	current.names = c.session.names()
	into, err := current.target(name, columns)
	if err != nil {
		return 0, err
	}
	q, err := p.query(body, into.types())
	if err != nil {
		return 0, err
	}
	source, err := q.open(c)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return c.loadLocal(into, source)
}

// abandon drops a table that could not be filled, so that half of a result is not taken for the whole.
func (c *call) abandon(name sqltext.Name, cause error) error {
	cause = explained(c.ctx, cause)
	undo := *c
	undo.ctx = context.WithoutCancel(c.ctx)
	drop, err := c.session.service.config.CQL.PlanCQL("DROP TABLE IF EXISTS "+name.Quoted(), "")
	if err == nil {
		_, err = undo.execute(drop, nil)
	}
	if err != nil {
		return errors.New(cause.Error() + "\nThe unfinished table " + name.String() + " could not be dropped: " + err.Error())
	}
	return cause
}

// rename plans RENAME TABLE old TO new, and ALTER TABLE old RENAME TO new.
func (p *planner) rename(c *sqltext.Cursor, altering bool) (*plan, error) {
	from, command := c.Name(), "RENAME TABLE"
	if altering {
		c.Expect("rename")
		command = "ALTER TABLE"
	}
	c.Expect("to")
	to := c.Name()
	if err := c.Finish(); err != nil {
		return nil, err
	}
	found, err := p.names.require(from)
	switch table := found.table; {
	case err != nil:
		return nil, err
	case table == nil || table.System || table.View != nil || table.Name != from.Name:
		return nil, cqlerr.Statef("42809", "%q is not a table that can be renamed", from)
	case cmp.Or(to.Schema, table.Keyspace) != table.Keyspace:
		return nil, unsupported("a table cannot move to another keyspace: copy it with CREATE TABLE ... AS")
	case !tableNameForm.MatchString(to.Name):
		return nil, cqlerr.Statef("42602", "%q is not a valid table name: it takes up to 222 letters, digits and underscores", to.Name)
	}
	to.Schema = found.table.Keyspace
	return change(command, func(c *call) error {
		err := c.rename(found.table, to)
		if err == nil {
			c.session.audit("RENAME TABLE " + found.table.String() + " TO " + to.Quoted())
		}
		return err
	}), nil
}

var tableNameForm = regexp.MustCompile(`^\w{1,222}$`)

func (c *call) rename(table *schema.Table, to sqltext.Name) error {
	s := c.session
	if err := cmp.Or(s.authorize(schema.Drop, table.Keyspace, table.Name), s.authorize(schema.Create, table.Keyspace, "")); err != nil {
		return err
	}
	// Drivers read a table only when a change names it.
	c.change = &statement.SchemaChange{Kind: "CREATED", Target: "TABLE", Keyspace: table.Keyspace, Name: to.Name}
	return s.service.config.Metadata.UpdateSchema(c.ctx, func(old *schema.Schema) (*schema.Schema, error) {
		current := old.Table(table.Keyspace, table.Name)
		if current == nil || current.ID != table.ID {
			return nil, cqlerr.Statef("42P01", "relation %q does not exist", nameOf(table))
		}
		keyspace := old.Keyspaces[table.Keyspace]
		if found, _ := s.names().in(to.Schema, to.Name); found.exists() || keyspace.Tables[to.Name] != nil {
			return nil, alreadyExists(to)
		}
		if views := keyspace.ViewsOf(table.ID); len(views) > 0 {
			return nil, cqlerr.Statef("2BP01", "cannot rename %s while the materialized view %s depends on it", table, views[0])
		}
		renamed := *current
		renamed.Name = to.Name
		return old.WithKeyspace(keyspace.Name, keyspace.WithTable(table.Name, nil).WithTable(to.Name, &renamed)), nil
	})
}
