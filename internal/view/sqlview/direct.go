package sqlview

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/tree"
)

// copiedKinds are those whose values SQL would hand back as it got them.
var copiedKinds = []cqltype.Kind{
	cqltype.KindText, cqltype.KindBlob, cqltype.KindBoolean, cqltype.KindTinyint, cqltype.KindSmallint, cqltype.KindInt,
	cqltype.KindBigint, cqltype.KindFloat, cqltype.KindDouble, cqltype.KindTimestamp, cqltype.KindDate, cqltype.KindUUID,
}

// picks returns where each output comes from if the projection computes nothing, and otherwise nil.
func (d *definition) picks(outputs []schema.ViewOutput) (picks []schema.ViewPick) {
	query := d.parsed.Child("node")
	from, items := query.Child("from_table"), query.Children("select_list")
	if from.Type() != "BASE_TABLE" || from["column_name_alias"] != nil || query["where_clause"] != nil {
		return nil
	}
	for _, item := range items[:len(items)-1] { // the last is rowColumn
		found := d.picksOf(item)
		if found == nil {
			return nil
		}
		picks = append(picks, found...)
	}
	keepsType := func(pick schema.ViewPick, output schema.ViewOutput) bool {
		if pick.Constant != nil {
			return output.Type.Kind == cqltype.KindInt
		}
		return output.Type.Kind == d.inputs[pick.Input].Type.Kind && slices.Contains(copiedKinds, output.Type.Kind)
	}
	if !slices.EqualFunc(picks, outputs, keepsType) {
		return nil
	}
	return picks
}

// picksOf returns nil unless an item of the select list is a column, a plain * or an integer.
func (d *definition) picksOf(item tree.Node) (picks []schema.ViewPick) {
	if item.Class() == "STAR" && !isPlainStar(item) {
		return nil
	}
	if kind, text := item.Literal(); kind == "INTEGER" {
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			return []schema.ViewPick{{Constant: cqltype.EncodeInt(int32(n))}}
		}
	}
	for i, input := range d.inputs {
		isNamed := func(name string) bool { return strings.EqualFold(name, input.Name) }
		if item.Class() == "STAR" && !slices.ContainsFunc(item.Texts("exclude_list"), isNamed) ||
			item.Class() == "COLUMN_REF" && len(item.Path()) == 1 && isNamed(item.Path()[0]) {
			picks = append(picks, schema.ViewPick{Input: i})
		}
	}
	return picks
}

func isPlainStar(star tree.Node) bool {
	for key, value := range star {
		if value != false && !slices.Contains([]string{"class", "type", "query_location", "query_location_length", "exclude_list"}, key) {
			return false
		}
	}
	return true
}

// pick is Project for a view that has Picks, with no trip to the SQL worker.
func (p *Program) pick(inputs []Input, reject Reject) []Result {
	width := len(p.Columns)
	results, values := make([]Result, 0, len(inputs)), make([][]byte, len(inputs)*width)
	for i, input := range inputs {
		result := Result{Input: i, Values: values[i*width:][:width:width]}
		if err := p.pickRow(result.Values, input.Values); err != nil {
			reject(i, err)
		} else {
			results = append(results, result)
		}
	}
	return results
}

// pickRow reads values as SQL does: an empty one is null unless it is text or a blob, and there is one true.
func (p *Program) pickRow(values, input [][]byte) error {
	for i, pick := range p.query.Picks {
		value, t := pick.Constant, p.query.Outputs[i].Type
		if value == nil {
			value = input[pick.Input]
		}
		if err := t.Validate(value); err != nil {
			return cqlerr.Statef("22000", "Invalid value for %s: %v", p.Columns[i].Name, err)
		}
		switch {
		case len(value) == 0 && t.FixedSize() > 0:
			value = nil
		case t.Kind == cqltype.KindBoolean:
			value = cqltype.EncodeBool(!bytes.Equal(value, []byte{0}))
		}
		values[i] = value
	}
	return nil
}
