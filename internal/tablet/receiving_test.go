package tablet

import (
	"bytes"
	"testing"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/token"
)

func FuzzDecodeDelivery(f *testing.F) {
	seed := Delivery{Stream: Stream{Target: 3, View: 4, Source: "tablet 2"}, Range: token.All, To: 9}
	seed.Items = []Item{{Kind: Erase, Key: row.AppendPartition(nil, 3, []byte("key"))}}
	f.Add(seed.Command())
	f.Fuzz(func(t *testing.T, command []byte) {
		_, _, body, _ := decodeCommand(command)
		decoded, err := decodeDelivery(body)
		if err != nil {
			return
		}
		_, _, body, _ = decodeCommand(decoded.Command())
		if again, err := decodeDelivery(body); err != nil || !bytes.Equal(again.Command(), decoded.Command()) {
			t.Errorf("%x does not survive decoding: %v", command, err)
		}
	})
}
