package sqlview

import (
	"context"
	"slices"
	"time"

	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/tally"
)

// Pack returns the items that some inputs make in the Holder, which must not be a stream.
func (p *Program) Pack(ctx context.Context, inputs []Input, reject Reject) ([]tablet.Item, error) {
	results, err := p.Project(ctx, inputs, reject)
	if err != nil {
		return nil, err
	}
	return p.PackResults(inputs, results, reject), nil
}

// PackResults is Pack for a caller that has the results of the projection.
func (p *Program) PackResults(inputs []Input, results []Result, reject Reject) []tablet.Item {
	k := packer{Program: p, key: make([][]byte, len(p.Holder.PrimaryKey())), groups: map[string]*tally.Change{}, now: time.Now()}
	for _, output := range p.query.Outputs {
		if output.Aggregate != schema.NoAggregate {
			k.aggregates = append(k.aggregates, output)
		}
	}
	for _, result := range results {
		switch key, err := k.keyOf(result); {
		case err != nil:
			reject(result.Input, err)
		case p.query.Grouped:
			k.count(key, result, inputs[result.Input].Weight)
		default:
			k.write(key, result, inputs[result.Input].Weight)
		}
	}
	// A change that cancels out keeps its item: an earlier sender may have delivered the half that it cancels.
	for i := range k.items {
		if change := k.groups[string(k.items[i].Key)]; change != nil && !change.IsEmpty() {
			k.items[i].Change = change.AppendTo(nil)
		}
	}
	return k.items
}

type packer struct {
	*Program
	aggregates []schema.ViewOutput
	now        time.Time

	// key holds the primary key of the current result.
	key, arguments [][]byte
	builder        row.Builder
	groups         map[string]*tally.Change
	items          []tablet.Item
}

// keyOf returns the key of a result's row. Only a view's own table can have null in its keys.
func (k *packer) keyOf(result Result) ([]byte, error) {
	for i, column := range k.Columns {
		switch value := result.Values[i]; {
		case !column.IsKey():
		case value == nil && k.Holder.View == nil:
			return nil, cqlerr.Invalidf("Invalid null value for %s, which is part of the primary key of %s", column.Name, k.Holder)
		case value == nil && column.Kind == schema.PartitionKey:
			k.key[column.Ordinal] = row.NullKey
		case column.Kind == schema.PartitionKey && !column.Type.KeyKeepsValue():
			// The scale that SQL gives a decimal depends on the rest of the batch, and must not move the row to another token.
			k.key[column.Ordinal], _, _ = column.Type.DecodeKey(nil, column.Type.AppendKey(nil, value, false), false)
		default:
			k.key[column.Ordinal] = value
		}
	}
	if err := restrict.CheckKeySize(k.key...); err != nil {
		return nil, err
	}
	return row.AppendKey(nil, k.Holder, k.key), nil
}

func (k *packer) count(key []byte, result Result, weight tally.Weight) {
	change := k.groups[string(key)]
	if change == nil {
		change = tally.NewChange(slices.Clone(k.key), k.aggregates)
		k.groups[string(key)] = change
		k.items = append(k.items, tablet.Item{Kind: tablet.Tally, Key: key})
	}
	k.arguments = k.arguments[:0]
	for i, column := range k.Columns {
		if !column.IsKey() {
			k.arguments = append(k.arguments, result.Values[i])
		}
	}
	change.Add(weight, k.aggregates, k.arguments)
}

func (k *packer) write(key []byte, result Result, weight tally.Weight) {
	b := &k.builder
	b.Begin(k.Holder, row.PartitionKeyOf(key))
	b.Stamp(0, k.Holder.DefaultTTL, k.now)
	b.Row(k.key[k.Holder.PartitionKeySize:])
	if weight == tally.Leaves {
		b.DeleteRow()
	} else {
		b.Marker()
		for i, column := range k.Columns {
			if !column.IsKey() {
				b.Set(column, result.Values[i])
			}
		}
	}
	k.items = append(k.items, tablet.Item{Kind: tablet.WriteInOrder, Key: b.Finish()})
}
