package tablet

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// maxNoWaitRows is how many rows, live or dead, a NoWait read goes through.
const maxNoWaitRows = 1024

// scanner runs one read.
type scanner struct {
	cursor *storage.Cursor
	table  *table
	read   *row.Read
	visit  func(*row.Row) bool
	// filter, if set, keeps only the rows that an index would have given.
	filter *indexFilter
	probe  probe
	loader row.Loader

	// prefix and head are those of the current partition.
	prefix, headRecord []byte
	head               row.Head
	ranges             rangeFinder
	start, end         []byte

	examined int
	// done is set when the visitor wants no more, or with err.
	done bool
	err  error
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// scan runs a read over a cursor. found, if not nil, has a span of dead rows to pass over and gets the longest one met.
func scan(cursor *storage.Cursor, t *table, read *row.Read, found *probe, visit func(*row.Row) bool) error {
	s := scanners.Get().(*scanner)
	s.cursor, s.table, s.read, s.visit = cursor, t, read, visit
	s.examined, s.done, s.err = 0, false, nil
	s.probe.reset(found)
	s.loader.Reset(read.Table, read.Now.Unix())
	if read.Index != nil {
		s.readIndexed()
	} else {
		s.readRows()
	}
	err := cmp.Or(cursor.Err(), s.err, s.loader.Err(), s.ranges.err)
	if s.ranges.cursor != nil {
		err = cmp.Or(s.ranges.cursor.Close(), err)
	}
	s.probe.report(found)
	s.cursor, s.table, s.read, s.visit, s.filter, s.ranges = nil, nil, nil, nil, nil, rangeFinder{}
	scanners.Put(s)
	return err
}

func (s *scanner) fail(err error) { s.done, s.err = true, cmp.Or(s.err, err) }

// spend counts a row, and reports whether the read may go on.
func (s *scanner) spend() bool {
	if s.examined++; s.read.NoWait && s.examined > maxNoWaitRows {
		s.fail(row.ErrWouldWait)
	}
	return !s.done
}

func (s *scanner) readRows() {
	read := s.read
	if read.PartitionKey != nil {
		s.prefix = row.AppendPartition(s.prefix[:0], s.table.ID, read.PartitionKey)
		s.readPartition()
		return
	}
	span := tokenSpan(uint32(s.table.ID), read.Range)
	if bytes.Compare(read.After, span.Start) >= 0 {
		if s.prefix = append(s.prefix[:0], read.After[:row.PartitionSize(read.After)]...); bytes.Compare(s.prefix, span.End) < 0 {
			s.readPartition()
		}
		span.Start = withTag(s.prefix, row.TagEnd)
	}
	if s.table.ClusteringSize == 0 {
		for ok := s.cursor.Seek(span, false); ok && s.spend(); ok = s.cursor.Next() {
			s.onlyRow(s.cursor.Key(), s.cursor.Value())
		}
		return
	}
	for ok := s.cursor.Seek(span, false); ok && s.spend(); {
		ok = s.streamPartition(span.End)
	}
}

// streamPartition reads the partition at whose first key the cursor is, and moves to the first key of the next.
func (s *scanner) streamPartition(end []byte) bool {
	key, ok := s.cursor.Key(), true
	s.prefix = append(s.prefix[:0], key[:row.PartitionSize(key)]...)
	if len(key) == len(s.prefix) {
		s.enter(s.cursor.Value())
		ok = s.cursor.Next()
	} else {
		s.enter(nil)
	}
	inOrder := len(s.read.Slices) == 0 && !s.read.Reverse
	if !inOrder {
		s.readSlices(nil)
	}
	for inOrder && ok && s.isRow(s.cursor.Key()) && s.wantsMore() {
		s.row(s.cursor.Key(), s.cursor.Value())
		ok = s.cursor.Next()
	}
	s.leave()
	if s.done || inOrder && (!ok || !bytes.HasPrefix(s.cursor.Key(), s.prefix)) {
		return ok
	}
	s.start = append(append(s.start[:0], s.prefix...), row.TagEnd)
	return s.cursor.Seek(storage.Span{Start: s.start, End: end}, false)
}

func (s *scanner) isRow(key []byte) bool {
	return len(key) > len(s.prefix) && key[len(s.prefix)] == row.TagRow && bytes.HasPrefix(key, s.prefix)
}

func (s *scanner) wantsMore() bool { return !s.done && !s.loader.Skipped() }

// readPartition reads what the position leaves of the partition at s.prefix.
func (s *scanner) readPartition() {
	resumes := bytes.HasPrefix(s.read.After, s.prefix)
	if s.read.SkipsPartition(s.prefix) || !resumes && bytes.Compare(s.read.After, s.prefix) > 0 {
		return
	}
	if s.table.ClusteringSize == 0 {
		if record, found := s.cursor.Get(s.prefix); found {
			s.onlyRow(s.prefix, record)
		}
		return
	}
	s.fetchHead()
	if resumes {
		s.readSlices(s.read.After)
		return
	}
	s.readSlices(nil)
	s.leave()
}

func (s *scanner) fetchHead() {
	var head []byte
	if s.table.ClusteringSize > 0 && s.table.headed.Load() {
		head, _ = s.cursor.Get(s.prefix)
	}
	s.enter(head)
}

func (s *scanner) enter(head []byte) {
	s.headRecord = append(s.headRecord[:0], head...)
	s.head = row.DecodeHead(head)
	s.loader.Partition(s.prefix, s.headRecord)
	if !s.head.HasRanges {
		return
	}
	if s.ranges.cursor == nil {
		var err error
		if s.ranges.cursor, err = s.cursor.Clone(); err != nil {
			s.head.HasRanges = false
			s.fail(err)
		}
	}
	s.ranges.reset(s.prefix, s.read.Reverse)
}

// leave visits the partition's static cells, if they are wanted and no row has shown them.
func (s *scanner) leave() {
	if s.read.StaticRows && !s.done && !s.loader.Visited() && s.loader.LoadStatics() {
		s.emit()
	}
}

func (s *scanner) emit() {
	if s.filter == nil || s.filter.matches(&s.loader.Row) {
		s.done = !s.loader.Visit(s.visit)
	}
}

// onlyRow visits the row of a table without clustering columns.
func (s *scanner) onlyRow(key, record []byte) {
	if s.loader.Partition(key, nil); s.loader.Load(key, record, row.NoTimestamp) {
		s.emit()
	}
}

// row visits a row of the current partition, and reports whether it is live.
func (s *scanner) row(key, record []byte) bool {
	deleted := s.head.Deleted
	if s.head.HasRanges {
		deleted = max(deleted, s.ranges.over(key[len(s.prefix)+1:]))
	}
	live := s.loader.Load(key, record, deleted)
	if s.spend() && live {
		s.emit()
	}
	return live
}

var wholePartition = []row.Slice{{}}

// readSlices visits the rows of the current partition that come after a key, which may be nil.
func (s *scanner) readSlices(after []byte) {
	slices := s.read.Slices
	if len(slices) == 0 {
		slices = wholePartition
	}
	for i := 0; i < len(slices) && s.wantsMore(); i++ {
		slice := &slices[i]
		if s.read.Reverse {
			slice = &slices[len(slices)-1-i]
		}
		s.start = slice.AppendStart(append(append(s.start[:0], s.prefix...), row.TagRow), s.read.Table)
		s.end = slice.AppendEnd(append(append(s.end[:0], s.prefix...), row.TagRow), s.read.Table)
		single := len(slice.Start.Values) == s.table.ClusteringSize && !slice.Start.Exclusive && !slice.End.Exclusive &&
			bytes.Equal(s.start, s.end[:len(s.end)-1])
		switch {
		case after != nil && s.read.Reverse && bytes.Compare(after, s.end) < 0:
			s.end = append(s.end[:0], after...)
		case after != nil && !s.read.Reverse && bytes.Compare(after, s.start) >= 0:
			s.start = append(append(s.start[:0], after...), 0)
		case single:
			if record, found := s.cursor.Get(s.start); found {
				s.row(s.start, record)
			}
			continue
		}
		s.readSpan(storage.Span{Start: s.start, End: s.end})
	}
}

// readSpan visits the rows in a span of the current partition, without a look at those known to be dead.
func (s *scanner) readSpan(span storage.Span) {
	if s.spend(); bytes.Compare(span.Start, span.End) >= 0 {
		return
	}
	reverse := s.read.Reverse
	s.probe.begin(span, reverse)
	first, second, skips := s.probe.around(span)
	s.walk(first)
	if skips && s.wantsMore() {
		s.probe.skipped()
		s.walk(second)
	}
	if s.wantsMore() {
		s.probe.finish(span)
	}
}

func (s *scanner) walk(span storage.Span) {
	for ok := s.cursor.Seek(span, s.read.Reverse); ok; ok = s.wantsMore() && s.cursor.Next() {
		key := s.cursor.Key()
		s.probe.note(key, s.row(key, s.cursor.Value()))
	}
}
