package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

var framings = []Framing{{}, {Compression: LZ4}, {Compression: Snappy}, {Segments: true}, {Segments: true, Compression: LZ4}}

func appendFrame(dst []byte, header Header, body []byte) []byte {
	return End(append(header.Begin(dst), body...), len(dst))
}

func TestFramesSurviveEveryFraming(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var bodies [][]byte
	for _, size := range []int{0, 1, 300, maxPayload - HeaderSize, maxPayload - HeaderSize + 1, 5, 3 * maxPayload, 70000, 70000} {
		noise := make([]byte, size)
		_, _ = random.Read(noise)
		bodies = append(bodies, noise, bytes.Repeat([]byte{'a'}, size))
	}
	for _, framing := range framings {
		var frames []byte
		for i, body := range bodies {
			frames = appendFrame(frames, Header{Version: V4, Stream: int16(i)}, body)
		}
		source := iotest.HalfReader(bytes.NewReader(framing.Wrap(new([]byte), frames)))
		reader := Reader{Source: source, Framing: framing, MaxBody: 1 << 20}
		for i, body := range bodies {
			if frame, err := reader.Read(); err != nil || int(frame.Stream) != i || !bytes.Equal(frame.Body, body) {
				t.Fatalf("%+v: frame %d came back as stream %d with %d bytes: %v", framing, i, frame.Stream, len(frame.Body), err)
			}
		}
		if _, err := reader.Read(); !errors.Is(err, io.EOF) {
			t.Fatalf("%+v: after the last frame: %v", framing, err)
		}
	}
}

func TestOversizedFrameIsSkipped(t *testing.T) {
	frames := appendFrame(nil, Header{Version: V4, Stream: 1}, make([]byte, 1<<20))
	frames = appendFrame(frames, Header{Version: V4, Stream: 2}, []byte("ok"))
	reader := Reader{Source: bytes.NewReader(frames), MaxBody: 100}
	if frame, err := reader.Read(); !cqlerr.Is(err, cqlerr.Invalid) || frame.Stream != 1 {
		t.Fatalf("got stream %d and %v", frame.Stream, err)
	}
	if frame, err := reader.Read(); err != nil || string(frame.Body) != "ok" {
		t.Fatalf("got %q and %v", frame.Body, err)
	}
	if cap(reader.raw.data) > 2*busyBuffer {
		t.Errorf("skipping buffered %d bytes", cap(reader.raw.data))
	}
}

func TestEveryFlippedBitInASegmentIsNoticed(t *testing.T) {
	framing := Framing{Segments: true}
	sound := framing.Wrap(new([]byte), appendFrame(nil, Header{Version: V5}, []byte("body")))
	for bit := range 8 * len(sound) {
		damaged := bytes.Clone(sound)
		damaged[bit/8] ^= 1 << (bit % 8)
		reader := Reader{Source: bytes.NewReader(damaged), Framing: framing, MaxBody: 100}
		if _, err := reader.Read(); !cqlerr.Is(err, cqlerr.Protocol) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
}

var (
	sampleQuery = Query{
		Call: Call{ID: []byte("id"), Values: [][]byte{{1}, nil, {}, nil}, Unset: []bool{3: true}, Names: []string{"a", "b", "c", "d"}},
		Params: Params{
			Consistency: consistency.Two, SerialConsistency: consistency.LocalSerial, SkipMetadata: true, PageSize: 7,
			PagingState: []byte("next"), HasTimestamp: true, TimestampMicros: -5, Keyspace: "ks", HasNow: true, NowSeconds: 1 << 31,
		},
		ResultID: []byte("columns"),
	}
	sampleType = &cqltype.Type{
		Kind: cqltype.KindUser, Keyspace: "ks", Name: "place", Fields: []string{"a b", "c"},
		Elems: []*cqltype.Type{cqltype.MapOf(cqltype.Text, cqltype.Duration), cqltype.TupleOf(cqltype.Int, cqltype.SetOf(cqltype.Inet))},
	}
	sampleResult = statement.Result{
		Columns: []statement.Column{
			{Keyspace: "ks", Table: "t", Name: "plain", Type: sampleType},
			{Keyspace: "ks", Table: "t", Name: "custom", Type: cqltype.VectorOf(sampleType, 3)},
		},
		RowCount: 1, Cells: AppendBytes(AppendBytes(nil, nil), []byte{}), PagingState: []byte("next"), Warnings: []string{"careful"},
	}
)

func TestMessagesRoundTrip(t *testing.T) {
	var query Query
	err := query.Decode(Frame{Header{Version: V5, Opcode: OpExecute}, sampleQuery.Append(nil, V5)})
	if err != nil || !reflect.DeepEqual(query, sampleQuery) {
		t.Errorf("query: got %+v, %v", query, err)
	}
	for _, version := range []Version{V4, V5} {
		encoded := AppendReply(nil, Header{Version: version}, &sampleResult, Metadata{}, nil)
		header, _ := parseHeader(encoded)
		var reply Reply
		if err := reply.Decode(Frame{header, encoded[HeaderSize:]}); err != nil || !reflect.DeepEqual(reply.Result, sampleResult) {
			t.Errorf("result in version %d: got %+v, %v", version, reply, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	batch := Batch{Calls: []Call{{Text: "INSERT", Values: [][]byte{{1}}}}}
	for i, framing := range framings {
		frames := appendFrame(nil, Header{Version: V5, Opcode: OpExecute}, sampleQuery.Append(nil, V5))
		frames = appendFrame(frames, Header{Version: V4, Opcode: OpBatch}, batch.Append(nil, V4))
		frames = AppendReply(frames, Header{Version: V4}, &sampleResult, Metadata{}, nil)
		f.Add(uint8(i), framing.Wrap(new([]byte), frames))
	}
	f.Fuzz(func(t *testing.T, framing uint8, stream []byte) {
		reader := Reader{Source: bytes.NewReader(stream), Framing: framings[int(framing)%len(framings)], MaxBody: 1 << 16}
		for frame, err := reader.Read(); err == nil; frame, err = reader.Read() {
			_, _, prepareErr := DecodePrepare(frame)
			for _, err := range []error{prepareErr, new(Query).Decode(frame), new(Batch).Decode(frame)} {
				if err != nil && !cqlerr.Is(err, cqlerr.Protocol) {
					t.Errorf("a bad body gave %v", err)
				}
			}
			if reply := new(Reply); reply.Decode(frame) == nil {
				for row := range reply.Rows() {
					if len(row) != len(reply.Columns) {
						t.Errorf("a row has %d values for %d columns", len(row), len(reply.Columns))
					}
				}
			}
		}
	})
}
