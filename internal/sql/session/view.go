package session

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/source"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// maxViewBytes bounds a view's record, which every node keeps in memory.
const maxViewBytes = 256 << 10

// onExisting is what creating a view does when its name is taken.
type onExisting uint8

const (
	refuseExisting onExisting = iota
	keepExisting
	replaceExisting
)

// newView settles the schema of a view that is about to be made.
func (p *planner) newView(name sqltext.Name, temporary bool) (*view, error) {
	if temporary && name.Schema != "" && name.Schema != pgcatalog.TemporarySchema {
		return nil, cqlerr.Statef("42P16", "a temporary view belongs to no keyspace")
	} else if temporary {
		name.Schema = pgcatalog.TemporarySchema
	}
	name.Schema = cmp.Or(name.Schema, p.names.scope().Keyspace, pgcatalog.DefaultSchema)
	made := &view{Format: viewFormat, Name: name, Owner: p.session.identity.Role}
	if name.Schema == pgcatalog.TemporarySchema && p.session.identity.stateless {
		return nil, unsupported("a temporary view needs a session, which only the Postgres port has: leave out TEMPORARY")
	} else if name.Schema == pgcatalog.TemporarySchema || name.Schema == pgcatalog.DefaultSchema {
		return made, nil
	}
	keyspace, err := p.names.scope().LookupKeyspace(name.Schema)
	if err != nil {
		return nil, err
	} else if keyspace.System {
		return nil, cqlerr.New(cqlerr.Unauthorized, "System keyspace '%s' is not user-modifiable", keyspace.Name)
	}
	made.KeyspaceID = keyspace.ID
	return made, nil
}

func (p *planner) createView(c *sqltext.Cursor, replace, temporary bool) (*plan, error) {
	existing := refuseExisting
	if c.Accept("if", "not", "exists") {
		existing = keepExisting
	} else if replace {
		existing = replaceExisting
	}
	made, err := p.newView(c.Name(), temporary)
	if err != nil {
		return nil, err
	}
	define := func(*call) error { return nil }
	if c.Accept("using") {
		define, err = p.defineSource(made, c)
	} else {
		if c.Peek().Is("(") {
			made.Renamed = c.Identifiers()
		}
		c.Expect("as")
		_, err = p.defineQuery(made, c)
	}
	create := func(c *call) error {
		if err := define(c); err != nil {
			return err
		}
		return c.store(made, existing)
	}
	if made.Name.Schema == pgcatalog.TemporarySchema {
		return action("CREATE VIEW", create), err
	}
	return change("CREATE VIEW", create), err
}

// defineQuery makes the rest of the statement the view's query. Its bare names keep the keyspaces that they have now.
func (p *planner) defineQuery(made *view, c *sqltext.Cursor) (*query, error) {
	if !isQuery(c.Rest) {
		c.Fail("a query")
		return nil, c.Finish()
	}
	q, err := p.query(c.Until(), nil)
	if err != nil {
		return nil, err
	}
	if len(q.parameters) > 0 || len(made.Renamed) > len(q.Columns) {
		return nil, cqlerr.Statef("42P16", "a view takes no parameters, and no more names than it has columns")
	}
	made.SQL, made.Columns = q.SQL, slices.Clone(q.Columns)
	for i, name := range made.Renamed {
		made.Columns[i].Name = name
	}
	made.SearchPath = slices.DeleteFunc(slices.Clone(p.names.path), func(entry string) bool { return entry == pgcatalog.AnyKeyspace })
	for _, read := range q.Relations {
		name := sqltext.Name{Schema: read.Keyspace, Name: read.Name}
		if recordName(name) == recordName(made.Name) || name.Schema == pgcatalog.TemporarySchema && made.Name.Schema != name.Schema {
			return nil, cqlerr.Statef("42P17", "view %q cannot read %q", made.Name, name)
		}
		if !slices.Contains(made.SearchPath, name.Schema) {
			made.SearchPath = append(made.SearchPath, name.Schema)
		}
	}
	return q, nil
}

// defineSource reads what follows USING. The function that it returns completes the view, and may ask the other cluster.
func (p *planner) defineSource(made *view, c *sqltext.Cursor) (func(*call) error, error) {
	provider, given := strings.ToLower(c.Until("options").String()), map[string]string{}
	c.Expect("options")
	c.Each(func(option *sqltext.Cursor) {
		name := option.Next().Value()
		for option.Accept(".") {
			name += "." + option.Next().Value()
		}
		if option.Accept("="); len(option.Rest) == 0 {
			option.Fail("a value")
		}
		given[strings.ToLower(name)] = option.Next().Value()
	})
	if err := c.Finish(); err != nil {
		return nil, err
	} else if provider != "cassandra" && provider != "org.apache.spark.sql.cassandra" {
		return nil, unsupported("unknown kind of source %q: write USING cassandra", provider)
	}
	options, err := source.ParseOptions(given)
	if err != nil {
		return nil, err
	}
	return func(c *call) (err error) {
		var table *schema.Table
		if len(options.Hosts) == 0 {
			if table, err = p.names.table(sqltext.Name{Schema: options.Keyspace, Name: options.Table}); err != nil {
				return err
			}
			made.Table = new(nameOf(table))
		} else if err = c.session.requireSuperuser(); err != nil {
			return err
		} else if made.Source, err = c.session.service.sources.Describe(c.ctx, options); err != nil {
			return err
		} else {
			table = made.Source.Schema
		}
		made.Columns = sqltype.ColumnsOf(table.DeclaredOrder())
		return nil
	}, nil
}

