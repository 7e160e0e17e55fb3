package session

import (
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/pgsetting"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

func readSettingName(c *sqltext.Cursor) string {
	switch {
	case c.Accept("time", "zone"):
		return "timezone"
	case c.Accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case c.Accept("schema"):
		return "search_path"
	case c.Accept("names"):
		return "client_encoding"
	}
	return strings.ToLower(c.Name().String())
}

// readSettingValue joins a list of values as SHOW prints it.
func readSettingValue(c *sqltext.Cursor, name string) string {
	if len(c.Rest) == 0 {
		c.Fail("a value")
	}
	var values []string
	for _, item := range c.Until().Split(",") {
		value := item.String()
		if len(item) == 1 {
			value = item[0].Value()
		}
		if name == "search_path" && value != pgcatalog.AnyKeyspace && value != "" {
			value = pgcatalog.QuoteName(value)
		}
		values = append(values, value)
	}
	return strings.Join(values, ", ")
}

func planSet(c *sqltext.Cursor, reset bool) *plan {
	switch {
	case reset && c.Accept("all"):
		return action("RESET", func(c *call) error {
			c.session.resetAll()
			return nil
		})
	case !reset && c.Accept("session", "characteristics", "as", "transaction"):
		return planModes("SET", c, "default_transaction_read_only", false)
	case !reset && c.Accept("transaction"):
		return planModes("SET", c, "transaction_read_only", true)
	}
	local := c.Accept("local")
	c.Accept("session")
	name := readSettingName(c)
	command, value := "RESET", ""
	if !reset {
		c.AcceptAny("=", "to")
		if command, reset = "SET", c.AcceptAny("default", "local"); !reset {
			value = readSettingValue(c, name)
		}
	}
	return action(command, func(c *call) error {
		if reset {
			return c.assign(name, c.session.initial.Get(name), local)
		}
		return c.assign(name, value, local)
	})
}

// setConfig plans SELECT set_config(name, value, local), which is how drivers SET with parameters. It returns nil for all else.
func (p *planner) setConfig(tokens sqltext.Tokens) *plan {
	c := tokens.Cursor()
	if !c.Accept("select", "set_config") && !c.Accept("select", "pg_catalog", ".", "set_config") {
		return nil
	}
	items, types := c.Group().Split(","), []*cqltype.Type{cqltype.Text, cqltype.Text, cqltype.Boolean}
	if c.Finish() != nil || len(items) != len(types) {
		return nil
	}
	arguments, err := p.valuesList([][]sqltext.Tokens{items}, types)
	if err != nil {
		return nil
	}
	return &plan{command: "SELECT", columns: textColumns("set_config"), open: func(c *call) (rows, error) {
		given, err := arguments(c)
		if err != nil || !given.Next() {
			return nil, err
		}
		name, listed := strings.ToLower(string(given.Values()[0])), &listedRows{}
		err = c.assign(name, string(given.Values()[1]), cqltype.DecodeBool(given.Values()[2]))
		listed.addText(c.session.settings.Get(name))
		return listed, err
	}}
}

// assign changes a setting for the session, or only until the end of the transaction block.
func (c *call) assign(name, value string, local bool) error {
	block := c.session.transaction
	local = local || name == "transaction_read_only"
	if local && block == nil {
		c.client.Warn("SET LOCAL and SET TRANSACTION can only be used in transaction blocks")
		return nil
	}
	err := c.session.set(name, value)
	if err == nil && block != nil && !local {
		block.lasting, err = block.lasting.With(name, value)
	}
	return err
}

func (p *planner) use(c *sqltext.Cursor) *plan {
	keyspace := c.Identifier()
	return action("SET", func(c *call) error {
		if _, err := p.names.scope().LookupKeyspace(keyspace); err != nil {
			return err
		}
		return c.assign("search_path", pgcatalog.QuoteName(keyspace), false)
	})
}

// listing returns the query behind SHOW DATABASES and SHOW TABLES [FROM keyspace], or "".
func listing(c *sqltext.Cursor) string {
	const own = `NOT SIMILAR TO 'pg_catalog|pg_temp|information_schema|system(_auth|_distributed|_schema|_traces|_views|_virtual_schema)?'`
	if c.AcceptAny("databases", "schemas", "keyspaces") {
		return "SELECT schema_name AS keyspace FROM information_schema.schemata WHERE schema_name " + own + " ORDER BY 1"
	} else if !c.Accept("tables") {
		return ""
	}
	wanted := own
	if c.AcceptAny("from", "in") {
		wanted = "= " + sqltext.QuoteString(c.Identifier())
	}
	return "SELECT table_schema AS keyspace, table_name AS name FROM information_schema.tables WHERE table_schema " + wanted + " ORDER BY 1, 2"
}

func (p *planner) show(c *sqltext.Cursor) (*plan, error) {
	if text := listing(c); text != "" {
		query, err := sqltext.Read(text)
		if err != nil {
			return nil, err
		}
		return p.selection(query)
	}
	if c.Accept("all") {
		return &plan{command: "SHOW", columns: textColumns("name", "setting"), open: func(c *call) (rows, error) {
			listed := &listedRows{}
			for _, each := range c.session.settings.All() {
				listed.addText(each.Name, each.Value)
			}
			return listed, nil
		}}, nil
	}
	name := readSettingName(c)
	spelled, err := pgsetting.Spelling(name)
	return &plan{command: "SHOW", columns: textColumns(spelled), open: func(c *call) (rows, error) {
		listed := &listedRows{}
		listed.addText(c.session.settings.Get(name))
		return listed, nil
	}}, err
}
