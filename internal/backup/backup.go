package backup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	// interval is the time between an archive's points, and so about what the loss of every node costs.
	interval = time.Second
	// maxFailedRounds is how often a backup fails, with no tablet captured in between, before it gives up.
	maxFailedRounds = 8
	retryPause      = 250 * time.Millisecond
	pruneInterval   = time.Hour
	prepareTimeout  = 3 * time.Second
	lastRoundTime   = 5 * time.Second
)

// Summary describes a backup or a restore.
type Summary struct {
	// Time is the moment that was saved or brought back.
	Time      time.Time `json:"time"`
	Keyspaces int       `json:"keyspaces"`
	Tablets   int       `json:"tablets"`
	// StoredBytes is what a backup has added, and Pruned how many objects it has removed.
	StoredBytes int64 `json:"stored_bytes,omitempty"`
	Pruned      int   `json:"pruned,omitempty"`
}

// Backup adds a point to the archive at a location. Unless keep is 0, it then removes what only older moments need.
func (s *Service) Backup(ctx context.Context, location string, keep time.Duration) (*Summary, error) {
	r, err := s.newRecorder(ctx, location)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer r.captures.Wait()
	defer cancel()
	// Under steady writes some tablet always wants a new base, so each gets one at most.
	r.rebaseBefore = r.now()
	for ; ctx.Err() == nil; r.pause(ctx, retryPause) {
		p, metadata, err := r.round(ctx)
		if err != nil {
			if r.setbacks++; r.setbacks >= maxFailedRounds {
				return nil, fmt.Errorf("the backup is not complete: %w", err)
			}
		} else if p != nil && len(r.capturing) == 0 {
			if err := r.publish(ctx, p, metadata); err != nil {
				return nil, err
			}
			summary := &Summary{Time: time.UnixMicro(p.Time), Keyspaces: len(metadata.Schema.Keyspaces), Tablets: len(p.Chains),
				StoredBytes: r.storedBytes.Load()}
			if keep > 0 {
				summary.Pruned, err = r.archive.prune(ctx, time.Now().Add(-keep))
			}
			return summary, err
		}
	}
	return nil, context.Cause(ctx)
}

// pause waits for a while, or for the end of a capture.
func (r *recorder) pause(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-r.wake:
	case <-time.After(delay):
	}
}

// Prepare refuses a location that this cluster can never archive to. One that cannot be reached now must not keep a node down.
func (s *Service) Prepare(ctx context.Context, location string) error {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	_, err := openForCluster(ctx, location, s.cluster.Snapshot().ClusterID)
	if err != nil && !cqlerr.Is(err, cqlerr.Invalid) {
		s.logger.Error("cannot archive yet", "error", err)
		return nil
	}
	return err
}

// Archive keeps adding points, whenever this node leads the metadata, until ctx ends. Unless keep is 0 it also prunes.
func (s *Service) Archive(ctx context.Context, location string, keep time.Duration) {
	for ctx.Err() == nil {
		if !s.cluster.IsMetaLeader() {
			s.archivedMicros.Store(0)
		} else {
			s.archivedMicros.CompareAndSwap(0, time.Now().UnixMicro())
			if r, err := s.newRecorder(ctx, location); err == nil {
				r.record(ctx, keep)
			} else {
				s.logger.Error("cannot archive", "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// Lag returns how far the archive is behind, or 0 if another node records it.
func (s *Service) Lag() time.Duration {
	if micros := s.archivedMicros.Load(); micros != 0 {
		return time.Since(time.UnixMicro(micros))
	}
	return 0
}

func (r *recorder) record(stopping context.Context, keep time.Duration) {
	// The last round runs after the node has begun to stop.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stopping))
	defer r.captures.Wait()
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(lastRoundTime, cancel) })()
	r.archivedMicros.Store(cmp.Or(r.confirmed, r.now()))
	if keep > 0 {
		r.captures.Go(func() { r.pruneRegularly(ctx, keep) })
	}
	for last, failures := false, 0; !last && r.cluster.IsMetaLeader() && r.cluster.Err() == nil; r.pause(stopping, interval) {
		last = stopping.Err() != nil
		p, metadata, err := r.round(ctx)
		if p != nil && r.isNews(p) {
			err = r.publish(ctx, p, metadata)
		}
		if err != nil {
			// Single failures come with every split and move.
			if failures++; failures%maxFailedRounds == 0 {
				r.logger.Error("the archive is falling behind", "error", err)
			}
		} else if p != nil {
			r.confirmed, failures = p.Time, 0
			r.archivedMicros.Store(p.Time)
		}
	}
}

func (r *recorder) pruneRegularly(ctx context.Context, keep time.Duration) {
	for ctx.Err() == nil {
		if _, err := r.archive.prune(ctx, time.Now().Add(-keep)); err != nil && ctx.Err() == nil {
			r.logger.Warn("cannot prune the archive", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pruneInterval, max(keep, interval))):
		}
	}
}
