package wire

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"
)

// Decoder reads the protocol's primitives from a body. After the first fault it yields zeros; check Err at the end.
type Decoder struct {
	rest []byte
	err  error
}

// Decode starts at the beginning of body.
func Decode(body []byte) Decoder { return Decoder{rest: body} }

// Err returns the first fault.
func (d *Decoder) Err() error { return d.err }

func (d *Decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = malformed(format, args...)
	}
	d.rest = nil
}

func (d *Decoder) take(n int) []byte {
	if uint(n) > uint(len(d.rest)) {
		d.fail("Not enough bytes to read a value of %d bytes", n)
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

var zeros [16]byte

func (d *Decoder) fixed(n int) []byte {
	if b := d.take(n); b != nil {
		return b
	}
	return zeros[:n]
}

func (d *Decoder) byte() byte    { return d.fixed(1)[0] }
func (d *Decoder) short() uint16 { return be.Uint16(d.fixed(2)) }
func (d *Decoder) int() int32    { return int32(be.Uint32(d.fixed(4))) }
func (d *Decoder) long() int64   { return int64(be.Uint64(d.fixed(8))) }

// count checks an announced number of items against the bytes that are left, each item needing at least one.
func (d *Decoder) count(n int) int {
	if uint(n) > uint(len(d.rest)) {
		d.fail("Not enough bytes to read %d items", n)
		return 0
	}
	return n
}

func (d *Decoder) shortBytes() []byte { return d.take(int(d.short())) }

// Bytes reads a value with a four-byte length; a negative length gives nil.
func (d *Decoder) Bytes() []byte {
	if n := d.int(); n >= 0 {
		return d.take(int(n))
	}
	return nil
}

func (d *Decoder) text(b []byte) string {
	if !utf8.Valid(b) {
		d.fail("Cannot decode string as UTF8")
	}
	return string(b)
}

func (d *Decoder) string() string     { return d.text(d.shortBytes()) }
func (d *Decoder) longString() string { return d.text(d.take(int(d.int()))) }

// Strings reads a list of strings.
func (d *Decoder) Strings() []string {
	list := make([]string, d.count(int(d.short())))
	for i := range list {
		list[i] = d.string()
	}
	return list
}

// Options reads a map of strings, with its keys in upper case.
func (d *Decoder) Options() map[string]string {
	options := map[string]string{}
	for range d.count(int(d.short())) {
		key := strings.ToUpper(d.string())
		options[key] = d.string()
	}
	return options
}

// SkipPayload passes over a frame's custom payload, which has no meaning here.
func (d *Decoder) SkipPayload(h Header) {
	if h.Flags&FlagCustomPayload == 0 {
		return
	}
	for range d.count(int(d.short())) {
		d.shortBytes()
		d.Bytes()
	}
}

func appendInt(dst []byte, n int) []byte   { return be.AppendUint32(dst, uint32(n)) }
func appendShort(dst []byte, n int) []byte { return be.AppendUint16(dst, uint16(n)) }

func appendShortBytes(dst, b []byte) []byte { return append(appendShort(dst, len(b)), b...) }

// AppendBytes appends a value with a four-byte length, or null.
func AppendBytes(dst, b []byte) []byte {
	if b == nil {
		return appendInt(dst, -1)
	}
	return append(appendInt(dst, len(b)), b...)
}

// AppendString appends a string with a two-byte length, cutting one that is too long for it.
func AppendString(dst []byte, s string) []byte {
	if len(s) > math.MaxUint16 {
		s = strings.ToValidUTF8(s[:math.MaxUint16], "")
	}
	return append(appendShort(dst, len(s)), s...)
}

func appendLongString(dst []byte, s string) []byte { return append(appendInt(dst, len(s)), s...) }

// AppendStrings appends a list of strings.
func AppendStrings(dst []byte, list []string) []byte {
	dst = appendShort(dst, len(list))
	for _, s := range list {
		dst = AppendString(dst, s)
	}
	return dst
}

// AppendMap appends a map with string keys: of strings for STARTUP, or of string lists for SUPPORTED.
func AppendMap[V any](dst []byte, m map[string]V, appendValue func([]byte, V) []byte) []byte {
	dst = appendShort(dst, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		dst = appendValue(AppendString(dst, key), m[key])
	}
	return dst
}

func appendAddress(dst []byte, address netip.AddrPort) []byte {
	ip := address.Addr().Unmap().AsSlice()
	return appendInt(append(append(dst, byte(len(ip))), ip...), int(address.Port()))
}
