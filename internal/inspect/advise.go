package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// AimBytes is the size that partitions should stay under, and LimitBytes the size at which they hurt.
	AimBytes   = 10_000_000
	LimitBytes = 100_000_000

	// horizon is how far ahead growth counts as a fault.
	horizon = 10 * 365 * 24 * time.Hour
	// A partition is hot with over hotShare of at least minRecentRows, if that is also hotFactor times its due or it has few peers.
	hotShare, hotFactor, minRecentRows = 0.2, 3, 100
	// minNodes is the cluster for which the spread is worked out when there is a smaller one, or none.
	minNodes = 3
	maxKeys  = 8
)

// Key names a primary key's columns. The first PartitionSize of them make the partition key.
type Key struct {
	Names         []string
	PartitionSize int
}

// Question says what advice is wanted.
type Question struct {
	// Keys are compared with the table's own.
	Keys []Key
	// Queries are SELECTs in CQL.
	Queries []string
	Nodes   int
}

// Advice judges one key.
type Advice struct {
	Key       string `json:"key"`
	TotalRows int64  `json:"total_rows"`
	// LostRows have null in the key, or the key of another row.
	LostRows int64 `json:"lost_rows"`
	Measures
	// PartitionSkew and NodeSkew are the greatest size over the mean.
	PartitionSkew float64 `json:"partition_skew"`
	NodeSkew      float64 `json:"node_skew"`
	// PassesAim and PassesLimit are the dates at which the fastest growing partition does.
	PassesAim   string `json:"passes_10mb,omitempty"`
	PassesLimit string `json:"passes_100mb,omitempty"`
	// Faults is empty for a sound key.
	Faults         []Fault         `json:"faults"`
	Recommendation *Recommendation `json:"recommendation,omitempty"`
	Queries        []Reach         `json:"queries,omitempty"`
}

// Fault is something wrong with a key. Kind is lossy, large, unbounded or hot.
type Fault struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Advise judges the table's own key, if it has one, and then each of the question's.
func (s *Subject) Advise(ctx context.Context, question Question) (advice []*Advice, _ error) {
	keys, own := question.Keys, Key{schema.ColumnNames(s.Table.PrimaryKey()), s.Table.PartitionKeySize}
	if len(keys) > maxKeys {
		return nil, cqlerr.Invalidf("At most %d keys can be compared at once", maxKeys)
	}
	if own.PartitionSize > 0 {
		keys = append([]Key{own}, keys...)
	}
	for _, key := range keys {
		k, err := s.candidate(key)
		if err != nil {
			return nil, err
		}
		judged, err := s.judge(ctx, k, question)
		if err != nil {
			return nil, err
		}
		advice = append(advice, judged)
	}
	return advice, nil
}

func (s *Subject) candidate(key Key) (*candidate, error) {
	columns := make([]*schema.Column, len(key.Names))
	for i, name := range key.Names {
		var err error
		if columns[i], err = s.column(name); err != nil {
			return nil, err
		} else if t := columns[i].Type; slices.Contains(columns[:i], columns[i]) {
			return nil, cqlerr.Invalidf("The key names %s twice", name)
		} else if t.Contains(cqltype.KindDuration) || t.Kind == cqltype.KindCounter {
			return nil, cqlerr.Invalidf("A key cannot have %s, whose type is %s", name, t)
		}
	}
	k := &candidate{partition: columns[:key.PartitionSize], clustering: columns[key.PartitionSize:]}
	k.isOwn = slices.Equal(columns, s.Table.PrimaryKey()) && key.PartitionSize == s.Table.PartitionKeySize
	values := s.Table.Columns[len(s.Table.PrimaryKey()):]
	times := slices.DeleteFunc(slices.Concat(k.clustering, values, s.Table.Columns), func(c *schema.Column) bool { return !isTime(c.Type) })
	if len(times) > 0 {
		k.clock = times[0]
	}
	return k, nil
}

func keyText(partition, clustering []string) string {
	return strings.Join(append([]string{"(" + strings.Join(partition, ", ") + ")"}, clustering...), ", ")
}

func cqlName(column *schema.Column) string { return cqltype.QuoteName(column.Name) }

