package analytics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/sql/columns"
)

// scrapeTimeout keeps a busy worker, which is asked for sizes, from holding up a scrape.
const scrapeTimeout = 2 * time.Second

var (
	copyLabels    = []string{"keyspace", "table"}
	copyLag       = prometheus.NewDesc("manto_column_copy_lag_seconds", "Age of the oldest change that a copy has yet to take in.", copyLabels, nil)
	copyPending   = prometheus.NewDesc("manto_column_copy_pending_changes", "Changes that a copy has yet to take in.", copyLabels, nil)
	copySizeBytes = prometheus.NewDesc("manto_column_copy_bytes", "Size of a copy.", copyLabels, nil)
)

// Metrics returns a collector for the node's column copies.
func (e *Engine) Metrics() prometheus.Collector { return copyMetrics{e.copies} }

type copyMetrics struct{ copies *columns.Manager }

func (copyMetrics) Describe(into chan<- *prometheus.Desc) {
	into <- copyLag
	into <- copyPending
	into <- copySizeBytes
}

func (m copyMetrics) Collect(into chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	for _, status := range m.copies.Statuses(ctx) {
		for metric, value := range map[*prometheus.Desc]float64{
			copyLag: status.Lag.Seconds(), copyPending: float64(status.PendingChanges), copySizeBytes: float64(status.Bytes),
		} {
			into <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, status.Table.Keyspace, status.Table.Name)
		}
	}
}
