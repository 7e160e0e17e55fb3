// Package backup keeps a cluster's contents in a directory or an S3 bucket, and brings them back.
//
// Tablets are deterministic, so a tablet's past is a snapshot and the log entries after it: a chain. One node, the
// recorder, has a replica of each tablet extend its chain, and then writes a point, which names the metadata and all the
// chains as of one moment. A backup is one point, and archiving writes one every second. Nothing that a point needs is
// ever changed, so an interrupted run spoils nothing.
//
// A Service may be shared between goroutines. docs/backup.md gives the layout of an archive.
package backup

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mantodb/manto/internal/cluster"
)

// Service is one node's part in backups and restores. Every node has one.
type Service struct {
	cluster *cluster.Cluster
	logger  *slog.Logger
	// scratchDir holds the tablets that a restore is replaying.
	scratchDir string

	extend  cluster.Call[extendRequest, extension]
	capture cluster.Call[captureRequest, base]
	vacate  cluster.Call[struct{}, struct{}]
	seed    cluster.Call[seedRequest, struct{}]

	// archivedMicros is the moment up to which this node knows the archive to be complete, or 0 if it is not recording.
	archivedMicros atomic.Int64

	mu sync.Mutex // guards joined
	// joined holds the archives that this node has opened for others, by URL.
	joined map[string]*archive
}

// New offers this node's replicas for backups. It takes over scratchDir.
func New(c *cluster.Cluster, scratchDir string, logger *slog.Logger) (*Service, error) {
	s := &Service{cluster: c, logger: logger, scratchDir: scratchDir, joined: map[string]*archive{}}
	s.extend = cluster.Offer(c, "backup.extend", s.extendHere)
	s.capture = cluster.Offer(c, "backup.capture", s.captureHere)
	s.vacate = cluster.Offer(c, "backup.vacate", s.vacateHere)
	s.seed = cluster.Offer(c, "backup.seed", s.seedHere)
	return s, os.RemoveAll(scratchDir)
}

const maxJoinedArchives = 16

// join opens an archive that another node has prepared.
func (s *Service) join(ctx context.Context, url string) (*archive, error) {
	s.mu.Lock()
	a := s.joined[url]
	s.mu.Unlock()
	if a != nil {
		return a, nil
	}
	a, err := openExisting(ctx, url)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.joined) >= maxJoinedArchives {
		clear(s.joined)
	}
	s.joined[url] = a
	return a, nil
}
