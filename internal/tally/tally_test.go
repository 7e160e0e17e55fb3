package tally

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

type memoryStore map[string][]byte

func (m memoryStore) Get(key []byte) []byte { return m[string(key)] }

func (m memoryStore) Set(key, value []byte) {
	if m[string(key)] = value; value == nil {
		delete(m, string(key))
	}
}

func (m memoryStore) Edge(start, end []byte, last bool) (value []byte) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key >= string(start) && key < string(end) && (last || value == nil) {
			value = m[key]
		}
	}
	return value
}

// everyAggregate returns a table of doubles with a column for each aggregate, whose id is the aggregate's number.
func everyAggregate() (table *schema.Table, outputs []schema.ViewOutput) {
	table = new(schema.Table)
	for aggregate := schema.Count; aggregate <= schema.Maximum; aggregate++ {
		table.Columns = append(table.Columns, &schema.Column{ID: schema.ColumnID(aggregate), Type: cqltype.Double})
		outputs = append(outputs, schema.ViewOutput{Column: schema.ColumnID(aggregate), Type: cqltype.Double, Aggregate: aggregate})
	}
	return table, outputs
}

func recompute(values []float64) []float64 {
	if len(values) == 0 {
		return nil
	}
	exact, infinite := new(big.Rat), 0.0
	for _, value := range values {
		if math.IsInf(value, 0) {
			infinite = value
		} else {
			exact.Add(exact, new(big.Rat).SetFloat64(value))
		}
	}
	total, _ := exact.Float64()
	mean, _ := exact.Quo(exact, big.NewRat(int64(len(values)), 1)).Float64()
	distinct := slices.Compact(slices.Sorted(slices.Values(values)))
	return []float64{
		float64(len(values)), float64(len(distinct)), total + infinite, mean + infinite, slices.Min(values), slices.Max(values),
	}
}

func TestChangesEqualRecomputation(t *testing.T) {
	table, outputs := everyAggregate()
	rapid.Check(t, func(t *rapid.T) {
		store := memoryStore{}
		var held, lasting []float64
		for range 20 {
			change := NewChange(nil, outputs)
			for range rapid.IntRange(1, 3).Draw(t, "rows") {
				value := rapid.SampledFrom([]float64{1, 0.1, -3, 1e20, -1e20, 5e-324, math.Inf(1)}).Draw(t, "value")
				weight := rapid.SampledFrom([]Weight{Leaves, Leaves, Joins, Leaves, Joins, Leaves, JoinsForGood}).Draw(t, "weight")
				switch {
				case weight == Joins:
					held = append(held, value)
				case weight == JoinsForGood:
					lasting = append(lasting, value)
				case len(held) == 0:
					continue
				default:
					value, held = held[0], held[1:]
				}
				change.Add(weight, outputs, slices.Repeat([][]byte{cqltype.EncodeDouble(value)}, len(outputs)))
			}
			sent, err := DecodeChange(change.AppendTo(nil))
			if err != nil {
				t.Fatal(err)
			}
			var got []float64
			exists, err := sent.Apply(store, table, func(_ *schema.Column, value []byte) { got = append(got, cqltype.DecodeFloat(value)) })
			if want := recompute(slices.Concat(held, lasting)); err != nil || !slices.Equal(got, want) || exists != (len(store) > 0) {
				t.Fatalf("%v and %v gave %v, want %v; %d keys stored, error %v", held, lasting, got, want, len(store), err)
			}
		}
	})
}

func FuzzDecodeChange(f *testing.F) {
	_, outputs := everyAggregate()
	seed := NewChange([][]byte{{1}}, outputs)
	seed.Add(Joins, outputs, slices.Repeat([][]byte{cqltype.EncodeDouble(0.1)}, len(outputs)))
	f.Add(seed.AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if change, err := DecodeChange(data); err == nil {
			if _, err := DecodeChange(change.AppendTo(nil)); err != nil {
				t.Error(err)
			}
		}
	})
}
