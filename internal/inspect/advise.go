package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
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

// Reach says how many partitions a query reads: one, several or all.
type Reach struct {
	Query      string `json:"query"`
	Partitions string `json:"partitions"`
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
		}
	}
	k := &candidate{partition: columns[:key.PartitionSize], clustering: columns[key.PartitionSize:]}
	k.isOwn = slices.Equal(columns, s.Table.PrimaryKey())
	times := slices.DeleteFunc(slices.Concat(k.clustering, s.Table.Columns), func(c *schema.Column) bool { return !isTime(c.Type) })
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
		a.fault("lossy", "%s rows would be lost: %s have null in the key and the rest repeat another's. Add a column that tells rows apart.",
			humanize.Comma(a.LostRows), humanize.Comma(all.Keyless))
	}
	if a.Partitions > 0 {
		a.PartitionSkew = float64(a.Bytes.Max*a.Partitions) / float64(a.TotalBytes)
		a.NodeSkew = float64(a.NodeBytes[0]*int64(len(a.NodeBytes))) / float64(a.TotalBytes)
	}
	// Without clustering columns a partition is one row, which neither grows nor can be divided.
	if a.Partitions > 0 && len(k.clustering) > 0 {
		a.Recommendation = s.recommend(k, a, a.findFaults())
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

func (a *Advice) findFaults() (found ailments) {
	if largest := a.Largest[0]; largest.Bytes > AimBytes {
		found.large = true
		a.fault("large", "Partition %s has %s; the aim is under 10 MB, and the limit 100 MB.", largest.Key, humanize.Bytes(uint64(largest.Bytes)))
	}
	if len(a.Fastest) > 0 {
		fastest := a.Fastest[0]
		a.PassesAim, a.PassesLimit = fastest.dateOf(AimBytes), fastest.dateOf(LimitBytes)
		if found.unbounded = fastest.secondsTo(AimBytes) < horizon.Seconds(); found.unbounded {
			a.fault("unbounded", "Partitions grow without bound (%s of them). The fastest, %s, passes 10 MB on %s and 100 MB on %s.",
				humanize.Comma(a.Unbounded), fastest.Key, a.PassesAim, cmp.Or(a.PassesLimit, "no foreseeable date"))
		}
	}
	share := float64(a.Hottest[0].RecentRows) / float64(max(1, a.RecentRows))
	if a.RecentRows >= minRecentRows && share > hotShare && (share > hotFactor/float64(a.Active) || a.Active < hotFactor) {
		found.heat = share
		a.fault("hot", "Partition %s is hot: it takes %.0f%% of the recent rows, and so do its replicas.", a.Hottest[0].Key, 100*share)
	}
	return found
}

func (p Partition) secondsTo(bytes int64) float64 { return float64(bytes-p.Bytes) / p.BytesPerSecond }

func (p Partition) dateOf(bytes int64) string {
	if p.secondsTo(bytes) > 10*horizon.Seconds() {
		return ""
	}
	return time.Unix(int64(p.LastSecond+p.secondsTo(bytes)), 0).UTC().Format(time.DateOnly)
}

func reaches(queries, partitionKey []string) (found []Reach, _ error) {
	for _, text := range queries {
		tree, err := parser.Parse(text)
		query, isSelect := tree.(*ast.Select)
		if !isSelect {
			return nil, cmp.Or(err, cqlerr.Invalidf("Only a SELECT can be checked against a key, and this is none: %s", text))
		}
		reach := Reach{text, "one"}
		for _, name := range partitionKey {
			restricts := func(op ast.Operator) bool {
				return slices.ContainsFunc(query.Where, func(r ast.Relation) bool { return r.Op == op && slices.Equal(r.Columns, []string{name}) })
			}
			if !restricts(ast.Equal) && !restricts(ast.In) {
				reach.Partitions = "all"
			} else if !restricts(ast.Equal) && reach.Partitions == "one" {
				reach.Partitions = "several"
			}
		}
		found = append(found, reach)
	}
	return found, nil
}
