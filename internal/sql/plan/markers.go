package plan

import (
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/tree"
)

const (
	// MaxMarkers is the most that either protocol can bind.
	MaxMarkers = 65535
	// A value counts toward MaxNodes by its size, before it is written out.
	bytesPerPart    = 64
	bytesPerElement = 4
)

// replaceMarkers writes each value into the tree as a literal. DuckDB can then fold it, and a filter or a fragment needs nothing
// but its tree.
func (p *Plan) replaceMarkers(statement tree.Node, allowed bool) error {
	if p.options.Types != nil {
		delete(statement, "named_param_map")
	}
	return statement.Rewrite(func(n tree.Node) error {
		if n.Class() != "PARAMETER" {
			return nil
		}
		number, err := strconv.Atoi(n.Text("identifier"))
		if err != nil || !allowed || number < 1 || number > MaxMarkers || p.options.Types != nil && number > len(p.options.Types) {
			return cqlerr.Statef("42P02", "there is no parameter $%s", n.Text("identifier"))
		}
		p.Markers = append(p.Markers, make([]sqltype.Column, max(number-len(p.Markers), 0))...)
		if p.options.Types == nil {
			return nil
		}
		t, encoded := p.options.Types[number-1], p.options.Values[number-1]
		parts := len(encoded) / bytesPerPart
		if len(t.Elems) > 0 {
			parts = len(encoded) / bytesPerElement
		}
		if err := p.spend(parts); err != nil {
			return err
		}
		value, err := literal(encoded, t)
		n.Replace(value)
		return err
	})
}

// hintMarkers gives a marker the name and type of the column that it is compared or computed with.
func (p *Plan) hintMarkers(s *scope) {
	hint := func(marker tree.Node, name string, t *cqltype.Type) {
		if number, _ := strconv.Atoi(marker.Text("identifier")); marker.Class() == "PARAMETER" && p.Markers[number-1].Type == nil {
			p.Markers[number-1] = sqltype.Column{Name: name, Type: t}
		}
	}
	s.walk(func(n tree.Node) bool {
		operands := comparedIn(n)
		if i := slices.IndexFunc(operands, func(operand tree.Node) bool { return s.find(operand).reference != nil }); i >= 0 {
			column := s.find(operands[i])
			for _, operand := range operands {
				hint(operand, exactName(column.name), column.columnType())
			}
		}
		if element, list := membership(n); s.find(element).reference != nil {
			column := s.find(element)
			hint(list, "in("+exactName(column.name)+")", cqltype.ListOf(column.columnType()))
		}
		if operands := n.Arguments(); len(operands) == 2 && slices.Contains([]string{"+", "-", "*", "/", "%"}, n.Name()) {
			hint(operands[0], "", s.partnerType(operands[1]))
			hint(operands[1], "", s.partnerType(operands[0]))
		}
		return true
	})
	if p.options.Dialect == CQL {
		hint(modifier(s.query, "LIMIT_MODIFIER").Child("limit"), "[limit]", cqltype.Int)
	}
}

// partnerType returns the type that goes with an operand of arithmetic, or nil.
func (s *scope) partnerType(operand tree.Node) *cqltype.Type {
	switch column := s.find(operand); {
	case column.is(cqltype.KindTimestamp):
		return cqltype.Duration
	case column.is(cqltype.KindDate):
		return cqltype.Int
	case column.reference != nil && column.columnType().IsNumeric():
		return column.columnType()
	}
	kind, _ := operand.Literal()
	return map[string]*cqltype.Type{"INTEGER": cqltype.Int, "NUMERIC": cqltype.Decimal}[kind]
}
