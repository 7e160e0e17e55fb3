package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Verification is what a read of every file has found.
type Verification struct {
	Files int    `json:"files"`
	Bytes uint64 `json:"bytes"`
	// Damaged describes each file that has a wrong checksum or cannot be read.
	Damaged []string `json:"damaged,omitempty"`
}

// Verify reads every table from the disk, past the cache, and tests its checksums.
func (s *Store) Verify(ctx context.Context) (found Verification, err error) {
	if err := s.iterators.enter(); err != nil {
		return found, err
	}
	defer s.iterators.leave()
	levels, err := s.db.SSTables()
	if err != nil {
		return found, err
	}
	seen := map[string]bool{}
	for _, table := range slices.Concat(levels...) {
		path := s.config.FS.PathJoin(s.dir, table.BackingSSTNum.String()+".sst")
		if seen[path] || ctx.Err() != nil {
			continue
		}
		seen[path], found.Files, found.Bytes = true, found.Files+1, found.Bytes+table.Size
		if err := s.verifyTable(ctx, path); err != nil && (!errors.Is(err, fs.ErrNotExist) || s.stillHas(table)) {
			found.Damaged = append(found.Damaged, fmt.Sprintf("%s: %v", path, err))
		}
	}
	return found, ctx.Err()
}

// stillHas tells a missing file from one that a compaction has just replaced.
func (s *Store) stillHas(table pebble.SSTableInfo) bool {
	levels, err := s.db.SSTables()
	return err != nil || slices.ContainsFunc(slices.Concat(levels...), func(other pebble.SSTableInfo) bool {
		return other.BackingSSTNum == table.BackingSSTNum
	})
}

func (s *Store) verifyTable(ctx context.Context, path string) error {
	file, err := s.config.FS.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	reader, err := sstable.NewReader(ctx, readable, s.config.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(reader.ValidateBlockChecksums(), reader.Close())
}

// IsDamage reports whether an error came from a file with a wrong checksum.
func IsDamage(err error) bool { return pebble.IsCorruptionError(err) }
