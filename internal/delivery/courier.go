// Package delivery moves data between tablets, and from outside sources into them, exactly once.
//
// A source is ordered: it numbers what it holds with growing positions. A Courier turns a run of positions into one
// delivery for each tablet that the run touches. The tablet stores the position with the rows, and tells a sender that
// repeats itself where to go on. So any node may send any run again at any time, provided that all before the run has
// been delivered and that packing the same positions gives the same items.
//
// A Service sends the outboxes of the tablets that its node leads, which feed views and finish logged batches.
// Both may be shared between goroutines.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/coordinator"
	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
)

// maxParallel bounds the tablets that one run or one wait deals with at a time.
const maxParallel = 16

// ErrTooLarge refuses a run whose items for one tablet do not fit in one command. Send shorter runs.
var ErrTooLarge = errors.New("the delivery is too large")

// Courier delivers runs.
type Courier struct {
	Coordinator *coordinator.Coordinator
}

// Run is a part of a source, on its way to one keyspace.
type Run struct {
	tablet.Stream
	Keyspace schema.KeyspaceID
	// The run is after From, up to and including To. All up to From must have been delivered.
	From, To uint64
	// Pack returns, in order, the items of the run's positions after the given one. It is called with From, and again only
	// if an earlier sender has brought some tablet further. Calls do not overlap.
	// A tablet with no item is not asked for its position, so items that cancel out must still leave one for their token.
	Pack func(after uint64) ([]tablet.Item, error)
}

// StreamInto returns the stream by which a view moves a source's rows into a table, which may be the view itself.
func StreamInto(target, view *schema.Table, source string) tablet.Stream {
	stream := tablet.Stream{Target: target.ID, View: view.ID, Source: source}
	if target.View != nil {
		stream.Generation = target.View.Generation
	}
	return stream
}

// Deliver returns once every tablet has committed its part of the run. After an error some may have, and the caller
// sends a run from the same position again, which may end anywhere.
func (c Courier) Deliver(ctx context.Context, run Run) error {
	s := &shipment{Courier: c, Run: run, packed: map[uint64][]tablet.Item{}}
	var sending errgroup.Group
	sending.SetLimit(maxParallel)
	spans := c.Coordinator.Spans(run.Keyspace, token.All)
	if len(spans) == 0 {
		return errNoTablets
	}
	for _, span := range spans {
		sending.Go(func() error { return s.send(ctx, span.Range, run.From) })
	}
	return sending.Wait()
}

var errNoTablets = errors.New("the keyspace has no tablets that this node knows of")

// shipment is a run being delivered.
type shipment struct {
	Courier
	Run

	mu sync.Mutex // guards packed, and calls of Pack
	// packed holds the items after each position, by token and within a token in order.
	packed map[uint64][]tablet.Item
}

func (s *shipment) items(tokens token.Range, after uint64) (items []tablet.Item, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items, known := s.packed[after]
	if !known {
		if items, err = s.Pack(after); err != nil {
			return nil, err
		}
		items = sortedByToken(items)
		s.packed[after] = items
	}
	above := func(t token.Token) int {
		return sort.Search(len(items), func(i int) bool { return items[i].Token() > t })
	}
	return items[above(tokens.Start):above(tokens.End)], nil
}

// sortedByToken keeps the order within a partition, from which lists and Kafka rows take their places and timestamps.
func sortedByToken(items []tablet.Item) []tablet.Item {
	type place struct {
		token token.Token
		index int
	}
	places, sorted := make([]place, len(items)), make([]tablet.Item, len(items))
	for i, item := range items {
		places[i] = place{item.Token(), i}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.token != b.token {
			return cmp.Compare(a.token, b.token)
		}
		return a.index - b.index
	})
	for i, p := range places {
		sorted[i] = items[p.index]
	}
	return sorted
}

// send delivers to a range that was one tablet's when the routing was read.
func (s *shipment) send(ctx context.Context, tokens token.Range, from uint64) error {
	for from < s.To {
		items, err := s.items(tokens, from)
		if err != nil || len(items) == 0 {
			return err
		}
		receipt, err := s.execute(ctx, s.Keyspace, &tablet.Delivery{Stream: s.Stream, Range: tokens, From: from, To: s.To, Items: items})
		if err != nil {
			return err
		}
		if split := receipt.Range.End; split < tokens.End {
			left, right := token.Range{Start: tokens.Start, End: split}, token.Range{Start: split, End: tokens.End}
			return cmp.Or(s.send(ctx, left, from), s.send(ctx, right, from))
		}
		if receipt.Range != tokens {
			return tablet.ErrWrongRange
		}
		from = receipt.Position
	}
	return nil
}

func (c Courier) execute(ctx context.Context, keyspace schema.KeyspaceID, d *tablet.Delivery) (tablet.Receipt, error) {
	command := d.Command()
	if len(command) > multiraft.MaxCommandBytes {
		return tablet.Receipt{}, ErrTooLarge
	}
	data, err := c.Coordinator.Execute(ctx, keyspace, d.Range.Start+1, command)
	if err != nil {
		return tablet.Receipt{}, err
	}
	return tablet.DecodeReceipt(data)
}

// Checkpoint records that a source which cannot remember it has been delivered up to a position, and returns the highest
// position so recorded. With 0 it only asks where a new sender may start. It need not be called after every run.
func (c Courier) Checkpoint(ctx context.Context, keyspace schema.KeyspaceID, stream tablet.Stream, delivered uint64) (uint64, error) {
	// The record is the position of an empty stream in the first tablet, which stays the first when it splits.
	stream.Source += "\x00checkpoint"
	d := &tablet.Delivery{Stream: stream, Range: token.All, From: max(delivered, 1) - 1, To: delivered}
	for {
		receipt, err := c.execute(ctx, keyspace, d)
		if err != nil || receipt.Position >= delivered {
			return receipt.Position, err
		}
		d.Range = receipt.Range
	}
}
