package cqltype

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
)

// A key opens with one of these tags. docs/storage.md describes what follows.
const (
	tagEnd byte = iota + 1
	tagNull
	tagEmpty
	tagPresent
)

// Signs of a decimal's key.
const (
	signNegative byte = iota
	signZero
	signPositive
)

const (
	// longVarint in place of a varint's length says that four bytes of length follow.
	longVarint = 0x7f
	// exponentSize holds a decimal's exponent, which may pass 32 bits, once exponentBias is added.
	exponentSize = 5
	exponentBias = 1 << 39
	// plainZeros is how many trailing zeros a whole number gets back when its key is decoded, in place of an exponent.
	plainZeros = 38
)

// ErrBadKey reports bytes that AppendKey cannot have written.
var ErrBadKey = errors.New("malformed key")

func presence(value []byte) byte {
	switch {
	case value == nil:
		return tagNull
	case len(value) == 0:
		return tagEmpty
	}
	return tagPresent
}

// KeyKeepsValue reports whether DecodeKey gives back all that a client can tell of a value. It does not for decimals:
// 1.5 and 1.50 are equal, so they share a key.
func (t *Type) KeyKeepsValue() bool { return !t.Contains(KindDecimal) }

// AppendKey appends bytes that sort as Compare sorts the value, or the other way round if descending.
// No key is a prefix of another, and none starts with 0x00 or 0xff.
func (t *Type) AppendKey(dst, value []byte, descending bool) []byte {
	start := len(dst)
	dst = append(dst, presence(value))
	switch {
	case len(value) == 0:
	case t.FixedSize() > 0:
		dst = t.appendFixedKey(dst, value)
	case t.Kind == KindVarint:
		dst = appendVarintKey(dst, trimVarint(value))
	case t.Kind == KindDecimal:
		dst = appendDecimalKey(dst, DecodeDecimal(value))
	case t.IsScalar():
		dst = appendEscaped(dst, value)
	default:
		dst = t.appendPartKeys(dst, value)
	}
	if descending {
		flip(dst[start:], 0xff)
	}
	return dst
}

func flip(data []byte, mask byte) {
	for i := range data {
		data[i] ^= mask
	}
}

func (t *Type) appendFixedKey(dst, value []byte) []byte {
	dst = append(dst, value...)
	key := dst[len(dst)-len(value):]
	switch t.Kind {
	case KindDate, KindTime:
	case KindBoolean:
		key[0] = min(key[0], 1)
	case KindFloat, KindDouble:
		if math.IsNaN(DecodeFloat(value)) {
			copy(key, canonicalNaN(len(key)))
		}
		if key[0] >= 0x80 {
			flip(key, 0xff)
		} else {
			key[0] ^= 0x80
		}
	case KindUUID, KindTimeUUID:
		binary.BigEndian.PutUint64(key, orderedUUIDHead(value))
		if t.Kind == KindTimeUUID {
			flip(key[8:], 0x80)
		}
	default:
		key[0] ^= 0x80
	}
	return dst
}

// restoreFixed is the inverse of appendFixedKey, in place.
func (t *Type) restoreFixed(key []byte) {
	switch t.Kind {
	case KindDate, KindTime, KindBoolean:
	case KindFloat, KindDouble:
		if key[0] < 0x80 {
			flip(key, 0xff)
		} else {
			key[0] ^= 0x80
		}
	case KindUUID, KindTimeUUID:
		head := binary.BigEndian.Uint64(key)
		if version := head >> 60; version == 1 {
			head = head<<32 | head>>16&0xffff_0000 | head>>48
		} else {
			head = head<<4&^0xffff | version<<12 | head&0xfff
		}
		binary.BigEndian.PutUint64(key, head)
		if t.Kind == KindTimeUUID {
			flip(key[8:], 0x80)
		}
	default:
		key[0] ^= 0x80
	}
}

// orderedUUIDHead rearranges a UUID's first half so that the version leads, followed for version 1 by the time.
func orderedUUIDHead(value []byte) uint64 {
	head, version := binary.BigEndian.Uint64(value), uint64(uuidVersion(value))
	if version == 1 {
		return version<<60 | uint64(TimeUUIDTicks(value))
	}
	return version<<60 | head>>16<<12 | head&0xfff
}

func appendVarintKey(dst, varint []byte) []byte {
	start := len(dst)
	dst = append(dst, 0x80|byte(min(len(varint), longVarint)))
	if len(varint) >= longVarint {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(varint)))
	}
	if varint[0] >= 0x80 {
		flip(dst[start:], 0xff)
	}
	return append(dst, varint...)
}

func appendDecimalKey(dst []byte, d BigDecimal) []byte {
	sign := byte(d.Unscaled.Sign() + 1)
	if dst = append(dst, sign); sign == signZero {
		return dst
	}
	start := len(dst)
	digits, exponent := d.scientific()
	dst = AppendInt(dst, exponent+exponentBias, exponentSize)
	dst = append(append(dst, strings.TrimRight(digits, "0")...), 0)
	if sign == signNegative {
		flip(dst[start:], 0xff)
	}
	return dst
}

func appendEscaped(dst, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(dst, value...), 0, 0)
		}
		dst, value = append(append(dst, value[:zero]...), 0, 0xff), value[zero+1:]
	}
}

