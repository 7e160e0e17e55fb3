package scan

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

const (
	// MaxKeys bounds the partitions, and the slices of each, that IN lists multiply to. Past it the table is scanned.
	MaxKeys = 100_000
	// maxShownValues is how much of an IN list EXPLAIN prints.
	maxShownValues = 8
)

// Access is the part of a table that some filters leave to be read.
type Access struct {
	// Table is the one to read. If it is a global index, ordinals gives its ordinal for each column of the base table.
	Table    *schema.Table
	ordinals []int
	// Keys, unless it is nil, lists the partitions. Otherwise all in Tokens are read.
	Keys   [][]byte
	Tokens token.Range
	Slices []row.Slice
	// Index, if set, finds the rows, through each of Lookups.
	Index   *schema.Index
	Lookups []row.IndexLookup
	// Pushed lists the filters that are put to use.
	Pushed []Filter
}

// IsUseful reports whether a filter on a column can narrow a read of its table.
func IsUseful(table *schema.Table, globalIndexes []*schema.Table, column int) bool {
	return column == TokenColumn || table.Columns[column].IsKey() || indexOn(table, table.Columns[column]) != nil ||
		slices.ContainsFunc(globalIndexes, func(index *schema.Table) bool { return index.Columns[0].Name == table.Columns[column].Name })
}

func indexOn(table *schema.Table, column *schema.Column) *schema.Index {
	for _, index := range table.Indexes {
		if index.Column == column.ID && index.Target == schema.IndexWhole {
			return index
		}
	}
	return nil
}

// Narrow finds the narrowest access that still returns every row that meets the filters.
func Narrow(table *schema.Table, globalIndexes []*schema.Table, filters []Filter) *Access {
	direct := narrow(table, filters)
	for _, index := range globalIndexes {
		if indirect := narrowThrough(index, table, filters); direct.Keys == nil && indirect != nil {
			return indirect
		}
	}
	return direct
}

// narrowThrough returns nil unless a global index has all of a table's columns, and the filters name its partitions.
func narrowThrough(index, table *schema.Table, filters []Filter) *Access {
	var ordinals []int
	for _, column := range table.Columns {
		if index.Column(column.Name) == nil {
			return nil
		}
		ordinals = append(ordinals, index.Column(column.Name).Ordinal)
	}
	filters = slices.DeleteFunc(slices.Clone(filters), func(filter Filter) bool { return filter.Column == TokenColumn })
	for i := range filters {
		filters[i].Column = ordinals[filters[i].Column]
	}
	a := narrow(index, filters)
	for i := range a.Pushed {
		a.Pushed[i].Column = slices.Index(ordinals, a.Pushed[i].Column)
	}
	if a.ordinals = ordinals; a.Keys == nil {
		return nil
	}
	return a
}

func isEmpty(value []byte) bool { return len(value) == 0 }

func narrow(table *schema.Table, filters []Filter) *Access {
	a := &Access{Table: table, Tokens: token.All}
	a.narrowTokens(filters)
	if a.narrowPartitions(filters); a.Keys == nil {
		a.narrowByIndex(filters)
	}
	if a.Index == nil {
		a.narrowClustering(filters)
	}
	return a
}

// IsLookup reports whether the access goes straight to its rows, which no column copy can better.
func (a *Access) IsLookup() bool {
	return a.Keys != nil || a.Tokens.IsEmpty() || a.Tokens.Start+1 == a.Tokens.End ||
		a.Index != nil && a.Pushed[len(a.Pushed)-1].Operator == Equal
}

// bounds is what the filters say of one column.
type bounds struct{ equal, low, high *Filter }

func boundsOn(filters []Filter, column int, t *cqltype.Type) (b bounds) {
	for i := range filters {
		filter := &filters[i]
		// SQL orders uuids by their bytes, and CQL by version and time.
		if filter.Column != column || t.Kind == cqltype.KindUUID && filter.Operator != Equal {
			continue
		}
		switch filter.Operator {
		case Equal:
			if b.equal == nil || len(filter.Values) < len(b.equal.Values) {
				b.equal = filter
			}
		case Greater, GreaterEqual:
			if b.low == nil || t.Compare(filter.Values[0], b.low.Values[0]) > 0 {
				b.low = filter
			}
		case Less, LessEqual:
			if b.high == nil || t.Compare(filter.Values[0], b.high.Values[0]) < 0 {
				b.high = filter
			}
		}
	}
	return b
}

func (a *Access) push(filters ...*Filter) {
	for _, filter := range filters {
		if filter != nil {
			a.Pushed = append(a.Pushed, *filter)
		}
	}
}

func (a *Access) narrowTokens(filters []Filter) {
	for _, filter := range filters {
		if filter.Column != TokenColumn || len(filter.Values) != 1 {
			continue
		}
		at := token.Token(cqltype.DecodeInt(filter.Values[0]))
		below := max(at, token.Min+1) - 1
		a.Tokens = a.Tokens.Intersect(map[Operator]token.Range{
			Equal: {Start: below, End: at}, Less: {Start: token.Min, End: below}, LessEqual: {Start: token.Min, End: at},
			Greater: {Start: at, End: token.Max}, GreaterEqual: {Start: below, End: token.Max},
		}[filter.Operator])
		a.push(&filter)
	}
}

