package session

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// cqlWrite plans one of CQL's writes. A conditional one returns no row here: it counts 1 if it applied, and else 0.
func (p *planner) cqlWrite(tokens sqltext.Tokens) (*plan, error) {
	if tokens.Index("returning") >= 0 {
		return nil, errReturning
	}
	if tokens[0].Is("update", "delete") && tokens.Index("where") < 0 {
		return nil, unsupported("UPDATE and DELETE need a WHERE clause on the primary key; for whole tables use INSERT ... SELECT or TRUNCATE")
	}
	command, keyspace := "BATCH", p.names.scope().Keyspace
	var count *lifted
	if !tokens.IsBatch() {
		command = strings.ToUpper(tokens[0].Text)
		start := max(0, tokens.Index(map[string]string{"INSERT": "into", "DELETE": "from", "UPDATE": "update"}[command])) + 1
		c := tokens[start:].Cursor()
		name := c.Name()
		table, err := p.names.table(name)
		if err != nil {
			return nil, err
		}
		rest := unqualified(withoutKeyspace(c.Rest, table), name.Name, func(column string) bool { return table.Column(column) != nil })
		tokens = slices.Concat(tokens[:start], sqltext.Tokens{sqltext.Raw(table.String())}, rest)
		count = p.rowCount(tokens, table)
	}
	write, err := p.lift(tokens, keyspace)
	if err != nil {
		return nil, err
	}
	return &plan{command: command, writes: true, run: func(c *call) (int64, error) {
		return c.countedWrite(write, count, command == "DELETE")
	}}, nil
}

var errReturning = unsupported("RETURNING is not supported: a write does not read the rows that it changes")

// unqualified takes a qualifier off the names that it precedes, at any depth.
func unqualified(tokens sqltext.Tokens, qualifier string, qualifies func(name string) bool) (out sqltext.Tokens) {
	for i := 0; i < len(tokens); i++ {
		space := tokens[i].Space
		if tokens[i].IsName() && tokens[i].Value() == qualifier && tokens.At(i+1).Is(".") && tokens.At(i+2).IsName() &&
			qualifies(tokens[i+2].Value()) {
			i += 2
		}
		token := tokens[i]
		token.Space, token.Inner = space, unqualified(token.Inner, qualifier, qualifies)
		out = append(out, token)
	}
	return out
}

// withoutKeyspace turns keyspace.table.column into table.column.
func withoutKeyspace(tokens sqltext.Tokens, table *schema.Table) sqltext.Tokens {
	return unqualified(tokens, table.Keyspace, func(name string) bool {
		return name == table.Name && table.Column(table.Keyspace) == nil
	})
}

// rowCount plans the read that tells how many rows a write concerns. It returns nil if that is simply one.
func (p *planner) rowCount(write sqltext.Tokens, table *schema.Table) *lifted {
	where := write.Index("where")
	if where < 0 || write.Index("if") >= 0 || !write.HasPrefix("delete", "from") && write[where:].Index("in", "any") < 0 {
		return nil
	}
	// A WHERE clause that cannot be read cannot be written either, and the write says why.
	count, _ := p.lift(append(sqltext.Tokens{sqltext.Raw("SELECT count(*) FROM " + table.String())}, write[where:]...), "")
	return count
}

func (c *call) countedWrite(write, count *lifted, countFirst bool) (rows int64, err error) {
	values, err := write.values(c)
	if err == nil && countFirst {
		rows, err = c.count(count)
	}
	if err != nil {
		return 0, err
	}
	if refusal, err := c.write(write.plan, values); err != nil || refusal != nil {
		return 0, err
	}
	if countFirst {
		return rows, nil
	}
	return c.count(count)
}

func (c *call) count(count *lifted) (int64, error) {
	if count == nil {
		return 1, nil
	}
	counted, err := count.open(c)
	if err != nil {
		return 0, err
	}
	defer counted.Close()
	if !counted.Next() {
		return 0, counted.Err()
	}
	return cqltype.DecodeInt(counted.Values()[0]), nil
}