// appendPartKeys leaves out trailing nulls, so that a key stays the same when its user type gains a field.
func (t *Type) appendPartKeys(dst, value []byte) []byte {
	end := len(dst)
	reader := t.readParts(value)
	for part, ok := reader.next(); ok; part, ok = reader.next() {
		if dst = t.PartType(reader.index-1).AppendKey(dst, part, false); part != nil {
			end = len(dst)
		}
	}
	return append(dst[:end], tagEnd)
}

// DecodeKey appends to dst the value whose key opens key, and returns what follows that key.
// For null it returns nil in place of dst.
func (t *Type) DecodeKey(dst, key []byte, descending bool) (extended, rest []byte, err error) {
	decoder := keyDecoder{rest: key}
	if descending {
		decoder.mask = 0xff
	}
	if dst == nil {
		dst = []byte{}
	}
	tag := decoder.byte()
	if dst = decoder.value(dst, t, tag); decoder.failed {
		return nil, nil, ErrBadKey
	}
	if tag == tagNull {
		dst = nil
	}
	return dst, decoder.rest, nil
}

// KeySize returns the length of the key that opens key.
func (t *Type) KeySize(key []byte, descending bool) (int, error) {
	_, rest, err := t.DecodeKey(make([]byte, 0, 64), key, descending)
	return len(key) - len(rest), err
}

// keyDecoder reads key bytes through a mask, which undoes the inversion of descending and negative values.
type keyDecoder struct {
	rest   []byte
	mask   byte
	failed bool
}

func (d *keyDecoder) take(dst []byte, size int) []byte {
	if size > len(d.rest) {
		d.failed, d.rest = true, nil
		return dst
	}
	dst, d.rest = append(dst, d.rest[:size]...), d.rest[size:]
	if d.mask != 0 {
		flip(dst[len(dst)-size:], d.mask)
	}
	return dst
}

func (d *keyDecoder) byte() byte {
	if len(d.rest) == 0 {
		d.failed = true
		return 0
	}
	b := d.rest[0] ^ d.mask
	d.rest = d.rest[1:]
	return b
}

func (d *keyDecoder) unsigned(size int, mask byte) (n int64) {
	for range size {
		n = n<<8 | int64(d.byte()^mask)
	}
	return n
}

// untilZero appends what comes before the next zero byte, and skips that byte.
func (d *keyDecoder) untilZero(dst []byte) []byte {
	dst = d.take(dst, max(bytes.IndexByte(d.rest, d.mask), 0))
	d.failed = d.byte() != 0 || d.failed
	return dst
}

func (d *keyDecoder) value(dst []byte, t *Type, tag byte) []byte {
	switch {
	case tag != tagPresent:
		d.failed = d.failed || tag != tagNull && tag != tagEmpty
	case t.FixedSize() > 0:
		if dst = d.take(dst, t.FixedSize()); !d.failed {
			t.restoreFixed(dst[len(dst)-t.FixedSize():])
		}
	case t.Kind == KindVarint:
		return d.varint(dst)
	case t.Kind == KindDecimal:
		return d.decimal(dst)
	case t.IsScalar():
		for dst = d.untilZero(dst); d.byte() != 0 && !d.failed; {
			dst = d.untilZero(append(dst, 0))
		}
	default:
		return append(dst, d.parts(t)...)
	}
	return dst
}

func (d *keyDecoder) varint(dst []byte) []byte {
	header, mask := d.byte(), byte(0)
	if header < 0x80 {
		mask = 0xff
	}
	size := int64((header ^ mask) & longVarint)
	if size == longVarint {
		size = d.unsigned(4, mask)
	}
	return d.take(dst, int(size))
}

func (d *keyDecoder) decimal(dst []byte) []byte {
	sign := d.byte()
	if sign == signZero {
		return append(dst, 0, 0, 0, 0, 0)
	}
	if sign == signNegative {
		d.mask ^= 0xff
		defer func() { d.mask ^= 0xff }()
	}
	exponent := d.unsigned(exponentSize, 0) - exponentBias
	digits := string(d.untilZero(nil))
	scale, zeros := int64(len(digits))-1-exponent, int64(0)
	if scale < 0 && scale >= -plainZeros {
		zeros = -scale
	} else if scale < math.MinInt32 {
		zeros = math.MinInt32 - scale
	}
	unscaled, ok := new(big.Int).SetString(digits, 10)
	if !ok || zeros > MaxDecimalDigits {
		d.failed = true
		return dst
	}
	if sign == signNegative {
		unscaled.Neg(unscaled)
	}
	return append(dst, BigDecimal{unscaled.Mul(unscaled, powerOfTen(zeros)), int32(scale + zeros)}.Encode()...)
}

func (d *keyDecoder) parts(t *Type) []byte {
	var parts [][]byte
	for tag := d.byte(); tag != tagEnd && !d.failed; tag = d.byte() {
		part := d.value([]byte{}, t.PartType(len(parts)), tag)
		if tag == tagNull {
			part = nil
		}
		parts = append(parts, part)
	}
	if t.hasFields() {
		parts = append(parts, slices.Repeat([][]byte{nil}, max(len(t.Elems)-len(parts), 0))...)
	}
	return t.Pack(nil, parts)
}
