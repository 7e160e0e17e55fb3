package load

import (
	"math/rand/v2"
	"testing"

	"github.com/mantodb/manto/internal/trips"
)

func TestKeyLogAgreesWithAMapThoughItSpillsTwice(t *testing.T) {
	const rows, keys = 3000, 1000
	random, log := rand.New(rand.NewPCG(1, 2)), newKeyLog(t.TempDir())
	defer log.close()
	log.capacity = 18
	byKey := map[uint64][]sighting{}
	for row := range int64(rows) {
		key := random.Uint64N(keys)
		s := sighting{fingerprint{trips.Scatter(key), key}, row, random.Uint64N(4)}
		if byKey[key] = append(byKey[key], s); log.add(s) != nil || len(log.known) > log.capacity {
			t.Fatalf("row %d failed, or the log holds too many keys: %d", row, len(log.known))
		}
	}
	repeated, incomplete, err := log.finish()
	if err != nil || repeated != int64(rows-len(byKey)) {
		t.Fatalf("%d repeated, want %d: %v", repeated, rows-len(byKey), err)
	}
	for _, all := range byKey {
		var filled uint64
		for i, s := range all {
			if want := i == len(all)-1 && filled&^s.filled != 0; incomplete.has(s.row) != want {
				t.Fatalf("row %d of %v: incomplete should be %v", s.row, all, want)
			}
			filled |= s.filled
		}
	}
}