func (s *Subject) judge(ctx context.Context, k *candidate, question Question) (_ *Advice, err error) {
	a := &Advice{Key: keyText(each(k.partition, cqlName), each(k.clustering, cqlName)), Faults: []Fault{}}
	if a.Queries, err = reaches(question.Queries, schema.ColumnNames(k.partition)); err != nil {
		return nil, err
	}
	all, err := s.totalsOf(ctx, k)
	if err != nil {
		return nil, err
	}
	a.TotalRows, a.LostRows = all.Rows, all.Rows-all.Keys
	if a.Measures, err = s.measure(ctx, k, all, max(question.Nodes, minNodes)); err != nil {
		return nil, err
	}
	if a.LostRows > 0 {
		a.fault("lossy", "Rows would be lost: %s with null in the key, and %s with the key of another. A key must tell all rows apart.",
			humanize.Comma(all.Keyless), humanize.Comma(a.LostRows-all.Keyless))
	}
	if a.Partitions == 0 {
		return a, nil
	}
	a.PartitionSkew = float64(a.Bytes.Max) * float64(a.Partitions) / float64(a.TotalBytes)
	a.NodeSkew = float64(a.NodeBytes[0]*int64(len(a.NodeBytes))) / float64(a.TotalBytes)
	found := ailments{large: a.isLarge()}
	// Without clustering columns a partition is one row, which neither grows nor can be divided.
	if len(k.clustering) == 0 {
		return a, nil
	}
	// A key that loses rows is not built on: the statements would lose them too.
	if found.unbounded, found.heat = a.isUnbounded(s.Table.DefaultTTL), a.heat(); a.LostRows == 0 {
		a.Recommendation = s.recommend(k, a, found)
	}
	return a, nil
}

func (a *Advice) fault(kind, format string, args ...any) {
	a.Faults = append(a.Faults, Fault{kind, fmt.Sprintf(format, args...)})
}

// ailments are the faults that another key can cure. heat is the hottest partition's share of the recent rows, if it is hot.
type ailments struct {
	large, unbounded bool
	heat             float64
}

func (a *Advice) isLarge() bool {
	largest := a.Largest[0]
	if largest.Bytes > AimBytes {
		a.fault("large", "Partition %s has %.1f MB; the aim is under 10 MB, and the limit 100 MB.", largest.Key, float64(largest.Bytes)/1e6)
	}
	return largest.Bytes > AimBytes
}

// isUnbounded takes the table's default TTL, after which a partition loses rows as fast as it gains them.
func (a *Advice) isUnbounded(ttlSeconds int32) bool {
	if len(a.Fastest) == 0 {
		return false
	}
	fastest := a.Fastest[0]
	if ttlSeconds > 0 {
		settled := fastest.BytesPerSecond * float64(ttlSeconds)
		if a.Unbounded = 0; settled > AimBytes {
			a.fault("unbounded", "Partition %s grows to %s before its rows expire.", fastest.Key, humanize.Bytes(uint64(settled)))
		}
		return settled > AimBytes
	}
	if a.PassesAim, a.PassesLimit = fastest.dateOf(AimBytes), fastest.dateOf(LimitBytes); fastest.secondsTo(AimBytes) >= horizon.Seconds() {
		return false
	}
	a.fault("unbounded", "Partitions grow without bound (%s of them). The fastest, %s, is at 10 MB on %s and at 100 MB on %s.",
		humanize.Comma(a.Unbounded), fastest.Key, a.PassesAim, cmp.Or(a.PassesLimit, "no foreseeable date"))
	return true
}

func (a *Advice) heat() float64 {
	share := float64(a.Hottest[0].RecentRows) / float64(max(1, a.RecentRows))
	if a.RecentRows < minRecentRows || share <= hotShare || share <= hotFactor/float64(a.Active) && a.Active >= hotFactor {
		return 0
	}
	a.fault("hot", "Partition %s is hot: it takes %.0f%% of the recent rows, and so do its replicas.", a.Hottest[0].Key, 100*share)
	return share
}

func (p Partition) secondsTo(bytes int64) float64 { return float64(bytes-p.Bytes) / p.BytesPerSecond }

func (p Partition) dateOf(bytes int64) string {
	if p.secondsTo(bytes) > 10*horizon.Seconds() {
		return ""
	}
	return time.Unix(int64(p.LastSecond+p.secondsTo(bytes)), 0).UTC().Format(time.DateOnly)
}
