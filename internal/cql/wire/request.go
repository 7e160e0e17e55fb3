package wire

import (
	"math"

	"github.com/mantodb/manto/internal/consistency"
)

// The flags of QUERY, EXECUTE and BATCH.
const (
	withValues = 1 << iota
	withoutMetadata
	withPageSize
	withPagingState
	withSerialConsistency
	withTimestamp
	withNames
	withKeyspace
	withNow
)

const (
	unsetLength         = -2
	prepareWithKeyspace = 1
)

// Call is a statement, as text or by its prepared id, with values for its markers.
type Call struct {
	Text string
	ID   []byte
	// Values has nil for null.
	Values [][]byte
	// Unset is nil unless a value is unset, and Names is nil unless the values are named.
	Unset []bool
	Names []string
}

// Params are the options of QUERY, EXECUTE and BATCH.
type Params struct {
	Consistency consistency.Level
	// SerialConsistency is left out of a request if it is zero, and then decodes as SERIAL.
	SerialConsistency consistency.Level
	SkipMetadata      bool
	PageSize          int
	PagingState       []byte
	HasTimestamp      bool
	TimestampMicros   int64
	// Keyspace and NowSeconds need version 5.
	Keyspace   string
	HasNow     bool
	NowSeconds uint32
}

// Query is a QUERY message, or an EXECUTE message if it has an ID.
type Query struct {
	Call
	Params
	// ResultID identifies the result metadata that the client holds, in version 5.
	ResultID []byte
}

// Opcode returns the kind of message that carries q.
func (q *Query) Opcode() Opcode {
	if q.ID != nil {
		return OpExecute
	}
	return OpQuery
}

// Decode reads a QUERY or EXECUTE body, reusing q.Values.
func (q *Query) Decode(frame Frame) error {
	*q = Query{Call: Call{Values: q.Values[:0]}}
	d := Decode(frame.Body)
	d.SkipPayload(frame.Header)
	if frame.Opcode == OpQuery {
		q.Text = d.longString()
	} else if q.ID = d.shortBytes(); frame.Version >= V5 {
		q.ResultID = d.shortBytes()
	}
	flags := q.decodeFlags(&d, frame.Version)
	if flags&withValues != 0 {
		q.decodeValues(&d, flags&withNames != 0)
	}
	q.decodeRest(&d, flags)
	return d.err
}

// Append appends q's body.
func (q *Query) Append(dst []byte, version Version) []byte {
	if q.ID == nil {
		dst = appendLongString(dst, q.Text)
	} else if dst = appendShortBytes(dst, q.ID); version >= V5 {
		dst = appendShortBytes(dst, q.ResultID)
	}
	flags := q.flags() | flagIf(len(q.Values) > 0, withValues) | flagIf(q.Names != nil, withNames)
	dst = q.appendFlags(dst, version, flags)
	if len(q.Values) > 0 {
		dst = q.appendValues(dst)
	}
	return q.appendRest(dst, flags)
}

// BatchKind is the type of a BATCH message.
type BatchKind byte

// The kinds of batch.
const (
	Logged BatchKind = iota
	Unlogged
	CounterBatch
)

// Batch is a BATCH message.
type Batch struct {
	Kind  BatchKind
	Calls []Call
	Params
}

// Decode reads a BATCH body.
func (b *Batch) Decode(frame Frame) error {
	d := Decode(frame.Body)
	d.SkipPayload(frame.Header)
	if b.Kind = BatchKind(d.byte()); b.Kind > CounterBatch {
		d.fail("Invalid BATCH message type %d", b.Kind)
	}
	b.Calls = make([]Call, d.count(int(d.short())))
	for i := range b.Calls {
		switch kind := d.byte(); kind {
		case 0:
			b.Calls[i].Text = d.longString()
		case 1:
			b.Calls[i].ID = d.shortBytes()
		default:
			d.fail("Invalid query kind in BATCH messages. Must be 0 or 1 but got %d", kind)
		}
		b.Calls[i].decodeValues(&d, false)
	}
	b.decodeRest(&d, b.decodeFlags(&d, frame.Version))
	return d.err
}

// Append appends b's body.
func (b *Batch) Append(dst []byte, version Version) []byte {
	dst = appendShort(append(dst, byte(b.Kind)), len(b.Calls))
	for i := range b.Calls {
		if call := &b.Calls[i]; call.ID == nil {
			dst = call.appendValues(appendLongString(append(dst, 0), call.Text))
		} else {
			dst = call.appendValues(appendShortBytes(append(dst, 1), call.ID))
		}
	}
	flags := b.flags()
	return b.appendRest(b.appendFlags(dst, version, flags), flags)
}

