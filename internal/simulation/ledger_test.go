package simulation

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

const (
	lists = 7
	// A counter holds a digit of digitBits for each of its numbers, so that its value tells how often each was added.
	digitBits        = 3
	digitsPerCounter = 5
	rowBytes         = 300
)

// ledger is a table to which distinct numbers are added, each of which must end up there once at most.
type ledger struct {
	table *schema.Table
	// encode returns the key of a number, and the change that adds it.
	encode func(number int) (key int, change func(*row.Builder, *schema.Column))
	// decode returns the numbers in a row, in their order.
	decode func(key int, value []byte) []int
	// ordered is set if a row's numbers can only grow at the end.
	ordered bool

	mu      sync.Mutex
	entries []entry
	longest map[int][]int
}

type entry struct {
	fate fate
	// due is the time after which every read must show the number.
	due int64
}

func newLedgers(s *schema.Schema) []*ledger {
	return []*ledger{{
		table: s.Table(keyspaceName, "rows"),
		encode: func(number int) (int, func(*row.Builder, *schema.Column)) {
			return number, func(b *row.Builder, v *schema.Column) { b.Set(v, make([]byte, rowBytes)) }
		},
		decode: func(key int, _ []byte) []int { return []int{key} },
	}, {
		table: s.Table(keyspaceName, "counters"),
		encode: func(number int) (int, func(*row.Builder, *schema.Column)) {
			delta := int64(1) << (number % digitsPerCounter * digitBits)
			return number / digitsPerCounter, func(b *row.Builder, v *schema.Column) { b.Increment(v, delta) }
		},
		decode: func(key int, value []byte) (numbers []int) {
			for number, sum := key*digitsPerCounter, binary.BigEndian.Uint64(value); sum != 0; number, sum = number+1, sum>>digitBits {
				numbers = append(numbers, slices.Repeat([]int{number}, int(sum%(1<<digitBits)))...)
			}
			return numbers
		},
	}, {
		table: s.Table(keyspaceName, "lists"), ordered: true, longest: map[int][]int{},
		encode: func(number int) (int, func(*row.Builder, *schema.Column)) {
			list := cqltype.AppendElement(encodeInt(1), encodeInt(number))
			return number % lists, func(b *row.Builder, v *schema.Column) { b.Add(v, list) }
		},
		decode: func(_ int, value []byte) (numbers []int) {
			for element := range slices.Chunk(value[4:], 8) {
				numbers = append(numbers, decodeInt(element[4:]))
			}
			return numbers
		},
	}}
}

func (l *ledger) issue(count int) (numbers []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range count {
		numbers, l.entries = append(numbers, len(l.entries)), append(l.entries, entry{due: math.MaxInt64})
	}
	return numbers
}

func (l *ledger) add(w *row.Write, number int) {
	key, change := l.encode(number)
	mutate(w, l.table, key, change)
}

func (l *ledger) settle(numbers []int, result fate, level consistency.Level, now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if level.NeedsOneReplica() {
		now = math.MaxInt64 - 1 // It may be pending until the end.
	}
	for _, number := range numbers {
		if l.entries[number].fate = result; result == acknowledged {
			l.entries[number].due = min(l.entries[number].due, now)
		}
	}
}

// rowNumbers is what a scan found in one row.
type rowNumbers struct {
	key     int
	numbers []int
}

func (l *ledger) scan(ctx context.Context, reader row.Reader, pageRows int) (found []rowNumbers, err error) {
	read := &row.Read{Table: l.table, Range: token.All, Now: time.Now(), Limit: pageRows}
	err = reader.Read(ctx, read, consistency.Quorum, func(r *row.Row) bool {
		key := decodeInt(r.Value(0))
		found = append(found, rowNumbers{key, l.decode(key, r.Value(1))})
		return true
	})
	return found, err
}

// check judges a scan that was called and returned at the given times.
func (l *ledger) check(t *testing.T, found []rowNumbers, called, returned int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := make([]int, len(l.entries))
	for _, r := range found {
		for _, number := range r.numbers {
			counts[number]++
		}
		if !l.ordered {
			continue
		}
		known := l.longest[r.key]
		if shared := min(len(known), len(r.numbers)); !slices.Equal(known[:shared], r.numbers[:shared]) {
			t.Errorf("%s: row %d was both %v and %v", l.table, r.key, known, r.numbers)
		} else if shared == len(known) {
			l.longest[r.key] = r.numbers
		}
	}
	for number, count := range counts {
		switch e := &l.entries[number]; {
		case t.Failed():
		case count > 1:
			t.Errorf("%s has %d %d times", l.table, number, count)
		case count == 1 && e.fate == refused:
			t.Errorf("%s has %d, which was refused", l.table, number)
		case count == 0 && e.due < called:
			t.Errorf("%s lacks %d, which was acknowledged or seen at %d, in a read from %d on", l.table, number, e.due, called)
		case count == 1:
			e.due = min(e.due, returned)
		}
	}
}
