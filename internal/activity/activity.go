// Package activity keeps track of the statements that a node runs, on any port: totals for each shape of statement,
// latency by kind, the slow ones, and those that are running now.
//
// It sees only shapes, in which each literal is a question mark, so nothing here holds a user's values.
package activity

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/schema"
)

const (
	maxShapes      = 2000
	maxShapeLength = 2000
	maxSlow        = 100
)

// Shape is a statement without its values, as one role runs it.
type Shape struct {
	Role string `json:"role"`
	// Language is cql or sql, and Kind is a word such as select, insert or schema.
	Language string `json:"language"`
	Kind     string `json:"kind"`
	Text     string `json:"statement"`
}

// Usage accumulates the executions of one shape.
type Usage struct {
	Shape
	// Tables are those that it reads or writes, as keyspace.table.
	Tables []string

	tracker *Tracker
	kind    *kindMetrics
	evicted atomic.Bool

	count, failures, rows, nanos, maxNanos atomic.Int64
}

// Totals are a shape's figures since the node started, or since the shape was last evicted.
type Totals struct {
	Shape
	Tables                []string
	Count, Failures, Rows int64
	Elapsed, Slowest      time.Duration
}

// Slow is an execution that took longer than the threshold.
type Slow struct {
	Shape
	Ended   time.Time     `json:"ended"`
	Elapsed time.Duration `json:"elapsed_nanos"`
}

type kindMetrics struct {
	latency  prometheus.Observer
	failures prometheus.Counter
}

// Tracker may be shared between goroutines.
type Tracker struct {
	slowAfter time.Duration
	logger    *slog.Logger
	latency   *prometheus.HistogramVec
	failures  *prometheus.CounterVec
	running   running

	mu     sync.Mutex // guards shapes and slow
	shapes map[Shape]*Usage
	slow   []Slow
}

// New returns a Tracker that logs statements slower than slowAfter.
func New(slowAfter time.Duration, logger *slog.Logger, metrics prometheus.Registerer) *Tracker {
	labels := []string{"language", "kind"}
	t := &Tracker{
		slowAfter: slowAfter, logger: logger, shapes: map[Shape]*Usage{}, running: running{byID: map[int64]*Run{}},
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "manto_statement_seconds", Help: "Time taken by statements.", Buckets: prometheus.ExponentialBuckets(25e-6, 2, 22),
		}, labels),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "manto_statement_failures_total", Help: "Statements that were planned and then refused or failed.",
		}, labels),
	}
	metrics.MustRegister(t.latency, t.failures)
	return t
}

// Usage returns the accumulator of a shape. The caller may keep it for as long as it IsCurrent.
func (t *Tracker) Usage(shape Shape, needs []schema.Access) *Usage {
	if len(shape.Text) > maxShapeLength {
		shape.Text = strings.ToValidUTF8(shape.Text[:maxShapeLength], "") + "..."
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if usage := t.shapes[shape]; usage != nil {
		return usage
	}
	if len(t.shapes) >= maxShapes {
		t.evictRareHalf()
	}
	usage := &Usage{Shape: shape, tracker: t, kind: &kindMetrics{
		t.latency.WithLabelValues(shape.Language, shape.Kind), t.failures.WithLabelValues(shape.Language, shape.Kind),
	}}
	for _, need := range needs {
		if name := need.Keyspace + "." + need.Table; need.Table != "" && !slices.Contains(usage.Tables, name) {
			usage.Tables = append(usage.Tables, name)
		}
	}
	t.shapes[shape] = usage
	return usage
}

func (t *Tracker) evictRareHalf() {
	byCount := slices.SortedFunc(maps.Values(t.shapes), func(a, b *Usage) int { return cmp.Compare(a.count.Load(), b.count.Load()) })
	for _, usage := range byCount[:len(byCount)/2] {
		usage.evicted.Store(true)
		delete(t.shapes, usage.Shape)
	}
}

// IsCurrent reports whether u is still the role's accumulator for its shape. u may be nil.
func (u *Usage) IsCurrent(role string) bool { return u != nil && u.Role == role && !u.evicted.Load() }

// Record adds an execution that has just ended.
func (u *Usage) Record(started time.Time, rows int, err error) {
	elapsed := time.Since(started)
	u.count.Add(1)
	u.nanos.Add(int64(elapsed))
	u.kind.latency.Observe(elapsed.Seconds())
	if rows > 0 {
		u.rows.Add(int64(rows))
	}
	if err != nil {
		u.failures.Add(1)
		u.kind.failures.Inc()
	}
	if int64(elapsed) > u.maxNanos.Load() {
		u.maxNanos.Store(int64(elapsed)) // a race loses at most a slightly larger maximum
	}
	if elapsed >= u.tracker.slowAfter {
		u.tracker.noteSlow(Slow{u.Shape, time.Now(), elapsed})
	}
}

func (t *Tracker) noteSlow(slow Slow) {
	t.mu.Lock()
	// A stall makes thousands of statements slow at once, and one line a second says as much.
	repeated := slices.ContainsFunc(t.slow, func(s Slow) bool { return s.Shape == slow.Shape && slow.Ended.Sub(s.Ended) < time.Second })
	if !repeated {
		t.slow = append(t.slow[max(0, len(t.slow)+1-maxSlow):], slow)
	}
	t.mu.Unlock()
	if !repeated {
		t.logger.Warn("slow statement", "elapsed", slow.Elapsed, "role", slow.Role, "statement", slow.Text)
	}
}

// Slow returns the latest slow executions, oldest first.
func (t *Tracker) Slow() []Slow {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.slow)
}

// Totals returns the figures of each shape that has run.
func (t *Tracker) Totals() (totals []Totals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range t.shapes {
		if count := u.count.Load(); count > 0 {
			totals = append(totals, Totals{
				u.Shape, u.Tables, count, u.failures.Load(), u.rows.Load(), time.Duration(u.nanos.Load()), time.Duration(u.maxNanos.Load()),
			})
		}
	}
	return totals
}
