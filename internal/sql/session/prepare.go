package session

import (
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// prepare plans PREPARE name [(types)] AS statement.
func (p *planner) prepare(c *sqltext.Cursor) *plan {
	name := c.Identifier()
	var declared []uint32
	if c.Peek().Is("(") {
		c.Each(func(item *sqltext.Cursor) { declared = append(declared, pgvalue.Lookup(item.TypeName())) })
	}
	if c.Expect("as"); !isQuery(c.Rest) && !c.Peek().Is("insert", "update", "delete") {
		c.Fail("a query, INSERT, UPDATE or DELETE")
	}
	tokens := c.Until()
	return action("PREPARE", func(c *call) error {
		_, err := c.session.Prepare(name, Text{tokens.String(), tokens}, declared)
		return err
	})
}

// execute plans EXECUTE name [(values)].
func (p *planner) execute(c *sqltext.Cursor) (*plan, error) {
	prepared, err := p.session.Statement(c.Identifier())
	if err != nil {
		return nil, err
	}
	if !isQuery(prepared.text.tokens) && !prepared.text.tokens.At(0).Is("insert", "update", "delete") {
		return nil, unsupported("EXECUTE runs only queries, INSERT, UPDATE and DELETE")
	}
	var arguments []Argument
	if c.Peek().Is("(") {
		for _, item := range c.Group().Split(",") {
			value, ok := wholeOperand(item)
			if !ok || value.parameter >= 0 {
				return nil, unsupported("the arguments of EXECUTE must be literals")
			}
			if arguments = append(arguments, Argument{}); !value.null {
				arguments[len(arguments)-1].Data = []byte(value.literal)
			}
		}
	}
	if len(arguments) != len(prepared.ParameterOIDs) {
		return nil, cqlerr.Syntaxf("wrong number of parameters for prepared statement: expected %d", len(prepared.ParameterOIDs))
	}
	if err := p.session.replan(prepared); err != nil {
		return nil, err
	}
	inner, outer := prepared.plan, *prepared.plan
	bind := func(c *call) *call {
		c.arguments, c.oids = arguments, prepared.ParameterOIDs
		return c
	}
	if outer.volatile = true; inner.open != nil {
		outer.open = func(c *call) (rows, error) { return inner.open(bind(c)) }
	} else {
		outer.run = func(c *call) (int64, error) { return inner.run(bind(c)) }
	}
	return &outer, nil
}
