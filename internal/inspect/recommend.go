package inspect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// targetBytes leaves room for bursts and for growth in traffic.
	targetBytes = AimBytes / 2
	// targetShare is the most of the traffic that one shard of a hot partition should take.
	targetShare = 0.1
	day         = 24 * 60 * 60
)

// widths are the time buckets to choose from, widest first.
var widths = []struct {
	unit    string
	seconds float64
}{{"year", 366 * day}, {"month", 31 * day}, {"week", 7 * day}, {"day", day}, {"hour", 60 * 60}, {"minute", 60}}

// Recommendation is a key without the faults found.
type Recommendation struct {
	Key string `json:"key"`
	// Bucket is the unit of time that each partition covers, and Shards how many share its rows. Either may be absent.
	Bucket string `json:"bucket,omitempty"`
	Shards int    `json:"shards,omitempty"`
	Text   string `json:"text"`
	// Statements create a table with that key and, unless the rows are in a file, copy them into it.
	Statements []string `json:"statements"`
}

// addition is a column that a recommendation puts into the partition key.
type addition struct{ name, cqlType, value string }

// recommend returns nil if there is nothing to cure.
func (s *Subject) recommend(k *candidate, a *Advice, found ailments) *Recommendation {
	if found == (ailments{}) {
		return nil
	}
	r := &Recommendation{Shards: int(math.Ceil(found.heat / targetShare))}
	size := float64(a.Largest[0].Bytes)
	if growing := slices.Concat(a.Fastest, a.Largest); k.clock != nil && (found.large || found.unbounded) {
		rate := 0.0
		for _, partition := range growing {
			rate = max(rate, partition.BytesPerSecond)
		}
		for i := 0; rate > 0 && i < len(widths) && (i == 0 || size/float64(max(1, r.Shards)) > targetBytes); i++ {
			if r.Bucket, size = widths[i].unit, rate*widths[i].seconds; k.clock.Type.Kind == cqltype.KindDate && r.Bucket == "day" {
				break
			}
		}
	}
	if r.Shards = max(r.Shards, int(math.Ceil(size/targetBytes))); r.Shards == 1 {
		r.Shards = 0
	}

	var added []addition
	var texts []string
	if r.Bucket != "" {
		added = append(added, addition{s.freeName(r.Bucket), "timestamp", fmt.Sprintf("date_trunc('%s', %s)", r.Bucket, asTime(k.clock))})
		texts = append(texts, fmt.Sprintf("Write the start of each row's %s into %s, and read one %[1]s at a time.", r.Bucket, added[0].name))
	}
	if r.Shards > 0 {
		shard := addition{s.freeName("shard"), "int", fmt.Sprintf("CAST(hash(%s) %% %d AS int)", strings.Join(each(k.clustering, quoted), ", "), r.Shards)}
		added = append(added, shard)
		texts = append(texts, fmt.Sprintf("Spread new rows over %s 0 to %d, and read with %[1]s IN (...).", shard.name, r.Shards-1))
	}
	r.Text = strings.Join(texts, " ")
	s.writeStatements(r, k, added)
	return r
}

func (s *Subject) freeName(name string) string {
	for s.Table.Column(name) != nil {
		name += "_key"
	}
	return name
}

func (s *Subject) writeStatements(r *Recommendation, k *candidate, added []addition) {
	partition, names, values := each(k.partition, cqlName), each(s.Table.Columns, quoted), each(s.Table.Columns, quoted)
	declarations := each(s.Table.Columns, func(c *schema.Column) string { return cqlName(c) + " " + c.Type.String() })
	for _, column := range added {
		partition, names, values = append(partition, column.name), append(names, `"`+column.name+`"`), append(values, column.value)
		declarations = append(declarations, column.name+" "+column.cqlType)
	}
	r.Key = keyText(partition, each(k.clustering, cqlName))
	next := &schema.Table{Keyspace: s.Table.Keyspace, Name: s.Table.Name + "_v2"}
	create := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", next, strings.Join(declarations, ", "), r.Key)
	if slices.ContainsFunc(k.clustering, func(c *schema.Column) bool { return c.Descending }) {
		order := each(k.clustering, func(c *schema.Column) string {
			return cqlName(c) + map[bool]string{false: " ASC", true: " DESC"}[c.Descending]
		})
		create += " WITH CLUSTERING ORDER BY (" + strings.Join(order, ", ") + ")"
	}
	if r.Statements = []string{create + ";"}; s.Relation.Table != nil {
		r.Statements = append(r.Statements, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s;",
			next, strings.Join(names, ", "), strings.Join(values, ", "), s.Table))
	}
}
