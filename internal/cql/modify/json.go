package modify

import (
	"maps"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// document is the JSON of an INSERT, which runs as an INSERT of every column, with one marker for each.
type document struct {
	table        *schema.Table
	text         *term.Term
	defaultUnset bool
	// constant is the request for a document that is written in the statement.
	constant *statement.Request
}

func bindDocument(parsed *ast.Insert, terms *term.Binder) (d *document, err error) {
	d = &document{table: terms.Table, defaultUnset: parsed.DefaultUnset}
	if d.text, err = terms.Bind(parsed.JSON, term.Receiver{Name: "[json]", Type: cqltype.Text}); err != nil {
		return nil, err
	}
	if text, ok := d.text.Constant(); ok {
		d.constant, err = d.decode(text)
	}
	return d, err
}

func (d *document) request(outer *statement.Request) (inner *statement.Request, err error) {
	if inner = d.constant; inner == nil {
		text, unset, err := d.text.Eval(outer)
		if err != nil {
			return nil, err
		} else if unset {
			return nil, cqlerr.Invalidf("Could not decode JSON string as a map: its marker is unset")
		}
		if inner, err = d.decode(text); err != nil {
			return nil, err
		}
	}
	return &statement.Request{Values: inner.Values, Unset: inner.Unset, Now: outer.Now}, nil
}

func (d *document) decode(text []byte) (*statement.Request, error) {
	fields, err := decodeObject(text)
	if err != nil {
		return nil, err
	}
	count := len(d.table.Columns)
	req := &statement.Request{Values: make([][]byte, count), Unset: make([]bool, count)}
	for i, column := range d.table.Columns {
		field, given := fields[column.Name]
		delete(fields, column.Name)
		req.Unset[i] = !given && d.defaultUnset
		if req.Values[i], err = column.Type.FromJSONValue(field); err != nil {
			return nil, cqlerr.Invalidf("Error decoding JSON value for %s: %v", column.Name, err)
		}
	}
	if len(fields) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(fields)))
		return nil, cqlerr.Invalidf("JSON values map contains unrecognized column: %s%s", name, d.table.SuggestColumn(name))
	}
	return req, nil
}

func decodeObject(text []byte) (map[string]any, error) {
	decoded, err := cqltype.DecodeJSON(text)
	object, isObject := decoded.(map[string]any)
	switch {
	case text == nil || err == nil && decoded == nil:
		return nil, cqlerr.Invalidf("Got null for INSERT JSON values")
	case err != nil:
		return nil, cqlerr.Invalidf("Could not decode JSON string as a map: %v. (String was: %.256s)", err, text)
	case !isObject:
		return nil, cqlerr.Invalidf("Could not decode JSON string as a map: it is not an object. (String was: %.256s)", text)
	}
	return cqltype.FoldJSONNames(object), nil
}
