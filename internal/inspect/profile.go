package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// DefaultSample is how many rows a profile looks at unless it is told otherwise.
	DefaultSample = 1_000_000

	histogramBars = 10
	// columnsPerQuery bounds the size of one query for a wide table.
	columnsPerQuery = 32
	shownLength     = 100
)

// Profile describes a table's columns. All figures but Rows are of the sample.
type Profile struct {
	Table   string          `json:"table"`
	Rows    int64           `json:"rows"`
	Sampled int64           `json:"sampled_rows"`
	Columns []ColumnProfile `json:"columns"`
}

// ColumnProfile describes one column. Values are given as text, cut at 100 characters.
type ColumnProfile struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Rows     int64   `json:"rows"`
	Nulls    int64   `json:"nulls"`
	Distinct int64   `json:"distinct"`
	Min      *string `json:"min"`
	Max      *string `json:"max"`
	// Quantiles are the 5th, 25th, 50th, 75th and 95th percentile of numbers and times.
	Quantiles []string `json:"quantiles,omitempty"`
	// Mean and Deviation are of finite numbers. Histogram counts those, or times, in ten equal steps from the least to the greatest.
	Mean      *float64    `json:"mean,omitempty"`
	Deviation *float64    `json:"deviation,omitempty"`
	Histogram []int64     `json:"histogram,omitempty"`
	Frequent  []Frequency `json:"frequent"`
	Samples   []string    `json:"samples"`
}

// Frequency is how often a value occurs.
type Frequency struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// Profile looks at about sample rows, or all if that is 0, and at the columns that wanted accepts.
func (s *Subject) Profile(ctx context.Context, sample int64, wanted func(column string) bool) (*Profile, error) {
	p, err := askOne[*Profile](ctx, s, "SELECT count(*) AS rows FROM subject")
	if err != nil {
		return nil, err
	}
	p.Table = s.Table.String()
	rows := "subject"
	if sample > 0 && p.Rows > sample {
		// Chosen by key, so that every column sees the same rows, in any order of scanning.
		rows += fmt.Sprintf(" WHERE hash(%s) %% %d < %d", strings.Join(each(s.Table.PrimaryKey(), quoted), ", "), p.Rows, sample)
	}
	columns := slices.DeleteFunc(slices.Clone(s.Table.DeclaredOrder()), func(c *schema.Column) bool { return !wanted(c.Name) })
	for group := range slices.Chunk(columns, columnsPerQuery) {
		answer, err := askOne[struct{ Columns []ColumnProfile }](ctx, s, fmt.Sprintf("WITH sampled AS MATERIALIZED (SELECT %s FROM %s) SELECT [%s] AS columns",
			strings.Join(each(group, quoted), ", "), rows, strings.Join(each(group, profiling), ", ")))
		if err != nil {
			return nil, err
		}
		for i, profile := range answer.Columns {
			profile.Name, profile.Type, p.Sampled = group[i].Name, group[i].Type.String(), profile.Rows
			p.Columns = append(p.Columns, profile)
		}
	}
	return p, nil
}

// profiling works on the distinct values and their counts, which for most columns are far fewer than the rows.
func profiling(column *schema.Column) string {
	number, ordered := "CAST(NULL AS double)", column.Type.IsNumeric() || isTime(column.Type)
	if column.Type.IsNumeric() {
		number = "TRY_CAST(v AS double)"
	} else if ordered && column.Type.Kind != cqltype.KindDuration {
		number = "CAST(epoch_ms(CAST(v AS timestamptz)) AS double)"
	}
	return strings.NewReplacer(
		"{column}", quoted(column), "{number}", number, "{ordered}", fmt.Sprint(ordered), "{numeric}", fmt.Sprint(column.Type.IsNumeric()),
		"{text}", fmt.Sprintf("left(CAST(v AS text), %d)", shownLength), "{bars}", fmt.Sprint(histogramBars), "{listed}", fmt.Sprint(listed),
	).Replace(`(WITH counted AS MATERIALIZED (SELECT {column} AS v, count(*) AS n FROM sampled GROUP BY 1),
	known AS (SELECT * FROM counted WHERE v IS NOT NULL),
	numbers AS (SELECT * FROM (SELECT {number} AS x, n FROM known) WHERE abs(x) < 1e150),
	moments AS (SELECT sum(x * n) / sum(n) AS mean, min(x) AS low, max(x) AS high FROM numbers),
	ranked AS (SELECT v, CAST(sum(n) OVER (ORDER BY v) AS double) / sum(n) OVER () AS below FROM known WHERE {ordered})
	SELECT to_json({
		'rows': coalesce(sum(n), 0), 'nulls': coalesce(sum(n) FILTER (WHERE v IS NULL), 0), 'distinct': count(v),
		'min': (SELECT {text} FROM (SELECT min(v) AS v FROM known)), 'max': (SELECT {text} FROM (SELECT max(v) AS v FROM known)),
		'quantiles': (SELECT list({text} ORDER BY p) FROM (SELECT p, min(v) AS v
			FROM ranked, unnest([0.05, 0.25, 0.5, 0.75, 0.95]) AS wanted(p) WHERE below >= p GROUP BY p)),
		'mean': (SELECT mean FROM moments WHERE {numeric}),
		'deviation': (SELECT sqrt(sum((x - mean) * (x - mean) * n) / nullif(sum(n) - 1, 0)) FROM numbers, moments WHERE {numeric}),
		'histogram': (SELECT CASE WHEN count(held) > 0 THEN list(coalesce(held, 0) ORDER BY bar) END FROM range({bars}) AS bars(bar) LEFT JOIN
			(SELECT least({bars} - 1, coalesce(floor({bars} * (x - low) / nullif(high - low, 0)), 0)) AS step, sum(n) AS held
				FROM numbers, moments GROUP BY step) ON step = bar),
		'frequent': (SELECT list({'value': {text}, 'count': n} ORDER BY n DESC, v) FROM (SELECT * FROM known ORDER BY n DESC, v LIMIT {listed})),
		'samples': (SELECT list({text}) FROM (SELECT * FROM known ORDER BY hash(v) LIMIT {listed}))
	}) FROM counted)`)
}
