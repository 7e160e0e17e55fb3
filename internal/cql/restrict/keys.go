package restrict

import (
	"math"
	"slices"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

const (
	// MaxCombinations bounds the partitions, or the rows of each, that the INs of one statement may multiply out to.
	MaxCombinations = 100_000
	// MaxKeySize bounds a partition key and a clustering key, in bytes.
	MaxKeySize = math.MaxUint16
)

// Scratch holds what a Where works out for a request, so that reusing one saves all allocation.
// Each method's result stays valid until the same method is called again with the same Scratch.
type Scratch struct {
	keyParts, clusteringParts combinations
	keyBytes                  []byte
	keys                      [][]byte
	slicer                    slicer
	filter                    Filter
}

// combinations holds each way of taking one choice from each of some restrictions.
type combinations struct {
	values [][]byte
	rows   [][][]byte
}

// fill returns the combinations in order, without repeats. With no restrictions there is one, which is empty.
func (c *combinations) fill(set restrictions, columns []*schema.Column, req *statement.Request) ([][][]byte, error) {
	c.values, c.rows = c.values[:0], c.rows[:0]
	if set.has(inList) {
		return multiply(set, columns, req)
	}
	for _, r := range set {
		var err error
		if c.values, err = r.evalKey(c.values, req); err != nil {
			return nil, err
		}
	}
	c.rows = append(c.rows, slices.Clip(c.values))
	return c.rows, nil
}

func multiply(set restrictions, columns []*schema.Column, req *statement.Request) ([][][]byte, error) {
	rows := [][][]byte{nil}
	for _, r := range set {
		values, err := r.evalKey(nil, req)
		if err != nil || len(values) == 0 {
			return nil, err
		}
		compare := func(a, b [][]byte) int { return compareClustering(columns[len(rows[0]):], a, b) }
		choices := slices.SortedStableFunc(slices.Chunk(values, len(r.columns)), compare)
		choices = slices.CompactFunc(choices, func(a, b [][]byte) bool { return compare(a, b) == 0 })
		if count := len(rows) * len(choices); count > MaxCombinations {
			return nil, cqlerr.Invalidf("The IN restrictions name %d keys, and the limit is %d. Split the statement",
				count, MaxCombinations)
		}
		longer := make([][][]byte, 0, len(rows)*len(choices))
		for _, prefix := range rows {
			for _, choice := range choices {
				longer = append(longer, slices.Concat(prefix, choice))
			}
		}
		rows = longer
	}
	return rows, nil
}

// compareClustering orders keys of one length as the table stores them.
func compareClustering(columns []*schema.Column, a, b [][]byte) int {
	for i := range a {
		if order := columns[i].Type.Compare(a[i], b[i]); order != 0 && columns[i].Descending {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}

// evalKey is evalChoices for values that go into a key, where none may be missing.
func (r *restriction) evalKey(dst [][]byte, req *statement.Request) ([][]byte, error) {
	values, unset, err := r.evalChoices(dst, req)
	switch {
	case err != nil:
		return nil, err
	case unset:
		return nil, errUnset(r.first())
	}
	for i, value := range values[len(dst):] {
		switch {
		case value != nil:
		case !r.parenthesized:
			return nil, errNull(r.first())
		case r.form == equality:
			return nil, cqlerr.Invalidf("Invalid null value for column %s", r.columns[i].Name)
		default:
			return nil, cqlerr.Invalidf("Invalid null value in condition for columns: [%s]", joinNames(r.columns))
		}
	}
	return values, nil
}

// CheckKeySize refuses the components of a key that is too long.
func CheckKeySize(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxKeySize {
		return cqlerr.Invalidf("Key length of %d is longer than maximum of %d", size, MaxKeySize)
	}
	return nil
}

// PartitionKeys returns the serialized keys that the clause lists, in the order of their values and without repeats.
// It is not for a key range.
func (w *Where) PartitionKeys(req *statement.Request, s *Scratch) ([][]byte, error) {
	rows, err := s.keyParts.fill(w.partition, w.table.PartitionKey(), req)
	if err != nil {
		return nil, err
	}
	s.keyBytes, s.keys = s.keyBytes[:0], s.keys[:0]
	for _, parts := range rows {
		key := parts[0]
		if err := CheckKeySize(parts...); err != nil {
			return nil, err
		}
		if len(parts) > 1 {
			start := len(s.keyBytes)
			s.keyBytes = token.AppendKey(s.keyBytes, parts)
			key = slices.Clip(s.keyBytes[start:])
		}
		if len(key) == 0 && !w.hasEmptyKeys() {
			return nil, cqlerr.Invalidf("Key may not be empty")
		} else if err := CheckKeySize(key); err != nil {
			return nil, err
		}
		s.keys = append(s.keys, key)
	}
	if w.token != nil {
		return w.weedByToken(s.keys, req)
	}
	return s.keys, nil
}

// hasEmptyKeys reports whether a read may find the empty partition key, which only Manto's own derived tables can hold.
func (w *Where) hasEmptyKeys() bool {
	view := w.table.View
	return w.options.Use == ForSelect && (w.table.Engine != nil || view != nil && (view.GlobalIndex || view.Query != nil))
}

// Clusterings returns the clustering keys that the clause lists, in the table's order. If it restricts no clustering
// column there is one, which is empty.
func (w *Where) Clusterings(req *statement.Request, s *Scratch) ([][][]byte, error) {
	return s.clusteringParts.fill(w.prefix, w.table.Clustering(), req)
}

// tokenLimits holds the ends of a restriction on the token. An end that is not given is the ring's, and is included.
type tokenLimits struct {
	low, high                 token.Token
	lowExcluded, highExcluded bool
}

func (w *Where) evalToken(req *statement.Request) (limits tokenLimits, err error) {
	eval := func(value *tuple) token.Token {
		values, _, evalErr := value.eval(nil, req)
		if evalErr == nil && len(values[0]) == 0 {
			evalErr = cqlerr.Invalidf("Invalid null token value")
		}
		if evalErr != nil {
			err = evalErr
			return 0
		}
		return token.Token(cqltype.DecodeInt(values[0]))
	}
	limits.low, limits.high = token.Min, token.Max
	if w.token.form == equality {
		limits.low = eval(&w.token.choices[0])
		limits.high = limits.low
	}
	if end := w.token.lower; end != nil {
		limits.low, limits.lowExcluded = eval(&end.tuple), !end.inclusive()
	}
	if end := w.token.upper; end != nil {
		limits.high, limits.highExcluded = eval(&end.tuple), !end.inclusive()
	}
	return limits, err
}

// weedByToken drops the keys whose tokens are out of range. Unlike a scan's, this range may wrap around the ring.
func (w *Where) weedByToken(keys [][]byte, req *statement.Request) ([][]byte, error) {
	limits, err := w.evalToken(req)
	return slices.DeleteFunc(keys, func(key []byte) bool {
		t := token.Of(key)
		above := t > limits.low || t == limits.low && !limits.lowExcluded
		below := t < limits.high || t == limits.high && !limits.highExcluded
		if limits.low > limits.high {
			return !above && !below
		}
		return !above || !below
	}), err
}

// Tokens returns the part of the ring that a key range covers. An upper limit of token.Min means the ring's end.
func (w *Where) Tokens(req *statement.Request) (token.Range, error) {
	if w.token == nil {
		return token.All, nil
	}
	limits, err := w.evalToken(req)
	tokens := token.Range{Start: limits.low, End: limits.high}
	if !limits.lowExcluded && limits.low > token.Min {
		tokens.Start--
	}
	if limits.high == token.Min {
		tokens.End = token.Max
	} else if limits.highExcluded {
		tokens.End--
	}
	return tokens, err
}

// Slices returns the runs of rows that the clause seeks to in each partition, in order. With none, no row can match.
func (w *Where) Slices(req *statement.Request, s *Scratch) ([]row.Slice, error) {
	prefixes, err := w.Clusterings(req, s)
	if len(prefixes) == 0 {
		return nil, err
	}
	s.slicer.reset(w.table)
	if w.sliced == nil {
		for _, prefix := range prefixes {
			s.slicer.slices = append(s.slicer.slices, under(prefix))
		}
		return s.slicer.slices, nil
	}
	return s.slicer.cut(prefixes, w.sliced, req)
}
