package backup

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnInsertionChangesFewChunks(t *testing.T) {
	data := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	cut := func(data []byte, writeSize int) (chunks [][]byte) {
		c := chunker{emit: func(chunk []byte) error {
			chunks = append(chunks, bytes.Clone(chunk))
			return nil
		}}
		for part := range slices.Chunk(data, writeSize) {
			_, _ = c.Write(part) // only emit can fail
		}
		if err := c.cut(); err != nil || !bytes.Equal(slices.Concat(chunks...), data) {
			t.Fatalf("the chunks do not add up: %v", err)
		}
		return chunks
	}
	before, after := cut(data, 100_000), cut(slices.Insert(slices.Clone(data), 1000, 1, 2, 3), 7777)
	if len(before) < 5 || !slices.EqualFunc(before[1:], after[1:], bytes.Equal) {
		t.Fatalf("%d chunks became %d, and more than the first changed", len(before), len(after))
	}
}
