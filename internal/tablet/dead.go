package tablet

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// A queue is read from its head, behind which lie the tombstones of all that it ever held. They must be kept until
// they may be purged, so each replica remembers, in memory, a span of dead rows that reads of the partition pass over.
const (
	minDeadRows          = 32
	maxWatchedPartitions = 4096
)

// deadSpan is a run of keys among which no row is live, from some second on.
type deadSpan struct {
	storage.Span
	// anchor is a dead row in the span. A write splits the span, and the part with the anchor is kept.
	anchor []byte
	since  int64
}

func (d *deadSpan) isEmpty() bool { return bytes.Compare(d.Start, d.End) >= 0 }

// cut shrinks the span so that it has no key from low to high.
func (d *deadSpan) cut(low, high []byte) {
	switch {
	case bytes.Compare(high, d.Start) < 0 || bytes.Compare(low, d.End) >= 0:
	case bytes.Compare(high, d.anchor) < 0:
		d.Start = append(bytes.Clone(high), 0)
	default:
		d.End = bytes.Clone(low)
	}
}

// probe follows a read, to find the longest run of dead rows that it goes through.
type probe struct {
	// known is the span that the read may pass over, and found the longest that it has met.
	known, found deadSpan
	foundRows    int
	// low and high bound the rows written since the read's cursor was opened. deadSpans.mu guards them.
	low, high []byte

	// The current run began at edge, and has gone through rows dead rows up to last.
	edge, last  []byte
	rows        int
	reverse     bool
	includesOld bool
}

func (p *probe) isWorthKeeping() bool { return p.foundRows >= minDeadRows }

func (p *probe) reset(from *probe) {
	p.known, p.found, p.foundRows, p.rows = deadSpan{}, deadSpan{}, 0, 0
	if from != nil {
		p.known = from.known
	}
}

func (p *probe) report(to *probe) {
	if p.rows >= minDeadRows {
		p.endRun(p.last)
	}
	if to != nil {
		to.found, to.foundRows = p.found, p.foundRows
	}
}

func (p *probe) begin(span storage.Span, reverse bool) {
	p.reverse, p.rows, p.includesOld = reverse, 0, false
	if p.edge = append(p.edge[:0], span.Start...); reverse {
		p.edge = append(p.edge[:0], span.End...)
	}
}

// around returns the parts of a span that are on each side of the known one, in the order of the read.
func (p *probe) around(span storage.Span) (first, second storage.Span, overlaps bool) {
	if p.known.isEmpty() || bytes.Compare(p.known.Start, span.End) >= 0 || bytes.Compare(span.Start, p.known.End) >= 0 {
		return span, second, false
	}
	first, second = storage.Span{Start: span.Start, End: p.known.Start}, storage.Span{Start: p.known.End, End: span.End}
	if p.reverse {
		return second, first, true
	}
	return first, second, true
}

// skipped adds the known span to the current run.
func (p *probe) skipped() { p.includesOld = true }

func (p *probe) note(key []byte, live bool) {
	if !live {
		p.rows, p.last = p.rows+1, append(p.last[:0], key...)
		return
	}
	if p.rows > 0 {
		p.endRun(key)
	}
	if p.edge, p.includesOld = append(p.edge[:0], key...), false; !p.reverse {
		p.edge = append(p.edge, 0)
	}
}

// endRun ends the current run just short of a key.
func (p *probe) endRun(key []byte) {
	if p.reverse {
		key = append(slices.Clip(key), 0)
	}
	p.keepRun(key)
}

// finish ends the current run with the span.
func (p *probe) finish(span storage.Span) {
	if p.reverse {
		p.keepRun(span.Start)
	} else {
		p.keepRun(span.End)
	}
}

func (p *probe) keepRun(limit []byte) {
	rows := p.rows
	if p.rows = 0; p.includesOld && rows > 0 {
		rows += 1 << 30
	}
	if rows < minDeadRows || rows <= p.foundRows {
		return
	}
	start, end := bytes.Clone(p.edge), bytes.Clone(limit)
	if p.reverse {
		start, end = end, start
	}
	if p.includesOld {
		start = slices.MinFunc([][]byte{start, p.known.Start}, bytes.Compare)
		end = slices.MaxFunc([][]byte{end, p.known.End}, bytes.Compare)
	}
	p.found, p.foundRows = deadSpan{Span: storage.Span{Start: start, End: end}, anchor: bytes.Clone(p.last)}, rows
}

type watchedPartition struct {
	dead   deadSpan
	probes []*probe
}

// deadSpans holds the dead spans of a tablet.
type deadSpans struct {
	// any spares reads and writes the lock while nothing is watched.
	any        atomic.Bool
	mu         sync.Mutex // guards partitions and all that is in them
	partitions map[string]*watchedPartition
}

func (d *deadSpans) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, watched := range d.partitions {
		watched.dead = deadSpan{}
	}
	d.partitions = nil
	d.any.Store(false)
}

func partitionOf(read *row.Read) []byte {
	return row.AppendPartition(nil, read.Table.ID, read.PartitionKey)
}

func (d *deadSpans) watch(read *row.Read) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.partitions == nil {
		d.partitions = map[string]*watchedPartition{}
	}
	for prefix, evicted := range d.partitions {
		if len(d.partitions) < maxWatchedPartitions {
			break
		}
		evicted.dead = deadSpan{}
		delete(d.partitions, prefix)
	}
	if prefix := string(partitionOf(read)); d.partitions[prefix] == nil {
		d.partitions[prefix] = new(watchedPartition)
	}
	d.any.Store(true)
}

func (d *deadSpans) watching(read *row.Read) *watchedPartition {
	if !d.any.Load() || read.PartitionKey == nil || read.Table.ClusteringSize == 0 {
		return nil
	}
	prefix := partitionOf(read)
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.partitions[string(prefix)]
}

// beginProbe runs between batches, along with the opening of the read's cursor. Each write is then either
// seen by the cursor, and has cut the known span, or is noted in the probe.
func (d *deadSpans) beginProbe(watched *watchedPartition, now int64) *probe {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := &probe{known: deadSpan{since: now}}
	if now >= watched.dead.since {
		p.known.Span = watched.dead.Span
	}
	watched.probes = append(watched.probes, p)
	return p
}

func (d *deadSpans) endProbe(watched *watchedPartition, p *probe) {
	d.mu.Lock()
	defer d.mu.Unlock()
	watched.probes = slices.DeleteFunc(watched.probes, func(other *probe) bool { return other == p })
	if p.low != nil {
		p.found.cut(p.low, p.high)
	}
	// A partition that is no longer watched hears of no writes, so it must keep no span.
	if !p.found.isEmpty() && d.partitions[string(p.found.Start[:row.PartitionSize(p.found.Start)])] == watched {
		watched.dead, watched.dead.since = p.found, p.known.since
	}
}

// noteWrite runs in the batch that merges a record into a row.
func (d *deadSpans) noteWrite(key, record []byte) {
	if !d.any.Load() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	watched := d.partitions[string(key[:row.PartitionSize(key)])]
	if watched == nil {
		return
	}
	if summary, err := row.Summarize(record); err == nil && !summary.HasValues {
		return
	}
	watched.dead.cut(key, key)
	for _, p := range watched.probes {
		if p.low == nil || bytes.Compare(key, p.low) < 0 {
			p.low = append(p.low[:0], key...)
		}
		if bytes.Compare(key, p.high) > 0 {
			p.high = append(p.high[:0], key...)
		}
	}
}