// DecodePrepare reads a PREPARE body.
func DecodePrepare(frame Frame) (text, keyspace string, err error) {
	d := Decode(frame.Body)
	d.SkipPayload(frame.Header)
	text = d.longString()
	if frame.Version >= V5 && d.int()&prepareWithKeyspace != 0 {
		keyspace = d.string()
	}
	return text, keyspace, d.err
}

// AppendPrepare appends a PREPARE body that uses the connection's keyspace.
func AppendPrepare(dst []byte, version Version, text string) []byte {
	if dst = appendLongString(dst, text); version >= V5 {
		return appendInt(dst, 0)
	}
	return dst
}

func (c *Call) decodeValues(d *Decoder, named bool) {
	count := d.count(int(d.short()))
	if cap(c.Values) < count {
		c.Values = make([][]byte, count)
	}
	c.Values = c.Values[:count]
	for i := range c.Values {
		if named {
			c.Names = append(c.Names, d.string())
		}
		c.Values[i] = nil
		switch length := d.int(); {
		case length >= 0:
			c.Values[i] = d.take(int(length))
		case length == unsetLength:
			if c.Unset == nil {
				c.Unset = make([]bool, count)
			}
			c.Unset[i] = true
		case length < unsetLength:
			d.fail("Invalid ByteBuf length %d", length)
		}
	}
}

func (c *Call) appendValues(dst []byte) []byte {
	dst = appendShort(dst, len(c.Values))
	for i, value := range c.Values {
		if c.Names != nil {
			dst = AppendString(dst, c.Names[i])
		}
		if c.Unset != nil && c.Unset[i] {
			dst = appendInt(dst, unsetLength)
		} else {
			dst = AppendBytes(dst, value)
		}
	}
	return dst
}

func (d *Decoder) level() consistency.Level {
	level := consistency.Level(d.short())
	if !level.Valid() {
		d.fail("Unknown code %d for a consistency level", level)
	}
	return level
}

func (p *Params) decodeFlags(d *Decoder, version Version) int {
	if p.Consistency = d.level(); version >= V5 {
		return int(d.int())
	}
	return int(d.byte())
}

func (p *Params) decodeRest(d *Decoder, flags int) {
	p.SkipMetadata = flags&withoutMetadata != 0
	if flags&withPageSize != 0 {
		p.PageSize = max(0, int(d.int()))
	}
	if flags&withPagingState != 0 {
		p.PagingState = d.Bytes()
	}
	if p.SerialConsistency = consistency.Serial; flags&withSerialConsistency != 0 {
		p.SerialConsistency = d.level()
	}
	if p.HasTimestamp = flags&withTimestamp != 0; p.HasTimestamp {
		if p.TimestampMicros = d.long(); p.TimestampMicros == math.MinInt64 {
			d.fail("Out of bound timestamp, must be in [%d, %d] (got %d)", math.MinInt64+1, math.MaxInt64, math.MinInt64)
		}
	}
	if flags&withKeyspace != 0 {
		p.Keyspace = d.string()
	}
	if p.HasNow = flags&withNow != 0; p.HasNow {
		p.NowSeconds = uint32(d.int())
	}
}

func flagIf(set bool, flag int) int {
	if set {
		return flag
	}
	return 0
}

func (p *Params) flags() int {
	return flagIf(p.SkipMetadata, withoutMetadata) | flagIf(p.PageSize > 0, withPageSize) |
		flagIf(p.PagingState != nil, withPagingState) | flagIf(p.SerialConsistency != 0, withSerialConsistency) |
		flagIf(p.HasTimestamp, withTimestamp) | flagIf(p.Keyspace != "", withKeyspace) | flagIf(p.HasNow, withNow)
}

func (p *Params) appendFlags(dst []byte, version Version, flags int) []byte {
	if dst = appendShort(dst, int(p.Consistency)); version >= V5 {
		return appendInt(dst, flags)
	}
	return append(dst, byte(flags))
}

func (p *Params) appendRest(dst []byte, flags int) []byte {
	if flags&withPageSize != 0 {
		dst = appendInt(dst, p.PageSize)
	}
	if flags&withPagingState != 0 {
		dst = AppendBytes(dst, p.PagingState)
	}
	if flags&withSerialConsistency != 0 {
		dst = appendShort(dst, int(p.SerialConsistency))
	}
	if flags&withTimestamp != 0 {
		dst = be.AppendUint64(dst, uint64(p.TimestampMicros))
	}
	if flags&withKeyspace != 0 {
		dst = AppendString(dst, p.Keyspace)
	}
	if flags&withNow != 0 {
		dst = be.AppendUint32(dst, p.NowSeconds)
	}
	return dst
}
