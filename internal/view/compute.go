package view

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/delivery"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/tally"
	"github.com/mantodb/manto/internal/view/sqlview"
)

// compute keeps a view in SQL: a change is the old row leaving and the new one joining.
func (s *Service) compute(ctx context.Context, changes delivery.Changes) error {
	current := s.cluster.Schema()
	if target := changes.View.View.Query.Target; target != nil && uint32(target.ID) <= current.LastID && current.Resolve(*target) == nil {
		return nil // The target has gone with its keyspace.
	}
	program, err := s.compiler.Compile(current, changes.Base, changes.View)
	if err != nil {
		return err
	}
	var omitted omissions
	defer s.report(changes.View, &omitted)
	if program.Holder.IsStream() {
		return s.produce(ctx, program, changes, &omitted)
	}
	return s.Courier.Deliver(ctx, delivery.Run{
		Stream: delivery.StreamInto(program.Holder, changes.View, changes.Source), Keyspace: program.Holder.KeyspaceID,
		From: changes.From, To: changes.To(),
		Pack: func(after uint64) ([]tablet.Item, error) {
			inputs, err := inputsOf(changes.After(after), changes.Base, program.Inputs)
			if err != nil {
				return nil, err
			}
			return program.Pack(ctx, inputs, omitted.note)
		},
	})
}

// produce sends each new state of a row to a stream, which has no way to take back an old one.
func (s *Service) produce(ctx context.Context, program *sqlview.Program, changes delivery.Changes, omitted *omissions) error {
	if s.sink == nil {
		return fmt.Errorf("this node cannot write to %s", program.Holder)
	}
	return s.sink.Send(ctx, program, changes, func(after uint64) ([]sqlview.Result, error) {
		inputs, err := inputsOf(changes.After(after), changes.Base, program.Inputs)
		if err != nil {
			return nil, err
		}
		inputs = slices.DeleteFunc(inputs, func(input sqlview.Input) bool { return input.Weight == tally.Leaves })
		return program.Project(ctx, inputs, omitted.note)
	})
}

// inputsOf passes over changes to columns that the view does not read.
func inputsOf(entries []tablet.Entry, base *schema.Table, columns []*schema.Column) (inputs []sqlview.Input, err error) {
	var reader row.PageReader
	add := func(page row.Page, weight tally.Weight) error {
		_, err := reader.Visit(page, base, func(r *row.Row) bool {
			values := make([][]byte, len(columns), len(columns)+1)
			for i, column := range columns {
				values[i] = bytes.Clone(r.Value(column.Ordinal))
			}
			inputs = append(inputs, sqlview.Input{Values: values, Weight: weight})
			return true
		})
		return err
	}
	same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	for _, entry := range entries {
		before, after := entry.Change()
		start := len(inputs)
		if err := cmp.Or(add(before, tally.Leaves), add(after, tally.Joins)); err != nil {
			return nil, err
		}
		if len(inputs) == start+2 && slices.EqualFunc(inputs[start].Values, inputs[start+1].Values, same) {
			inputs = inputs[:start]
		}
	}
	return inputs, nil
}
