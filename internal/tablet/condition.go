package tablet

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// evaluate tests conditions, and returns the greatest timestamp among all that they read.
func (m *machine) evaluate(t *table, prefix []byte, conditions []row.Condition) (outcome row.Outcome, newest int64, err error) {
	r := &m.resolver
	newest = row.NoTimestamp
	var live bool
	for i := range conditions {
		condition := &conditions[i]
		if size := len(condition.Clustering); size != 0 && size != t.ClusteringSize {
			return outcome, 0, cqlerr.Invalidf("Some clustering keys are missing in a condition on %s", t)
		}
		if i == 0 || !slices.EqualFunc(condition.Clustering, conditions[i-1].Clustering, bytes.Equal) {
			m.key = row.AppendRowSuffix(m.key[:0], t.Table, condition.Clustering)
			live = m.loadRow(t, prefix, m.key)
			newest = max(newest, r.deleted, m.summarize(r.head).Newest, m.summarize(r.record).Newest)
		}
		holds, err := condition.Holds(&r.loader.Row, live)
		if err != nil {
			return outcome, 0, err
		}
		if !holds {
			return row.Outcome{Current: m.currentRows(t, prefix, conditions)}, 0, nil
		}
	}
	return row.Outcome{Applied: true}, newest, nil
}

func (m *machine) summarize(record []byte) row.Summary {
	summary, err := row.Summarize(record)
	m.out.Fail(err)
	return summary
}

// currentRows returns the rows that conditions name.
func (m *machine) currentRows(t *table, prefix []byte, conditions []row.Condition) row.Page {
	read := row.Read{Table: t.Table, PartitionKey: row.PartitionKeyOf(prefix), StaticRows: true, Now: m.clock()}
	named := map[string][][]byte{}
	for _, condition := range conditions {
		if len(condition.Clustering) > 0 {
			named[string(row.AppendClustering(nil, t.Table, condition.Clustering))] = condition.Clustering
		}
	}
	for _, key := range sortedKeys(named) {
		read.Slices = append(read.Slices, row.Slice{Start: row.Bound{Values: named[key]}, End: row.Bound{Values: named[key]}})
	}
	var page row.PageBuilder
	m.with(func(cursor *storage.Cursor) {
		m.out.Fail(scan(cursor, t, &read, nil, func(r *row.Row) bool {
			page.Add(r)
			return len(named) > 0
		}))
	})
	return page.Page()
}
