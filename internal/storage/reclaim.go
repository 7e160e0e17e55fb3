package storage

const (
	maxReclaims = 256
	// minReclaimBytes is the least that is worth a compaction of its own.
	minReclaimBytes = 256 << 10
)

// Reclaim asks for a span that has lost much of its data to be flushed and compacted in the background.
// Pebble would get to it only as more is written. If too many spans wait already, this one is left to Pebble.
func (s *Store) Reclaim(span Span) {
	select {
	case s.reclaims <- span:
	default:
	}
}

func (s *Store) reclaimSpans() {
	for {
		select {
		case <-s.running.Done():
			return
		case span := <-s.reclaims:
			if err := s.reclaim(span); err != nil && s.running.Err() == nil {
				s.logger.Warn("row store: could not reclaim disk space", "error", err)
			}
		}
	}
}

func (s *Store) reclaim(span Span) error {
	if size, err := s.DiskUsage(span); err != nil || size < minReclaimBytes {
		return err
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.db.Compact(s.running, span.Start, span.End, false)
}
