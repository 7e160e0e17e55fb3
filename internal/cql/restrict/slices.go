package restrict

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// slicer turns an interval into slices.
//
// (a, b) > (1, 2) compares values, whatever order the columns are stored in. If a and b run opposite ways, its rows are
// not adjacent: they are those with a > 1, and those with a = 1 and b > 2. So each end of an interval gives one piece
// for each run of columns with the same direction, and the slices are where a lower piece meets an upper one.
type slicer struct {
	table        *schema.Table
	values       [][]byte
	lower, upper []row.Slice
	slices       []row.Slice
	left, right  []byte
}

func (s *slicer) reset(table *schema.Table) {
	s.table, s.values, s.slices = table, s.values[:0], s.slices[:0]
}

// under returns the slice of all rows whose clustering keys begin with a prefix.
func under(prefix [][]byte) row.Slice {
	return row.Slice{Start: row.Bound{Values: prefix}, End: row.Bound{Values: prefix}}
}

func (s *slicer) cut(prefixes [][][]byte, r *restriction, req *statement.Request) ([]row.Slice, error) {
	low, err := s.eval(r, r.lower, req)
	if err != nil {
		return nil, err
	}
	high, err := s.eval(r, r.upper, req)
	if err != nil {
		return nil, err
	}
	for _, prefix := range prefixes {
		s.lower = s.pieces(s.lower[:0], prefix, low, r.lower, true)
		s.upper = s.pieces(s.upper[:0], prefix, high, r.upper, false)
		first := len(s.slices)
		for i := range s.lower {
			for j := range s.upper {
				s.addOverlap(s.lower[i], &s.upper[j])
			}
		}
		if len(s.slices)-first > 1 {
			slices.SortFunc(s.slices[first:], func(a, b row.Slice) int { return s.compareStarts(&a, &b) })
		}
	}
	return s.slices, nil
}

func (s *slicer) eval(r *restriction, end *limit, req *statement.Request) ([][]byte, error) {
	if end == nil {
		return nil, nil
	}
	start := len(s.values)
	values, unset, err := end.eval(s.values, req)
	if err != nil {
		return nil, err
	} else if unset {
		return nil, errUnset(r.first())
	}
	s.values = values
	for end.marker != nil && len(values) > start+1 && values[len(values)-1] == nil {
		values = values[:len(values)-1] // A tuple may leave fields off its end.
	}
	for i, value := range values[start:] {
		if value == nil && r.parenthesized {
			return nil, errNull(r.columns[i])
		}
	}
	return values[start:], nil
}

// pieces appends the slices under a prefix whose next values are above, or else below, those of a limit.
func (s *slicer) pieces(dst []row.Slice, prefix, values [][]byte, end *limit, above bool) []row.Slice {
	if end == nil {
		return append(dst, under(prefix))
	}
	start := len(s.values)
	s.values = append(append(s.values, prefix...), values...)
	key, columns := s.values[start:], s.table.Clustering()
	for from := len(prefix); from < len(key); {
		to := from + 1
		for to < len(key) && columns[to].Descending == columns[from].Descending {
			to++
		}
		piece, bound := under(key[:from]), row.Bound{Values: key[:to], Exclusive: to < len(key) || !end.inclusive()}
		// As in Cassandra, null is stored before any value, whichever the direction.
		switch isEnd := above == columns[from].Descending; {
		case key[from] == nil && isEnd:
			return dst
		case key[from] == nil:
		case isEnd:
			piece.End = bound
		default:
			piece.Start = bound
		}
		dst, from = append(dst, piece), to
	}
	return dst
}

func (s *slicer) compareStarts(a, b *row.Slice) int {
	s.left, s.right = a.AppendStart(s.left[:0], s.table), b.AppendStart(s.right[:0], s.table)
	return bytes.Compare(s.left, s.right)
}

func (s *slicer) addOverlap(a row.Slice, b *row.Slice) {
	if s.compareStarts(&a, b) < 0 {
		a.Start = b.Start
	}
	if s.left, s.right = a.AppendEnd(s.left[:0], s.table), b.AppendEnd(s.right[:0], s.table); bytes.Compare(s.left, s.right) > 0 {
		a.End = b.End
	}
	if s.left, s.right = a.AppendStart(s.left[:0], s.table), a.AppendEnd(s.right[:0], s.table); bytes.Compare(s.left, s.right) < 0 {
		s.slices = append(s.slices, a)
	}
}
