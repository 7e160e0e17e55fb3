package query

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// output turns a row or a group into the cells of one result row.
type output struct {
	names     []string
	selectors []*selector
	// ordinals is set if every selector is a column as it is stored, so that no evaluator need run.
	ordinals []int
	// jsonKeys is set for SELECT JSON. Each is what comes before a value.
	jsonKeys []string
}

func (p *planner) planOutput() error {
	// A name that is unknown is reported after any fault of an earlier item.
	var unknown error
	for i := 0; i < len(p.items) && unknown == nil; i++ {
		_, unknown = p.resolved(i)
	}
	p.output = new(output)
	p.compiler.grouping = len(p.parsed.GroupBy) > 0 ||
		slices.ContainsFunc(p.selectables, func(s *selectable) bool { return s.any((*selectable).isAggregate) })
	plain := !p.compiler.grouping && !p.parsed.JSON
	for i, s := range p.selectables {
		compiled, err := p.compiler.compile(s, nil)
		if err != nil {
			return err
		}
		name := cmp.Or(p.items[i].Alias, s.String())
		p.output.names, p.output.selectors = append(p.output.names, name), append(p.output.selectors, compiled)
		_, isColumn := s.expr.(*ast.Column)
		plain = plain && isColumn && s.column.Mask == nil
		if p.parsed.JSON {
			p.output.jsonKeys = append(p.output.jsonKeys, jsonKey(name, i == 0))
		}
	}
	if plain {
		for _, s := range p.selectables {
			p.output.ordinals = append(p.output.ordinals, s.column.Ordinal)
		}
	}
	return unknown
}

func jsonKey(name string, first bool) string {
	key := string(cqltype.AppendJSONName(nil, name)) + ": "
	if first {
		return "{" + key
	}
	return ", " + key
}

func (o *output) resultColumns(table *schema.Table) []statement.Column {
	if o.jsonKeys != nil {
		return []statement.Column{{Keyspace: table.Keyspace, Table: table.Name, Name: "[json]", Type: cqltype.Text}}
	}
	columns := make([]statement.Column, len(o.names))
	for i, name := range o.names {
		columns[i] = statement.Column{Keyspace: table.Keyspace, Table: table.Name, Name: name, Type: o.selectors[i].typ}
	}
	return columns
}

// appendRow appends the cells for the execution's current row or group.
func (o *output) appendRow(cells []byte, e *execution) ([]byte, error) {
	if o.ordinals != nil {
		for _, ordinal := range o.ordinals {
			cells = cqltype.AppendElement(cells, e.row.Value(ordinal))
		}
		return cells, nil
	}
	e.json = e.json[:0]
	for i, selector := range o.selectors {
		switch value, err := selector.eval(e); {
		case err != nil:
			return cells, err
		case o.jsonKeys == nil:
			cells = cqltype.AppendElement(cells, value)
		default:
			e.json = selector.typ.AppendJSON(append(e.json, o.jsonKeys[i]...), value)
		}
	}
	if o.jsonKeys != nil {
		e.json = append(e.json, '}')
		cells = cqltype.AppendElement(cells, e.json)
	}
	return cells, nil
}
