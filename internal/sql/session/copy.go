package session

import (
	"cmp"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/pgcopy"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// copy plans COPY (query) TO STDOUT, and COPY name [(columns)] TO STDOUT or FROM STDIN.
func (p *planner) copy(c *sqltext.Cursor) (*plan, error) {
	var name sqltext.Name
	var columns []string
	var body sqltext.Tokens
	if c.Peek().Is("(") {
		body = c.Group()
	} else if name = c.Name(); c.Peek().Is("(") {
		columns = c.Identifiers()
	}
	inward := body == nil && c.Accept("from", "stdin")
	if !inward && !c.Accept("to", "stdout") {
		if c.Peek().Is("from", "to") && (c.Rest.At(1).Kind == sqltext.String || c.Rest.At(1).Is("program")) {
			return nil, cqlerr.New(cqlerr.Unauthorized, `COPY cannot reach the server's files: use STDIN or STDOUT, as psql's \copy does`)
		}
		c.Fail("FROM STDIN or TO STDOUT")
	}
	options, err := pgcopy.ReadOptions(c)
	if err != nil {
		return nil, err
	}
	if inward {
		into, err := p.target(name, columns)
		return &plan{command: "COPY", writes: true, run: func(c *call) (int64, error) {
			return c.copyIn(into, options, columns == nil, p.text.shape())
		}}, err
	}
	selection, err := p.copied(body, name, columns)
	return &plan{command: "COPY", run: func(c *call) (int64, error) { return c.copyOut(selection, options) }}, err
}

// copied plans what COPY TO reads. A table comes from the row store, so that an export neither builds a column copy nor
// changes the scale of a decimal.
func (p *planner) copied(body sqltext.Tokens, name sqltext.Name, names []string) (*plan, error) {
	if body != nil {
		return p.selection(body)
	}
	found, err := p.names.require(name)
	if err != nil {
		return nil, err
	} else if names == nil && found.table != nil {
		names = schema.ColumnNames(found.table.DeclaredOrder())
	}
	quoted := make([]string, len(names))
	for i, column := range names {
		quoted[i] = sqltext.QuoteName(column)
	}
	list := cmp.Or(strings.Join(quoted, ", "), "*")
	if found.table == nil {
		return p.selection(sqltext.Tokens{sqltext.Raw("SELECT " + list + " FROM " + name.Quoted())})
	}
	return p.cqlSelect(sqltext.Tokens{sqltext.Raw("SELECT " + list + " FROM " + found.table.String())}, name)
}

func (c *call) copyCodec() pgvalue.Codec {
	return pgvalue.Codec{Zone: c.session.settings.Zone, Nanoseconds: true}
}

func (c *call) copyOut(selection *plan, options *pgcopy.Options) (count int64, err error) {
	selected, err := selection.open(c)
	if err != nil {
		return 0, err
	}
	defer selected.Close()
	out, err := c.client.CopyOut(options.Format == pgcopy.Binary, len(selection.columns))
	if err != nil {
		return 0, err
	}
	writer, err := pgcopy.NewWriter(out, options, c.copyCodec(), selection.columns)
	for ; err == nil && selected.Next(); count++ {
		err = cmp.Or(c.ctx.Err(), writer.Write(selected.Values()))
	}
	if err = cmp.Or(err, selected.Err()); err != nil {
		return 0, err
	}
	return count, cmp.Or(writer.Finish(), out.Close())
}

func (c *call) copyIn(into *target, options *pgcopy.Options, followHeader bool, shape string) (written int64, err error) {
	ctx, run := c.track("copy", shape, nil)
	defer func() { run.End(int(written), err) }()
	tracked := *c
	tracked.ctx = ctx
	in, err := c.client.CopyIn(options.Format == pgcopy.Binary, len(into.columns))
	if err != nil {
		return 0, err
	}
	reader := pgcopy.NewReader(in, options, c.copyCodec(), sqltype.ColumnsOf(into.columns))
	reader.FollowHeader = followHeader
	return tracked.load(into, reader)
}
