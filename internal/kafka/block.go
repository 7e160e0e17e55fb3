package kafka

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/tally"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// sendBlock delivers what a lane has gathered, and empties it.
func (s *session) sendBlock(ctx context.Context, l *lane) (err error) {
	defer s.recoverInto(&err)
	err = s.send(ctx, l, l.block)
	clear(l.block)
	l.block = l.block[:0]
	return err
}

func (s *session) send(ctx context.Context, l *lane, messages []*kgo.Record) (err error) {
	to := positionAfter(messages[len(messages)-1])
	after := func(reached uint64) *block {
		rest := messages
		for len(rest) > 0 && positionAfter(rest[0]) <= position(reached) {
			rest = rest[1:]
		}
		return &block{session: s, lane: l, messages: rest}
	}
	if holder := s.program.Holder; holder.IsStream() {
		err = s.sendOn(ctx, s.program, l.stream, uint64(l.delivered), uint64(to), func(reached uint64) ([]sqlview.Result, error) {
			return after(reached).results(ctx)
		})
	} else {
		err = s.config.Views.Courier.Deliver(ctx, delivery.Run{
			Stream: l.stream, Keyspace: holder.KeyspaceID, From: uint64(l.delivered), To: uint64(to),
			Pack: func(reached uint64) ([]tablet.Item, error) { return after(reached).items(ctx) },
		})
	}
	if half := len(messages) / 2; errors.Is(err, delivery.ErrTooLarge) && half > 0 {
		if err := s.send(ctx, l, messages[:half]); err != nil {
			return err
		}
		return s.send(ctx, l, messages[half:])
	} else if errors.Is(err, delivery.ErrTooLarge) {
		b := after(0)
		b.reject(messages[0], s.view, errors.New("its rows are too large to store"))
		err = b.setAside(ctx)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.delivered, l.next = to, to.offset()
	}
	return err
}

// block is a run of one partition's messages being turned into a view's rows.
type block struct {
	*session
	lane     *lane
	messages []*kgo.Record

	inputs []sqlview.Input
	// origins holds the message of each input.
	origins []*kgo.Record
	letters []deadLetter
}

// items, like results, stores the block's dead letters before it returns. They are keyed by offset, so a repeat changes nothing.
func (b *block) items(ctx context.Context) ([]tablet.Item, error) {
	results, err := b.project(ctx)
	if err != nil {
		return nil, err
	}
	items := b.program.PackResults(b.inputs, results, b.rejectInput)
	return items, b.setAside(ctx)
}

func (b *block) results(ctx context.Context) ([]sqlview.Result, error) {
	results, err := b.project(ctx)
	if err != nil {
		return nil, err
	}
	return results, b.setAside(ctx)
}

func (b *block) project(ctx context.Context) ([]sqlview.Result, error) {
	if err := b.decodeAll(); err != nil {
		return nil, err
	}
	results, err := b.program.Project(ctx, b.inputs, b.rejectInput)
	if b.program.Holder.HasEngine(schema.MergeTree) && !b.view.View.Query.Grouped {
		b.identify(results)
	}
	return results, err
}

func (b *block) decodeAll() error {
	columns := b.program.Inputs
	b.inputs, b.origins = make([]sqlview.Input, 0, len(b.messages)), make([]*kgo.Record, 0, len(b.messages))
	// Each row has room for one more value, which the projection adds.
	values := make([][]byte, 0, len(b.messages)*(len(columns)+1))
	var rows [][][]byte
	for _, message := range b.messages {
		var fault, err error
		switch rows, fault, err = decode(b.lane.decoder, rows[:0], message); {
		case err != nil:
			return err
		case fault != nil && b.settings.ErrorMode == ToView:
			rows = append(rows, b.lane.decoder.Blank())
		case fault != nil:
			b.reject(message, nil, fault)
		}
		for _, declared := range rows {
			start := len(values)
			for _, column := range columns {
				values = append(values, valueOf(column, declared, message, fault))
			}
			values = append(values, nil)
			b.inputs = append(b.inputs, sqlview.Input{Values: values[start : len(values)-1 : len(values)], Weight: tally.JoinsForGood})
			b.origins = append(b.origins, message)
		}
	}
	return nil
}

// identify keys the rows of a MergeTree by their place in the stream, so that a repeated block makes the same rows.
func (b *block) identify(results []sqlview.Result) {
	key := slices.IndexFunc(b.program.Columns, (*schema.Column).IsKey)
	var previous *kgo.Record
	var place []byte
	for count, i := 0, 0; i < len(results); count, i = count+1, i+1 {
		if message := b.origins[results[i].Input]; message != previous {
			previous, count = message, 0
		}
		place = fmt.Appendf(place[:0], "%s %d %d %d", b.lane.stream.Source, b.lane.stream.View, positionAfter(previous), count)
		digest := md5.Sum(place)
		results[i].Values[key] = digest[:]
	}
}

func (b *block) rejectInput(input int, cause error) { b.reject(b.origins[input], b.view, cause) }

// reject names the view if the message is sound but the view cannot use it.
func (b *block) reject(message *kgo.Record, by *schema.Table, cause error) {
	b.letters = append(b.letters, deadLetter{message, by, cause})
}
