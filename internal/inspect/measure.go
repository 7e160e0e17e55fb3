package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// What the storage format spends beside the values, before compression.
const (
	bytesPerRow       = 25
	bytesPerKeyColumn = 1
	bytesPerCell      = 2
	// typicalNumber stands for the size of a decimal, varint or address.
	typicalNumber = 6
)

const (
	// recentShare of a table's time span counts as the present: the partitions written in it are the active ones.
	recentShare = 0.02
	listed      = 5
)

// Spread describes a figure over all partitions.
type Spread struct {
	P50 int64 `json:"p50"`
	P90 int64 `json:"p90"`
	P99 int64 `json:"p99"`
	Max int64 `json:"max"`
}

// Partition is one that stands out.
type Partition struct {
	Key   string `json:"key"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	// RecentRows are those of the last fiftieth of the table's time span, or all if it has no time.
	RecentRows int64 `json:"recent_rows"`
	// BytesPerSecond is its growth over its life, and LastSecond the time of its latest row.
	BytesPerSecond float64 `json:"bytes_per_second"`
	LastSecond     float64 `json:"last_second"`
}

// Bar counts the partitions with at least Bytes, and less than twice that.
type Bar struct {
	Bytes      int64 `json:"bytes"`
	Partitions int64 `json:"partitions"`
}

// Measures are what the rows come to under one key.
type Measures struct {
	Partitions int64 `json:"partitions"`
	// Active partitions have recent rows, and Unbounded ones have had rows for over half of the table's time span too.
	Active     int64  `json:"active_partitions"`
	Unbounded  int64  `json:"unbounded_partitions"`
	RecentRows int64  `json:"recent_rows"`
	TotalBytes int64  `json:"total_bytes"`
	Rows       Spread `json:"rows"`
	Cells      Spread `json:"cells"`
	Bytes      Spread `json:"bytes"`
	Histogram  []Bar  `json:"histogram"`
	// NodeBytes is what each node would hold of one copy.
	NodeBytes []int64     `json:"node_bytes"`
	Largest   []Partition `json:"largest"`
	Hottest   []Partition `json:"hottest"`
	Fastest   []Partition `json:"fastest_growing"`
}

// totals describe the rows as a whole.
type totals struct {
	Rows, Keyless, Keys int64
	First, Last         float64
}

// candidate is a primary key, with the column that orders its rows in time, if there is one.
type candidate struct {
	partition, clustering []*schema.Column
	clock                 *schema.Column
	isOwn                 bool
}

func (k *candidate) columns() []*schema.Column { return slices.Concat(k.partition, k.clustering) }

// seconds is null outside the years 1971 to 2199. Such a time stands for "unknown" or "never", and one would stretch the span of all.
func (k *candidate) seconds() string {
	if k.clock == nil {
		return "0"
	}
	return fmt.Sprintf("CASE WHEN %s >= '1971-01-01' AND %[1]s < '2200-01-01' THEN CAST(epoch_ms(%[1]s) AS double) / 1000 END", asTime(k.clock))
}

func (k *candidate) isComplete() string {
	return strings.Join(each(k.columns(), quoted), " IS NOT NULL AND ") + " IS NOT NULL"
}

func (s *Subject) totalsOf(ctx context.Context, k *candidate) (totals, error) {
	keys := "count(*)"
	if !k.isOwn {
		keys = fmt.Sprintf("count(DISTINCT row(%s)) FILTER (WHERE %s)", strings.Join(each(k.columns(), quoted), ", "), k.isComplete())
	}
	return askOne[totals](ctx, s, fmt.Sprintf(`SELECT count(*) AS rows, count(*) FILTER (WHERE NOT (%s)) AS keyless, %s AS keys,
		min(%[3]s) AS first, max(%[3]s) AS last FROM subject`, k.isComplete(), keys, k.seconds()))
}

func valueBytes(column *schema.Column) string {
	switch t := column.Type; {
	case t.FixedSize() > 0:
		return strconv.Itoa(t.FixedSize())
	case t.IsString():
		return "strlen(" + quoted(column) + ")"
	case t.Kind == cqltype.KindBlob:
		return "octet_length(" + quoted(column) + ")"
	case t.IsScalar():
		return strconv.Itoa(typicalNumber)
	}
	return "strlen(CAST(" + quoted(column) + " AS text))"
}

// layout returns the bytes of a row and of a partition's static cells as SQL, and how many cells each has.
func (s *Subject) layout(k *candidate) (rowBytes, staticBytes string, rowCells, staticCells int) {
	rowBytes, staticBytes = strconv.Itoa(bytesPerRow), "0"
	for _, column := range s.Table.Columns {
		cell := fmt.Sprintf(" + CASE WHEN %s IS NULL THEN 0 ELSE %d + %s END", quoted(column), bytesPerCell, valueBytes(column))
		switch {
		case slices.Contains(k.columns(), column):
			rowBytes += fmt.Sprintf(" + %d + %s", bytesPerKeyColumn, valueBytes(column))
		case column.Kind == schema.Static && k.isOwn:
			staticBytes, staticCells = staticBytes+cell, staticCells+1
		default:
			rowBytes, rowCells = rowBytes+cell, rowCells+1
		}
	}
	return rowBytes, staticBytes, rowCells, staticCells
}

const measuring = `WITH partitions AS MATERIALIZED (
	SELECT {key} AS key, count(*) AS rows, CAST(sum({rowBytes}) + max({staticBytes}) AS bigint) AS bytes,
		count(*) FILTER (WHERE {isRecent}) AS recent_rows, max({seconds}) AS last_second,
		max({seconds}) - min({seconds}) AS span
	FROM subject WHERE {complete} GROUP BY {columns}),
grown AS (SELECT *, CASE WHEN span > 0 THEN bytes / span ELSE 0 END AS bytes_per_second, recent_rows > 0 AND span > {lifelong} AS unbounded FROM partitions)
SELECT count(*) AS partitions, count(*) FILTER (WHERE recent_rows > 0) AS active_partitions,
	count(*) FILTER (WHERE unbounded) AS unbounded_partitions, sum(recent_rows) AS recent_rows, sum(bytes) AS total_bytes,
	{rowSpread} AS rows, {byteSpread} AS bytes,
	(SELECT list({'bytes': CAST(pow(2, bits) AS bigint), 'partitions': n} ORDER BY bits)
		FROM (SELECT floor(log2(bytes)) AS bits, count(*) AS n FROM partitions GROUP BY bits)) AS histogram,
	(SELECT list(held) FROM (SELECT sum(bytes) AS held FROM partitions GROUP BY hash(key) % {nodes})) AS node_bytes,
	{largest} AS largest, {hottest} AS hottest, {fastest} AS fastest_growing
FROM grown`

// spreadOf counts equal values first, since a million partitions have only a few sizes between them.
func spreadOf(figure string) string {
	return fmt.Sprintf(`(SELECT {'p50': min(v) FILTER (WHERE below >= 0.5), 'p90': min(v) FILTER (WHERE below >= 0.9),
		'p99': min(v) FILTER (WHERE below >= 0.99), 'max': max(v)}
		FROM (SELECT v, CAST(sum(n) OVER (ORDER BY v) AS double) / sum(n) OVER () AS below
			FROM (SELECT %s AS v, count(*) AS n FROM partitions GROUP BY v)))`, figure)
}

func topOf(filter, figure string) string {
	return fmt.Sprintf(`(SELECT list({'key': CAST(key AS text), 'rows': rows, 'bytes': bytes, 'recent_rows': recent_rows,
		'bytes_per_second': bytes_per_second, 'last_second': last_second} ORDER BY %[2]s DESC)
		FROM (SELECT * FROM grown WHERE %[1]s ORDER BY %[2]s DESC LIMIT %[3]d))`, filter, figure, listed)
}

func (s *Subject) measure(ctx context.Context, k *candidate, all totals, nodes int) (Measures, error) {
	rowBytes, staticBytes, rowCells, staticCells := s.layout(k)
	columns, span := strings.Join(each(k.partition, quoted), ", "), all.Last-all.First
	key, lifelong := columns, span/2
	if slices.ContainsFunc(k.partition, func(c *schema.Column) bool { return isTime(c.Type) && c.Type.Kind != cqltype.KindTimeUUID }) {
		lifelong = span // a time bucket ends, even if the rows so far fit in one
	}
	if len(k.partition) > 1 {
		key = "row(" + columns + ")"
	}
	isRecent := "true"
	if span > 0 {
		isRecent = fmt.Sprintf("%s >= %f", k.seconds(), all.Last-span*recentShare)
	}
	m, err := askOne[Measures](ctx, s, strings.NewReplacer(
		"{key}", key, "{columns}", columns, "{complete}", k.isComplete(), "{rowBytes}", rowBytes, "{staticBytes}", staticBytes,
		"{seconds}", k.seconds(), "{isRecent}", isRecent, "{lifelong}", fmt.Sprintf("%f", lifelong+1),
		"{nodes}", strconv.Itoa(nodes), "{rowSpread}", spreadOf("rows"), "{byteSpread}", spreadOf("bytes"),
		"{largest}", topOf("true", "bytes"), "{hottest}", topOf("true", "recent_rows"), "{fastest}", topOf("unbounded", "bytes_per_second"),
	).Replace(measuring))
	cells := func(rows int64) int64 { return rows*int64(rowCells) + min(rows, 1)*int64(staticCells) }
	m.Cells = Spread{cells(m.Rows.P50), cells(m.Rows.P90), cells(m.Rows.P99), cells(m.Rows.Max)}
	m.NodeBytes = append(m.NodeBytes, make([]int64, nodes-len(m.NodeBytes))...)
	slices.SortFunc(m.NodeBytes, func(a, b int64) int { return cmp.Compare(b, a) })
	return m, err
}
