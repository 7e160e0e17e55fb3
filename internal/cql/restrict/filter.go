package restrict

import (
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// Values gives the values of one row by Column.Ordinal. A *row.Row is one.
type Values interface{ Value(ordinal int) []byte }

// Filter tests rows against what seeking and the index leave open; for a view, against the whole clause.
type Filter struct {
	// Lookup is the part of the clause that the read must ask of an index, or nil.
	Lookup *row.IndexLookup

	tests  []test
	lookup row.IndexLookup
	// keyColumns is set if tokens must be tested too.
	keyColumns []*schema.Column
	tokens     token.Range
}

// test compares columns with values. In has a value for each column, choice after choice, and for one column
// they are in order; IsNot has none.
type test struct {
	columns []*schema.Column
	op      ast.Operator
	values  [][]byte
	// mapKey is set for column[mapKey] = value.
	mapKey []byte
	// index is the one that serves the test, or nil. It may fold the case of text.
	index *schema.Index
}

// Filter evaluates the clause's terms for a request. A view's clause has no markers, so any Request will do.
func (w *Where) Filter(req *statement.Request, s *Scratch) (*Filter, error) {
	f := &s.filter
	f.Lookup, f.tests, f.keyColumns = nil, f.tests[:0], nil
	for _, r := range w.filtered {
		if err := w.checkFilterable(r); err != nil {
			return nil, err
		} else if err := f.add(r, req); err != nil {
			return nil, err
		}
	}
	if w.usesIndex {
		return f, w.chooseIndex(f)
	}
	for i := range w.notNull {
		f.tests = append(f.tests, test{columns: w.notNull[i : i+1], op: ast.IsNot})
	}
	var err error
	if w.options.Use == ForView && w.token != nil {
		f.keyColumns = w.table.PartitionKey()
		f.tokens, err = w.Tokens(req)
	}
	return f, err
}

func (w *Where) checkFilterable(r *restriction) error {
	switch {
	case w.options.Use == ForView || !r.parenthesized:
	case r.form == interval:
		return cqlerr.Invalidf("Multi-column slice restrictions cannot be used for filtering.")
	case r.form == inList && len(r.columns) > 1:
		return cqlerr.Invalidf("Multicolumn IN filters are not supported")
	}
	return nil
}

func (f *Filter) add(r *restriction, req *statement.Request) error {
	switch r.form {
	case nearness:
		f.tests = append(f.tests, test{columns: r.columns, op: ast.IsNot})
	case membership:
		for _, m := range r.members {
			if err := f.addMember(r, m, req); err != nil {
				return err
			}
		}
	case interval:
		for _, end := range []*limit{r.lower, r.upper} {
			if end == nil {
				continue
			}
			values, unset, err := end.eval(nil, req)
			if err = checkOperands("value", r.columns, values, unset, err); err != nil {
				return err
			}
			f.tests = append(f.tests, test{columns: r.columns[:len(values)], op: end.op, values: values})
		}
	default:
		values, unset, err := r.evalChoices(nil, req)
		if r.form == inList {
			if len(r.columns) == 1 {
				slices.SortFunc(values, r.first().Type.Compare)
			}
			f.tests = append(f.tests, test{columns: r.columns, op: ast.In, values: values})
			return err
		}
		if err = checkOperands("value", r.columns, values, unset, err); err != nil {
			return err
		}
		for i := range values {
			f.tests = append(f.tests, test{columns: r.columns[i : i+1], op: ast.Equal, values: values[i : i+1]})
		}
	}
	return nil
}

func (f *Filter) addMember(r *restriction, m member, req *statement.Request) error {
	added, role := test{columns: r.columns, op: m.op}, "value"
	if m.key != nil {
		key, unset, err := m.key.Eval(req)
		if err = checkOperands("map key", r.columns, [][]byte{key}, unset, err); err != nil {
			return err
		}
		added.mapKey, role = key, "map value"
	}
	value, unset, err := m.value.Eval(req)
	added.values = [][]byte{value}
	f.tests = append(f.tests, added)
	return checkOperands(role, r.columns, added.values, unset, err)
}

// checkOperands passes on the error of an evaluation, or refuses the values it gave if one is missing.
func checkOperands(role string, columns []*schema.Column, values [][]byte, unset bool, err error) error {
	if err != nil {
		return err
	} else if unset {
		return cqlerr.Invalidf("Unsupported unset %s for column %s", role, columns[0].Name)
	}
	for i, value := range values {
		if value == nil {
			return cqlerr.Invalidf("Unsupported null %s for column %s", role, columns[i%len(columns)].Name)
		}
	}
	return nil
}

// IsEmpty reports whether every row matches.
func (f *Filter) IsEmpty() bool { return len(f.tests) == 0 && f.keyColumns == nil }

// Matches reports whether a row passes. It may be called from several goroutines.
func (f *Filter) Matches(r Values) bool {
	for i := range f.tests {
		if !f.tests[i].passes(r) {
			return false
		}
	}
	if f.keyColumns == nil {
		return true
	}
	parts := make([][]byte, len(f.keyColumns))
	for i := range parts {
		parts[i] = r.Value(i)
	}
	return f.tokens.Contains(token.Of(token.AppendKey(nil, parts)))
}

func (t *test) passes(r Values) bool {
	column := t.columns[0]
	value := r.Value(column.Ordinal)
	switch {
	case value == nil || t.op == ast.IsNot:
		return value != nil
	case t.op == ast.Contains || t.op == ast.ContainsKey || t.mapKey != nil:
		return t.holds(column.Type, value)
	case t.op == ast.Equal:
		return t.equals(column.Type, value)
	case t.op == ast.In && len(t.columns) == 1:
		_, found := slices.BinarySearchFunc(t.values, value, column.Type.Compare)
		return found
	case t.op == ast.In:
		for choice := range slices.Chunk(t.values, len(t.columns)) {
			if t.compare(r, choice) == 0 {
				return true
			}
		}
		return false
	}
	order := t.compare(r, t.values)
	return order < 0 && t.op <= ast.LessOrEqual || order > 0 && t.op >= ast.Greater ||
		order == 0 && (t.op == ast.LessOrEqual || t.op == ast.GreaterOrEqual)
}

func (t *test) compare(r Values, values [][]byte) int {
	for i, column := range t.columns {
		if order := column.Type.Compare(r.Value(column.Ordinal), values[i]); order != 0 {
			return order
		}
	}
	return 0
}

func (t *test) equals(of *cqltype.Type, value []byte) bool {
	if t.index != nil && of.IsString() {
		return string(t.index.Fold(value)) == string(t.index.Fold(t.values[0]))
	}
	return of.Compare(value, t.values[0]) == 0
}

func (t *test) holds(of *cqltype.Type, collection []byte) bool {
	if of.Kind != cqltype.KindMap {
		for element := range of.Elements(collection) {
			if t.equals(of.Elems[0], element) {
				return true
			}
		}
		return false
	}
	for key, value := range of.Entries(collection) {
		switch {
		case t.op == ast.ContainsKey && t.equals(of.Elems[0], key), t.op == ast.Contains && t.equals(of.Elems[1], value):
			return true
		case t.mapKey != nil && of.Elems[0].Compare(key, t.mapKey) == 0:
			return of.Elems[1].Compare(value, t.values[0]) == 0
		}
	}
	return false
}
