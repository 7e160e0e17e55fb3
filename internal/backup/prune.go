package backup

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/tablet"
)

const maxDeletions = 16

// prune removes what is needed only by moments before a time, and returns how many objects that was.
// Whatever a later point needs, the oldest one that stays either needs too or is older than, so only that one is read.
func (a *archive) prune(ctx context.Context, before time.Time) (int, error) {
	oldest, _, err := a.pointAt(ctx, before.UnixMicro())
	if oldest == nil || err != nil {
		return 0, err
	}
	needs := needs{point: oldest, chains: map[tablet.ID]*chain{}, chunks: map[tablet.ID][]chunkRef{}}
	for _, c := range oldest.Chains {
		needs.chains[c.ID] = c
		if needs.chunks[c.ID], err = a.chunksOf(ctx, c.ID, c.Base.Stamp); err != nil {
			return 0, err
		}
	}
	var pruned int
	// Points go first, so that none is ever left without its objects.
	for _, prefix := range []string{pointsPrefix, metadataPrefix, tabletsPrefix} {
		var deletions errgroup.Group
		deletions.SetLimit(maxDeletions)
		for name, err := range a.list(ctx, prefix) {
			if err != nil {
				deletions.Go(func() error { return err })
			} else if needs.isObsolete(name) {
				pruned++
				deletions.Go(func() error { return a.bucket.Delete(ctx, name) })
			}
		}
		if err := deletions.Wait(); err != nil {
			return pruned, err
		}
	}
	return pruned, nil
}

// needs is what the oldest point that stays refers to.
type needs struct {
	*point
	chains map[tablet.ID]*chain
	chunks map[tablet.ID][]chunkRef
}

func (n needs) isObsolete(name string) bool {
	var (
		id          tablet.ID
		chunk       chunkRef
		first, last uint64
	)
	if at, ok := timeOfPoint(name); ok {
		return at < n.Time
	}
	if parse(name, metadataFormat, &first) {
		return first < n.Metadata
	}
	isLog := parse(name, logFormat, &id, &chunk.Stamp, &first, &last)
	if !isLog && !parse(name, snapshotFormat, &id, &chunk.Stamp) && !parse(name, chunkFormat, &id, &chunk.Stamp, &chunk.Hash) {
		return false
	}
	switch c := n.chains[id]; {
	case c == nil:
		return chunk.Stamp < n.Time
	case isLog:
		return chunk.Stamp < c.Line || chunk.Stamp == c.Line && last <= c.Base.Entry.Index
	default:
		return chunk.Stamp < c.Base.Stamp && !slices.Contains(n.chunks[id], chunk)
	}
}
