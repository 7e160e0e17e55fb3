package node

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/backup"
	"github.com/mantodb/manto/internal/cluster"
)

// storageMetrics measures the disk, the row store, Raft and the archive at each scrape.
type storageMetrics struct {
	cluster *cluster.Cluster
	backups *backup.Service
}

func (m storageMetrics) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, out) }

func (m storageMetrics) Collect(out chan<- prometheus.Metric) {
	report := func(name, help string, value float64) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("manto_"+name, help, nil, nil), kind, value)
	}
	report("disk_full", "1 while writes are refused for lack of room.", oneIf(m.cluster.Replicas.CheckSpace() != nil))
	report("archive_lag_seconds", "Age of the archive's last complete moment, on the node that records it.", m.backups.Lag().Seconds())
	m.collectStore(report)
	m.collectRaft(report)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (m storageMetrics) collectStore(report func(name, help string, value float64)) {
	store := m.cluster.Store.Metrics()
	pebble := store.Pebble
	report("storage_disk_bytes", "Size of the row store's files.", float64(pebble.DiskSpaceUsage()))
	report("storage_buffered_bytes", "Memory that holds unflushed writes.", float64(store.BufferedBytes))
	report("storage_flushes_total", "Ingestions of buffers and snapshots.", float64(pebble.Ingest.Count))
	report("storage_compactions_total", "Compactions.", float64(pebble.Compact.Count))
	report("storage_compaction_debt_bytes", "What is left to compact.", float64(pebble.Compact.EstimatedDebt))
	report("storage_read_amplification", "Sorted runs that a read may have to consult.", float64(pebble.ReadAmp()))
	report("storage_cache_bytes", "Memory that the block cache holds.", float64(pebble.BlockCache.Size))
	report("storage_cache_hits_total", "Blocks found in the cache.", float64(pebble.BlockCache.Hits))
	report("storage_cache_misses_total", "Blocks read from files.", float64(pebble.BlockCache.Misses))
}

func (m storageMetrics) collectRaft(report func(name, help string, value float64)) {
	var led, minority, uncommitted, unapplied, followerLag float64
	replicas := m.cluster.Replicas.All()
	for _, r := range replicas {
		status := r.Status()
		led, minority = led+oneIf(r.IsLeader()), minority+oneIf(!r.HasLiveMajority())
		uncommitted += max(0, float64(status.LastIndex)-float64(status.Commit))
		unapplied += max(0, float64(status.Commit)-float64(status.Applied))
		for _, match := range status.Match {
			followerLag = max(followerLag, float64(status.LastIndex)-float64(match))
		}
	}
	report("raft_replicas", "Replicas of tablets on this node.", float64(len(replicas)))
	report("raft_leaders", "Tablets that this node leads.", led)
	report("raft_replicas_without_majority", "Replicas here whose tablet has too few voters up.", minority)
	report("raft_uncommitted_entries", "Entries here that wait for a majority.", uncommitted)
	report("raft_unapplied_entries", "Committed entries that wait to be applied here.", unapplied)
	report("raft_follower_lag_entries", "How far the slowest follower of a tablet led here is behind.", followerLag)
	report("raft_log_segments", "Files of the shared log.", float64(m.cluster.LogSegments()))
	report("raft_pending_writes", "Writes accepted at ONE that wait here for a majority.", float64(m.cluster.Replicas.PendingWrites()))
}
