package files_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// randomTable makes up columns of all types, and values that are hard to write down.
type randomTable struct {
	*rand.Rand
	// tame keeps to values that Parquet has types for, so that those are tried too.
	tame      bool
	userTypes []*cqltype.Type
	columns   []sqltype.Column
	rows      [][][]byte
}

func newRandomTable(seed uint64) *randomTable {
	r := &randomTable{Rand: rand.New(rand.NewPCG(seed, 0)), tame: seed%2 == 0, columns: []sqltype.Column{{Name: "id", Type: cqltype.Int}}}
	add := func(t *cqltype.Type) {
		r.columns = append(r.columns, sqltype.Column{Name: fmt.Sprintf(pick(r, "c%d", "Col %d", `a,"%d`), len(r.columns)), Type: t})
	}
	for _, t := range cqltype.Scalars() {
		if t.Kind != cqltype.KindCounter {
			add(t)
		}
	}
	for range 10 {
		add(r.anyType(3).Unfreeze())
	}
	for id := range int32(12) {
		row := [][]byte{cqltype.EncodeInt(id)}
		for _, column := range r.columns[1:] {
			row = append(row, r.valueOrNull(column.Type))
		}
		r.rows = append(r.rows, row)
	}
	return r
}

func pick[T any](r *randomTable, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *randomTable) anyType(depth int) *cqltype.Type {
	if depth == 0 || r.IntN(4) == 0 {
		for {
			if t := pick(r, cqltype.Scalars()...); t.Kind != cqltype.KindCounter {
				return t
			}
		}
	}
	a, b := r.anyType(depth-1), r.anyType(depth-1)
	switch shape := r.IntN(6); {
	case shape == 0 && !a.Contains(cqltype.KindDuration):
		return cqltype.SetOf(a).Freeze()
	case shape == 1 && !a.Contains(cqltype.KindDuration):
		return cqltype.MapOf(a, b).Freeze()
	case shape == 2:
		return cqltype.TupleOf(a, b)
	case shape == 3:
		return cqltype.VectorOf(cqltype.Float, 1+r.IntN(3))
	case shape == 4:
		r.userTypes = append(r.userTypes, &cqltype.Type{
			Kind: cqltype.KindUser, Frozen: true, Keyspace: "ks", Name: fmt.Sprint("u", r.Uint64()),
			Fields: []string{"x", pick(r, "X", "Second one")}, Elems: []*cqltype.Type{a, b},
		})
		return r.userTypes[len(r.userTypes)-1]
	}
	return cqltype.ListOf(a).Freeze()
}

func (r *randomTable) valueOrNull(t *cqltype.Type) []byte {
	if r.IntN(5) == 0 {
		return nil
	}
	return r.value(t)
}

func (r *randomTable) value(t *cqltype.Type) []byte {
	var parts [][]byte
	switch {
	case t.IsScalar():
		return r.scalar(t)
	case t.Kind == cqltype.KindTuple || t.Kind == cqltype.KindUser:
		parts = [][]byte{r.valueOrNull(t.Elems[0]), r.valueOrNull(t.Elems[1])}
	default:
		for i := range len(t.Elems) * max(t.Dimension, r.IntN(4)*(1-min(t.Dimension, 1))) {
			parts = append(parts, r.value(t.PartType(i)))
		}
	}
	return t.Pack(nil, t.Sort(parts))
}

func (r *randomTable) bytes(size int) []byte {
	value := make([]byte, size)
	for i := range value {
		value[i] = byte(r.Uint32())
	}
	return value
}

func (r *randomTable) scalar(t *cqltype.Type) []byte {
	wild := !r.tame && r.IntN(2) == 0
	either := func(tame, other int64) int64 { return map[bool]int64{false: tame, true: other}[wild] }
	switch t.Kind {
	case cqltype.KindText, cqltype.KindASCII:
		var text strings.Builder
		for range r.IntN(4) {
			text.WriteString(pick(r, `\`, `\N`, `"`, ",", ";", "\n", "\r\n", "\r", "\t", " ", "\x00", "NULL", "null", `="1"`, "007", "{", "id",
				map[bool]string{true: "é😀\uFEFF\u00a0"}[t.Kind == cqltype.KindText]))
		}
		return append([]byte{}, text.String()...)
	case cqltype.KindBlob:
		return r.bytes(r.IntN(5))
	case cqltype.KindBoolean:
		return cqltype.EncodeBool(r.IntN(2) == 0)
	case cqltype.KindDouble:
		return cqltype.EncodeDouble(pick(r, math.Float64frombits(r.Uint64()), math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1.234))
	case cqltype.KindFloat:
		return cqltype.EncodeFloat(pick(r, math.Float32frombits(r.Uint32()), float32(math.Inf(1)), 0.1))
	case cqltype.KindVarint:
		return cqltype.EncodeVarint(cqltype.DecodeVarint(r.bytes(1 + r.IntN(int(either(15, 30))))))
	case cqltype.KindDecimal:
		unscaled := pick(r, big.NewInt(1470), big.NewInt(0), cqltype.DecodeVarint(r.scalar(cqltype.Varint)))
		return cqltype.BigDecimal{Unscaled: unscaled, Scale: int32(either(3, r.Int64N(100)-50))}.Encode()
	case cqltype.KindTimestamp:
		return cqltype.EncodeBigint(either(r.Int64N(8e12)-4e12, int64(r.Uint64())>>r.IntN(20)))
	case cqltype.KindDate:
		return cqltype.EncodeDate(int32(either(r.Int64N(2e5)-1e5, int64(int32(r.Uint32())>>r.IntN(14)))))
	case cqltype.KindTime:
		return cqltype.EncodeBigint(r.Int64N(86400e6)*1000 + either(0, r.Int64N(1000)))
	case cqltype.KindDuration:
		sign := pick[int32](r, 1, -1, 0)
		return cqltype.Interval{Months: sign * r.Int32N(40), Days: sign * r.Int32N(40), Nanos: int64(sign) * r.Int64()}.Encode()
	case cqltype.KindInet:
		return r.bytes(pick(r, 4, 16))
	case cqltype.KindTimeUUID:
		value := r.bytes(16)
		value[6] = value[6]&0xf | 0x10
		return value
	}
	return r.bytes(t.FixedSize())
}