// distinct returns a filter's values in the order in which their column stores them.
func distinct(filter *Filter, column *schema.Column) [][]byte {
	values := slices.SortedFunc(slices.Values(filter.Values), column.Type.Compare)
	if column.Descending {
		slices.Reverse(values)
	}
	return slices.CompactFunc(values, func(a, b []byte) bool { return column.Type.Compare(a, b) == 0 })
}

func extend(prefixes [][][]byte, values [][]byte) (extended [][][]byte) {
	for _, prefix := range prefixes {
		for _, value := range values {
			extended = append(extended, append(slices.Clip(prefix), value))
		}
	}
	return extended
}

func (a *Access) narrowPartitions(filters []Filter) {
	var used []*Filter
	keys := [][][]byte{nil}
	for _, column := range a.Table.PartitionKey() {
		// 1.5 and 1.50 are equal, but they are different partitions.
		equal := boundsOn(filters, column.Ordinal, column.Type).equal
		if equal == nil || !column.Type.KeyKeepsValue() || len(keys)*len(equal.Values) > MaxKeys {
			return
		}
		keys, used = extend(keys, distinct(equal, column)), append(used, equal)
	}
	a.Keys = [][]byte{}
	for _, components := range keys {
		// A view may have a row whose key is empty, which is not nil.
		if !slices.ContainsFunc(components, func(component []byte) bool { return len(component) > math.MaxUint16 }) {
			a.Keys = append(a.Keys, token.AppendKey([]byte{}, components))
		}
	}
	a.push(used...)
}

func (a *Access) narrowClustering(filters []Filter) {
	prefixes := [][][]byte{nil}
	var start, end *Filter
	for _, column := range a.Table.Clustering() {
		b := boundsOn(filters, column.Ordinal, column.Type)
		if b.equal == nil || len(b.equal.Values) == 0 || len(prefixes)*len(b.equal.Values) > MaxKeys {
			if b.low != nil && b.high != nil && column.Type.Compare(b.low.Values[0], b.high.Values[0]) > 0 {
				a.Keys = [][]byte{}
			}
			if start, end = b.low, b.high; column.Descending {
				start, end = end, start
			}
			a.push(b.low, b.high)
			break
		}
		prefixes = extend(prefixes, distinct(b.equal, column))
		a.push(b.equal)
	}
	if prefixes[0] == nil && start == nil && end == nil {
		return
	}
	for _, prefix := range prefixes {
		a.Slices = append(a.Slices, row.Slice{Start: bound(prefix, start), End: bound(prefix, end)})
	}
}

func bound(prefix [][]byte, filter *Filter) row.Bound {
	if filter == nil {
		return row.Bound{Values: prefix}
	}
	return row.Bound{Values: append(slices.Clip(prefix), filter.Values[0]), Exclusive: filter.isExclusive()}
}

func (f *Filter) isExclusive() bool { return f.Operator == Less || f.Operator == Greater }

// narrowByIndex prefers equality to a range.
func (a *Access) narrowByIndex(filters []Filter) {
	var ranged bounds
	for _, column := range a.Table.Columns {
		index, b := indexOn(a.Table, column), boundsOn(filters, column.Ordinal, column.Type)
		switch {
		case index == nil || len(index.Options) > 0 && column.Type.IsString(): // Options may fold the text.
		case b.equal != nil && !slices.ContainsFunc(b.equal.Values, isEmpty):
			a.Index = index
			for _, value := range distinct(b.equal, column) {
				a.Lookups = append(a.Lookups, row.IndexLookup{ID: index.ID, Low: value, High: value})
			}
			a.push(b.equal)
			return
		case index.SAI && a.Index == nil && (b.low != nil || b.high != nil):
			a.Index, ranged = index, b
		}
	}
	if a.Index == nil {
		return
	}
	lookup := row.IndexLookup{ID: a.Index.ID}
	if ranged.low != nil {
		lookup.Low, lookup.LowExclusive = ranged.low.Values[0], ranged.low.isExclusive()
	}
	if ranged.high != nil {
		lookup.High, lookup.HighExclusive = ranged.high.Values[0], ranged.high.isExclusive()
	}
	a.Lookups = []row.IndexLookup{lookup}
	a.push(ranged.low, ranged.high)
}

// Describe spells the filter, given the name and type of its column.
func (f *Filter) Describe(name string, t *cqltype.Type) string {
	if len(f.Values) == 1 {
		return fmt.Sprintf("%s %s %s", name, f.Operator, t.Literal(f.Values[0]))
	}
	var shown []string
	for _, value := range f.Values[:min(len(f.Values), maxShownValues)] {
		shown = append(shown, t.Literal(value))
	}
	if len(shown) < len(f.Values) {
		shown = append(shown, fmt.Sprintf("and %d more", len(f.Values)-len(shown)))
	}
	return fmt.Sprintf("%s IN (%s)", name, strings.Join(shown, ", "))
}

// Equal reports whether two filters are the same.
func (f Filter) Equal(other Filter) bool {
	return f.Column == other.Column && f.Operator == other.Operator && slices.EqualFunc(f.Values, other.Values, bytes.Equal)
}
