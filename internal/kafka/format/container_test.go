package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
)

func TestAvroCodecs(t *testing.T) {
	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		var file bytes.Buffer
		encoder, err := ocf.NewEncoder(versions["2"], &file, ocf.WithCodec(codec), ocf.WithBlockLength(2))
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(encoder.Encode(fullDatum), encoder.Encode(fullDatum), encoder.Encode(fullDatum), encoder.Close()); err != nil {
			t.Fatal(err)
		}
		if got := show(decodeWith(Options{Format: Avro}, file.Bytes())); got != full+" "+full+" "+full {
			t.Errorf("%s: got %s", codec, got)
		}
		for cut := 1; cut < 20; cut++ {
			if _, err := decodeWith(Options{Format: Avro}, file.Bytes()[:file.Len()-cut]); err == nil {
				t.Errorf("%s: a file that lacks its last %d bytes was taken", codec, cut)
			}
		}
	}
}

func TestAvroThatClaimsTooMuch(t *testing.T) {
	const linked = `["null", "r"]`
	for _, sample := range []struct {
		next       string
		data       []byte
		extraBytes int64
		want       string
	}{
		{linked, []byte{2, 2, 0}, 0, "0 null"},
		{linked, []byte{0}, 1 << 40, "cut short"},
		{linked, append(bytes.Repeat([]byte{2}, 1<<20), 0), 0, "deep"},
		{`"r"`, nil, 0, "deep"},
		{`["r", "null"]`, nil, 0, "EOF"},
		{`{"type": "array", "items": "null"}`, binary.AppendVarint(nil, 1<<40), 0, "values"},
	} {
		file, err := avro.Marshal(ocf.HeaderSchema, ocf.Header{Magic: [4]byte{'O', 'b', 'j', 1}, Meta: map[string][]byte{
			"avro.schema": []byte(`{"type": "record", "name": "r", "fields": [{"name": "next", "type": ` + sample.next + `}]}`),
		}})
		if err != nil {
			t.Fatal(err)
		}
		file = binary.AppendVarint(binary.AppendVarint(file, 1), int64(len(sample.data))+sample.extraBytes)
		file = append(append(file, sample.data...), make([]byte, 16)...)
		if got := show(decodeWith(Options{Format: Avro}, file)); !strings.Contains(got, sample.want) {
			t.Errorf("%s with %d bytes: got %.200s, want %s", sample.next, len(sample.data), got, sample.want)
		}
	}
}

func FuzzAvroContainer(f *testing.F) {
	f.Add(container(f))
	f.Fuzz(func(t *testing.T, message []byte) {
		if rows, err := decodeWith(Options{Format: Avro}, message); err != nil && len(rows) > 0 {
			t.Errorf("%d rows came with the error %v", len(rows), err)
		}
	})
}