// mayChange guards the views of a keyspace as its tables are guarded. Those without one belong to whoever made them.
func (c *call) mayChange(permission schema.Permission, subject *view) error {
	switch {
	case subject.KeyspaceID != 0:
		return c.session.authorize(permission, subject.Name.Schema, "")
	case subject.Owner != c.session.identity.Role:
		return c.session.requireSuperuser()
	case permission == schema.Create && subject.Name.Schema != pgcatalog.TemporarySchema:
		return c.session.authorize(permission, "", "")
	}
	return nil
}

func (c *call) store(made *view, existing onExisting) error {
	record, err := json.Marshal(made)
	if err != nil {
		return err
	} else if len(record) > maxViewBytes {
		return cqlerr.Statef("54000", "the definition of a view is limited to %d bytes", maxViewBytes)
	} else if err := c.mayChange(schema.Create, made); err != nil {
		return err
	}
	return c.updateView("CREATE VIEW", made.Name, func(old *view) (*view, error) {
		taken := old != nil || c.session.names().schema.Table(made.Name.Schema, made.Name.Name) != nil
		switch {
		case !taken:
			return made, nil
		case existing == keepExisting:
			return old, nil
		case existing == replaceExisting && old != nil && old.Cached == made.Cached:
			return made, c.mayChange(schema.Drop, old)
		}
		return nil, alreadyExists(made.Name)
	})
}

func alreadyExists(name sqltext.Name) error {
	return &cqlerr.Error{
		Code: cqlerr.AlreadyExists, Keyspace: name.Schema, Name: name.Name, Message: "relation " + name.Quoted() + " already exists",
	}
}

// updateView replaces a view with what update makes of it; nil is none.
func (c *call) updateView(command string, name sqltext.Name, update func(old *view) (*view, error)) error {
	s := c.session
	if name.Schema != pgcatalog.TemporarySchema {
		err := s.service.config.Metadata.UpdateRecord(c.ctx, viewRecord, recordName(name), func(record []byte) ([]byte, error) {
			old, err := s.names().decodeView(record)
			if err != nil {
				return nil, err
			}
			next, err := update(old)
			if next == nil || err != nil {
				return nil, err
			}
			return json.Marshal(next)
		})
		if err == nil {
			s.audit(command + " " + name.Quoted())
		}
		return err
	}
	key := strings.ToLower(name.Name)
	switch next, err := update(s.temporary[key]); {
	case err != nil:
		return err
	case next == nil:
		s.dropTemporary(key)
	case len(s.temporary) >= MaxTemporaryViews:
		return cqlerr.Statef("54000", "too many temporary views: the limit is %d", MaxTemporaryViews)
	default:
		definition, _ := json.Marshal(next) // A view always encodes.
		kept, err := s.keep(key, len(definition))
		if err != nil {
			return err
		}
		s.dropTemporary(key)
		s.temporary[key], s.temporaryKept[key] = next, kept
	}
	s.epoch++
	return nil
}

func (s *Session) dropTemporary(key string) {
	s.service.config.Kept.Give(s.temporaryKept[key])
	delete(s.temporary, key)
	delete(s.temporaryKept, key)
}

func (s *Session) dropTemporaries() {
	for key := range s.temporary {
		s.dropTemporary(key)
	}
}

func (c *call) drop(dropped *view) error {
	return c.updateView("DROP VIEW", dropped.Name, func(old *view) (*view, error) {
		return nil, c.mayChange(schema.Drop, cmp.Or(old, dropped))
	})
}

func (p *planner) dropView(c *sqltext.Cursor) (*plan, error) {
	ifExists := c.Accept("if", "exists")
	name := c.Name()
	if err := c.Finish(); err != nil {
		return nil, err
	}
	found, err := p.names.find(name)
	switch {
	case err != nil:
		return nil, err
	case found.table != nil:
		return nil, cqlerr.Statef("42809", "%q is not a view: use DROP TABLE or DROP MATERIALIZED VIEW", name)
	case found.view == nil && ifExists:
		return action("DROP VIEW", func(*call) error { return nil }), nil
	case found.view == nil:
		return nil, cqlerr.Statef("42P01", "view %q does not exist", name)
	}
	drop := func(c *call) error { return c.drop(found.view) }
	if found.view.Name.Schema == pgcatalog.TemporarySchema {
		return action("DROP VIEW", drop), nil
	}
	return change("DROP VIEW", drop), nil
}
