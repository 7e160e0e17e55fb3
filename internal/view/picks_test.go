package view_test

import "testing"

// A view that only picks columns skips the SQL worker, and must hold what it would if a condition made it go there.
func TestPickedColumnsAreWhatSQLGives(t *testing.T) {
	const (
		columns = "k, t, b, ok, n, x, ts, d, u"
		table   = "(k int PRIMARY KEY, t text, b blob, ok boolean, n bigint, x double, ts timestamp, d date, u uuid)"
	)
	onOneNode(t, func(f *fixture) {
		f.must("CREATE TABLE base %s", table)
		for name, query := range map[string]string{
			"star": "SELECT * FROM base", "named": "SELECT " + columns + " FROM base", "computed": "SELECT * FROM base WHERE k > 0",
			"replaced": "SELECT * REPLACE (n + 0 AS n) FROM base",
		} {
			f.must("CREATE TABLE %s %s", name, table)
			f.must("CREATE MATERIALIZED VIEW to_%[1]s TO %[1]s AS %s", name, query)
			picks := f.server(f.Nodes[0]).cluster.Schema().Table("ks", "to_"+name).View.Query.Picks
			if want := name == "star" || name == "named"; (picks != nil) != want {
				f.t.Errorf("%s has the picks %v", query, picks)
			}
		}
		for _, values := range []string{
			"1, 'a', 0x00, true, -7, -0.0, '2020-02-29 01:02:03.004', '1969-12-31', 5b6962dd-3f90-4c93-8f61-eabfa4a803e2",
			"2, '', 0x, blobAsBoolean(0x), blobAsBigint(0x), blobAsDouble(0x), blobAsTimestamp(0x), null, blobAsUuid(0x)",
			"3, null, null, blobAsBoolean(0x02), null, NaN, -1, null, null",
		} {
			f.must("INSERT INTO base (%s) VALUES (%s)", columns, values)
		}
		const read = "SELECT " + columns + ", booleanAsBlob(ok), bigintAsBlob(n) FROM "
		for _, name := range []string{"star", "named", "replaced"} {
			f.expect(read+name, lines(f.must(read+"computed"))...)
		}
	})
}
