package restrict

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

type form uint8

const (
	equality form = iota
	inList
	interval
	membership
	nearness
)

// restriction is all that a clause says about one column, about a run of clustering columns, or about the token.
type restriction struct {
	form    form
	columns []*schema.Column
	// parenthesized marks (a, b) op ..., even with a single column. It changes the wording of errors.
	parenthesized bool

	// choices holds the value of an equality or nearness, or the values of an IN that are written out.
	choices []tuple
	// choicesMarker is the marker of IN ?.
	choicesMarker *term.Term
	// lower and upper are an interval's ends; one may be nil.
	lower, upper *limit
	members      []member
}

// tuple gives a value to each of some columns: by one term each, or by one marker that holds them all.
type tuple struct {
	terms         []*term.Term
	marker        *term.Term
	parenthesized bool
}

// limit is one end of an interval.
type limit struct {
	tuple
	op ast.Operator
}

func (l *limit) inclusive() bool { return l.op == ast.LessOrEqual || l.op == ast.GreaterOrEqual }

// member is CONTAINS value, CONTAINS KEY value, or with Equal, column[key] = value.
type member struct {
	op         ast.Operator
	key, value *term.Term
}

func (r *restriction) first() *schema.Column { return r.columns[0] }

// eval appends the tuple's values, with nil for any that is unset, and reports whether one was.
func (t *tuple) eval(dst [][]byte, req *statement.Request) (values [][]byte, unset bool, err error) {
	if t.marker != nil {
		packed, unset, err := t.marker.Eval(req)
		if err != nil {
			return nil, false, err
		} else if unset {
			return nil, false, cqlerr.Invalidf("Invalid unset value for tuple %s", t.marker.Name)
		}
		values, err = t.marker.Type.Split(dst, packed)
		return values, false, err
	}
	for i, part := range t.terms {
		value, partUnset, err := part.Eval(req)
		if err != nil {
			return nil, false, err
		} else if partUnset && t.parenthesized {
			return nil, false, cqlerr.Invalidf("Invalid unset value for tuple field number %d", i)
		}
		dst, unset = append(dst, value), unset || partUnset
	}
	return dst, unset, nil
}

// evalChoices appends the values of an equality or IN: one for each column, choice after choice.
func (r *restriction) evalChoices(dst [][]byte, req *statement.Request) (values [][]byte, unset bool, err error) {
	if r.choicesMarker != nil {
		values, err = r.evalChoicesMarker(dst, req)
		return values, false, err
	}
	for i := range r.choices {
		var choiceUnset bool
		if dst, choiceUnset, err = r.choices[i].eval(dst, req); err != nil {
			return nil, false, err
		}
		unset = unset || choiceUnset
	}
	return dst, unset, nil
}

func (r *restriction) evalChoicesMarker(dst [][]byte, req *statement.Request) ([][]byte, error) {
	values, missing, err := r.choicesMarker.EvalItems(dst, req)
	switch {
	case err != nil:
		return nil, err
	case missing == term.UnsetList && r.parenthesized:
		return nil, cqlerr.Invalidf("Invalid unset value for %s", r.choicesMarker.Name)
	case missing == term.UnsetList:
		return nil, errUnset(r.first())
	case missing == term.NullList && r.parenthesized:
		return nil, cqlerr.Invalidf("Invalid null value for IN restriction")
	case missing == term.NullList:
		return nil, cqlerr.Invalidf("Invalid null value for column %s", r.first().Name)
	case !r.parenthesized:
		return values, nil
	}
	for _, packed := range slices.Clone(values[len(dst):]) {
		if packed == nil {
			return nil, errNull(r.first())
		} else if dst, err = r.choicesMarker.Type.Elems[0].Split(dst, packed); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func errUnset(column *schema.Column) error {
	return cqlerr.Invalidf("Invalid unset value for column %s", column.Name)
}

func errNull(column *schema.Column) error {
	return cqlerr.Invalidf("Invalid null value in condition for column %s", column.Name)
}

func joinNames(columns []*schema.Column) string {
	return strings.Join(schema.ColumnNames(columns), ", ")
}

// merge returns the restriction that means both r and a later one that shares a column with it.
func (r *restriction) merge(later *restriction) (*restriction, error) {
	shared := joinNames(slices.DeleteFunc(slices.Clone(r.columns), func(column *schema.Column) bool {
		return !slices.Contains(later.columns, column)
	}))
	switch {
	case r.form == equality:
		return nil, cqlerr.Invalidf("%s cannot be restricted by more than one relation if it includes an Equal", shared)
	case r.form == inList:
		return nil, cqlerr.Invalidf("%s cannot be restricted by more than one relation if it includes a IN", shared)
	case r.form == membership && later.form != membership:
		return nil, cqlerr.Invalidf("Collection column %s can only be restricted by CONTAINS, CONTAINS KEY, or map-entry equality", shared)
	case r.form == membership:
		return &restriction{form: membership, columns: r.columns, members: slices.Concat(r.members, later.members)}, nil
	case later.form != interval:
		return nil, cqlerr.Invalidf(`Column "%s" cannot be restricted by both an equality and an inequality relation`, shared)
	case r.first() != later.first():
		inner := r.first()
		if later.first().Ordinal > inner.Ordinal {
			inner = later.first()
		}
		return nil, cqlerr.Invalidf(`Column "%s" cannot be restricted by two inequalities not starting with the same column`, inner.Name)
	case r.lower != nil && later.lower != nil:
		return nil, cqlerr.Invalidf("More than one restriction was found for the start bound on %s", shared)
	case r.upper != nil && later.upper != nil:
		return nil, cqlerr.Invalidf("More than one restriction was found for the end bound on %s", shared)
	}
	merged := *later
	merged.parenthesized = r.parenthesized || later.parenthesized
	if len(r.columns) > len(later.columns) {
		merged.columns = r.columns
	}
	if r.lower != nil {
		merged.lower = r.lower
	} else {
		merged.upper = r.upper
	}
	return &merged, nil
}

// restrictions holds those on one kind of column, in the table's order. No two share a column.
type restrictions []*restriction

// with returns the set with one more restriction, merged with any that it overlaps.
func (set restrictions) with(added *restriction) (result restrictions, err error) {
	for _, old := range set {
		if !slices.ContainsFunc(old.columns, func(column *schema.Column) bool { return slices.Contains(added.columns, column) }) {
			result = append(result, old)
		} else if added, err = old.merge(added); err != nil {
			return nil, err
		}
	}
	place, _ := slices.BinarySearchFunc(result, added, func(a, b *restriction) int { return a.first().Ordinal - b.first().Ordinal })
	return slices.Insert(result, place, added), nil
}

func (set restrictions) has(f form) bool {
	return slices.ContainsFunc(set, func(r *restriction) bool { return r.form == f })
}

func (set restrictions) columns() (columns []*schema.Column) {
	for _, r := range set {
		columns = append(columns, r.columns...)
	}
	return columns
}

// on returns the restriction that covers a column, or nil.
func (set restrictions) on(column *schema.Column) *restriction {
	for _, r := range set {
		if slices.Contains(r.columns, column) {
			return r
		}
	}
	return nil
}

// missing returns those of the columns that nothing restricts.
func (set restrictions) missing(columns []*schema.Column) []*schema.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column *schema.Column) bool { return set.on(column) != nil })
}
