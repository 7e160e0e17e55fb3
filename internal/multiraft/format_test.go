package multiraft

import (
	"bytes"
	"slices"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/mantodb/manto/internal/row/codec"
)

func FuzzDecodeEntry(f *testing.F) {
	f.Add(codec.AppendBytes([]byte{entryVersion, entryHeaderBytes - 1: 0}, []byte("command")))
	f.Add([]byte{entryVersion + 1, entryHeaderBytes - 1: 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var entry Entry
		if len(data) == 0 || entry.decode(data) != nil {
			return
		}
		if data[0] != entryVersion || len(entry.Results) != len(entry.Commands) || len(slices.Concat(entry.Commands...)) > len(data) {
			t.Errorf("accepted %x as %+v", data, entry)
		}
	})
}

func FuzzDecodeRecord(f *testing.F) {
	f.Add(record{members: membership{7, &raftpb.ConfState{Voters: []uint64{1, 2}, Learners: []uint64{3}}}, removed: true}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decodeRecord(data)
		if err != nil {
			return
		}
		if second, err := decodeRecord(first.encode()); err != nil || !bytes.Equal(first.encode(), second.encode()) {
			t.Errorf("%x does not survive a round trip: %v", data, err)
		}
	})
}
