package coordinator

import (
	"bytes"
	"testing"

	"github.com/mantodb/manto/internal/consistency"
)

func FuzzDecodeRequest(f *testing.F) {
	f.Add((&request{pageRequest, place{3, -5}, consistency.Quorum, []byte("body")}).append(nil, 9))
	f.Fuzz(func(t *testing.T, message []byte) {
		id, first, err := decodeRequest(message)
		if err != nil {
			return
		}
		sameID, second, err := decodeRequest(first.append(nil, id))
		if err != nil || sameID != id || second.place != first.place || !bytes.Equal(first.body, second.body) {
			t.Errorf("%x does not survive a round trip: %v", message, err)
		}
	})
}
