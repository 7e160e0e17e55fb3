package inspect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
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
		texts = append(texts, fmt.Sprintf("The new column %s is the start of the %s in which %s falls, in UTC; read one %[2]s at a time.",
			added[0].name, r.Bucket, cqlName(k.clock)))
	}
	if r.Shards > 0 {
		shard := addition{s.freeName("shard"), "int", fmt.Sprintf("CAST(hash(%s) %% %d AS int)", strings.Join(each(k.clustering, quoted), ", "), r.Shards)}
		added = append(added, shard)
		texts = append(texts, fmt.Sprintf("Spread new rows over %s 0 to %d, and read with %[1]s IN (...). "+
			"A row that is written again must keep its %[1]s.", shard.name, r.Shards-1))
	}
	s.writeStatements(r, k, added)
	r.Text = strings.Join(append(texts, s.caveats()...), " ")
	return r
}

// caveats say what the statements do not carry over.
func (s *Subject) caveats() (texts []string) {
	if s.Table.HasStatics() {
		texts = append(texts, "Static columns become regular ones, since a partition's rows are parted.")
	}
	if s.Table.DefaultTTL > 0 {
		texts = append(texts, "Copied rows start their TTL anew.")
	}
	if s.Table.IsCounter() {
		texts = append(texts, "Counters cannot be inserted: copy them with manto export --query and manto import.")
	}
	if len(s.Table.Indexes) > 0 || slices.ContainsFunc(s.Table.Columns, func(c *schema.Column) bool { return c.Mask != nil }) {
		texts = append(texts, "Give the new table this one's indexes and masks before you fill it.")
	}
	return texts
}

func (s *Subject) freeName(name string) string {
	for s.Table.Column(name) != nil {
		name += "_key"
	}
	return name
}

func (s *Subject) writeStatements(r *Recommendation, k *candidate, added []addition) {
	columns := s.Table.DeclaredOrder()
	partition, names, values := each(k.partition, cqlName), each(columns, quoted), each(columns, quoted)
	declarations := each(columns, func(c *schema.Column) string {
		if slices.Contains(k.columns(), c) {
			return cqlName(c) + " " + c.Type.Freeze().String()
		}
		return cqlName(c) + " " + c.Type.String()
	})
	for _, column := range added {
		partition, names, values = append(partition, column.name), append(names, `"`+column.name+`"`), append(values, column.value)
		declarations = append(declarations, column.name+" "+column.cqlType)
	}
	r.Key = keyText(partition, each(k.clustering, cqlName))
	next := s.successor()
	r.Statements = []string{fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))%s;", next, strings.Join(declarations, ", "), r.Key, s.options(k))}
	if s.Relation.Table != nil && !s.Table.IsCounter() {
		r.Statements = append(r.Statements, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s;",
			next, strings.Join(names, ", "), strings.Join(values, ", "), sqltext.Name{Schema: s.Table.Keyspace, Name: s.Table.Name}.Quoted()))
	}
}

// successor names a table that is not there yet, so that the copy cannot go into an earlier one.
func (s *Subject) successor() *schema.Table {
	next := &schema.Table{Keyspace: s.Table.Keyspace, Name: s.Table.Name}
	for version := 2; s.Schema.Table(next.Keyspace, next.Name) != nil; version++ {
		next.Name = fmt.Sprint(s.Table.Name, "_v", version)
	}
	return next
}

func (s *Subject) options(k *candidate) string {
	var options []string
	if slices.ContainsFunc(k.clustering, func(c *schema.Column) bool { return c.Descending }) {
		order := each(k.clustering, func(c *schema.Column) string {
			return cqlName(c) + map[bool]string{false: " ASC", true: " DESC"}[c.Descending]
		})
		options = append(options, "CLUSTERING ORDER BY ("+strings.Join(order, ", ")+")")
	}
	if s.Table.DefaultTTL > 0 {
		options = append(options, fmt.Sprint("default_time_to_live = ", s.Table.DefaultTTL))
	}
	if options == nil {
		return ""
	}
	return " WITH " + strings.Join(options, " AND ")
}
