package main

import (
	"fmt"
	"strings"
)

// language is a set of those that a statement is valid in.
type language uint8

const (
	inCQL language = 1 << iota
	inSQL
	inBoth = inCQL | inSQL
)

type statement struct {
	name     string
	language language
	// before is SQL that runs untimed before each round.
	text, before string
}

// shop is a keyspace whose tables and statements all grow with n.
type shop struct {
	keyspace string
	n        int
}

// list joins a pattern for each of count numbers, which stand where it has a #.
func list(count int, pattern, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(pattern, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// expand fills in the keyspace for @, and the size for $n.
func (s shop) expand(text string) string {
	return strings.NewReplacer("@", s.keyspace+".", "$n", fmt.Sprint(s.n)).Replace(text)
}

const orderTable = "(region int, id int, customer text, total decimal, note text, placed timestamp, PRIMARY KEY (region, id))"

// fillOrders gives each of ten regions n orders.
func fillOrders(table string) string {
	return "INSERT INTO @" + table + ` (region, id, customer, total, note, placed) SELECT i % 10, i // 10, 'c' || i % 7, (i % 9973) * 0.01,
		md5(i::text), TIMESTAMPTZ '2024-01-01' + to_seconds(i * 61) FROM range(10 * $n) r(i)`
}

func (s shop) fixture() []string {
	statements := []string{
		"CREATE KEYSPACE " + s.keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TABLE @orders " + orderTable, "CREATE INDEX ON @orders (customer)", fillOrders("orders"),
		"CREATE TABLE @copied " + orderTable, "CREATE TABLE @viewed " + orderTable, fillOrders("viewed"),
		"CREATE MATERIALIZED VIEW @spent AS SELECT customer, sum(total) AS total, max(placed) AS latest FROM @viewed GROUP BY customer",
		"CREATE TABLE @stock (item int PRIMARY KEY, n int)", "INSERT INTO @stock (item, n) SELECT i, 0 FROM range($n) r(i)",
		"CREATE TABLE @visits (page int, day int, n counter, PRIMARY KEY (page, day))",
		"CREATE TABLE @queue (q int, id int, job text, PRIMARY KEY (q, id))",
		"INSERT INTO @queue (q, id, job) SELECT 0, i, 'job' FROM range(2 * $n) r(i)",
		"CREATE TABLE @carts (id int PRIMARY KEY, tags set<int>, prices map<int, text>, trail list<int>, body text)",
		"INSERT INTO @carts (id, tags, trail) SELECT 0, range($n), range($n)",
		"CREATE TABLE @survey (id int PRIMARY KEY, " + list(s.n/20, "q# int", ", ") + ")",
		"INSERT INTO @survey (id, " + list(s.n/20, "q#", ", ") + ") VALUES (0, " + list(s.n/20, "#", ", ") + ")",
		list(s.n/100+1, "CREATE TABLE @archive# "+orderTable, "; "),
	}
	for i, text := range statements {
		statements[i] = s.expand(text)
	}
	return statements
}

func (s shop) statements() []statement {
	all := append(append(s.reads(), s.writes()...), s.definitions()...)
	for i := range all {
		all[i].text, all[i].before = s.expand(all[i].text), s.expand(all[i].before)
	}
	return all
}

func (s shop) reads() []statement {
	numbers := list(s.n, "#", ", ")
	return []statement{
		{"One row by key", inBoth, "SELECT * FROM @orders WHERE region = 3 AND id = 7", ""},
		{"A partition of n rows", inBoth, "SELECT * FROM @orders WHERE region = 3", ""},
		{"The same, reversed", inBoth, "SELECT * FROM @orders WHERE region = 3 ORDER BY id DESC", ""},
		{"The last 10 of n rows", inBoth, "SELECT * FROM @orders WHERE region = 3 ORDER BY id DESC LIMIT 10", ""},
		{"IN with n clustering keys", inBoth, "SELECT * FROM @orders WHERE region = 3 AND id IN (" + numbers + ")", ""},
		{"IN with n partition keys", inBoth, "SELECT * FROM @stock WHERE item IN (" + numbers + ")", ""},
		{"A table of 10n rows", inBoth, "SELECT * FROM @orders", ""},
		{"The same as JSON", inBoth, "SELECT JSON * FROM @orders", ""},
		{"A seventh of it, by index", inBoth, "SELECT * FROM @orders WHERE customer = 'c3'", ""},
		{"A filter over it", inCQL, "SELECT * FROM @orders WHERE total > 99.5 ALLOW FILTERING", ""},
		{"A filter over it with IN of n", inCQL, "SELECT id FROM @orders WHERE total IN (" + numbers + ") ALLOW FILTERING", ""},
		{"Its distinct partitions", inBoth, "SELECT DISTINCT region FROM @orders", ""},
		{"GROUP BY its partition key", inBoth, "SELECT region, count(*), sum(total) FROM @orders GROUP BY region", ""},
		{"GROUP BY another column", inBoth, "SELECT customer, avg(total) FROM @orders GROUP BY customer", ""},
		{"A join", inBoth, "SELECT count(*) FROM @orders o JOIN @stock s ON s.item = o.id", ""},
		{"A window", inSQL, "SELECT id, sum(total) OVER (PARTITION BY customer ORDER BY placed) FROM @orders", ""},
		{"An aggregating view", inBoth, "SELECT * FROM @spent", ""},
		{"Collections of n elements", inBoth, "SELECT tags, trail FROM @carts WHERE id = 0", ""},
		{"A row of n/20 columns", inBoth, "SELECT " + list(s.n/20, "q#", ", ") + " FROM @survey WHERE id = 0", ""},
		{"Their write times", inCQL, "SELECT " + list(s.n/20, "writetime(q#)", ", ") + " FROM @survey WHERE id = 0", ""},
		{"The catalog's columns", inSQL, "SELECT * FROM information_schema.columns WHERE table_schema = '" + s.keyspace + "'", ""},
		{"The schema's columns", inCQL, "SELECT * FROM system_schema.columns WHERE keyspace_name = '" + s.keyspace + "'", ""},
	}
}

func (s shop) writes() []statement {
	numbers := list(s.n, "#", ", ")
	batch := func(kind, pattern string) string {
		return "BEGIN " + kind + " BATCH " + list(s.n/10, pattern, "; ") + "; APPLY BATCH"
	}
	return []statement{
		{"Insert one row", inBoth, "INSERT INTO @stock (item, n) VALUES (1, 1)", ""},
		{"Update one row with IF", inBoth, "UPDATE @stock SET n = 2 WHERE item = 1 IF n >= 0", ""},
		{"Insert a text of 50n bytes", inBoth, "INSERT INTO @carts (id, body) VALUES (1, '" + strings.Repeat("it''s here ", 5*s.n) + "')", ""},
		{"Insert a set of n", inBoth, "INSERT INTO @carts (id, tags) VALUES (2, {" + numbers + "})", ""},
		{"Insert a map of n as JSON", inBoth, `INSERT INTO @carts JSON '{"id": 3, "prices": {` + list(s.n, `"#": "p#"`, ", ") + `}}'`, ""},
		{"Set one of n list elements", inBoth, "UPDATE @carts SET trail[5] = 5 WHERE id = 0", ""},
		{
			"Remove n values from a list", inBoth, "UPDATE @carts SET trail = trail - [" + numbers + "] WHERE id = 4",
			"INSERT INTO @carts (id, trail) SELECT 4, range($n)",
		},
		{
			"Set n/10 list elements", inBoth, "UPDATE @carts SET " + list(s.n/10, "trail[#0] = #", ", ") + " WHERE id = 0", "",
		},
		{"Update with IN of n", inBoth, "UPDATE @stock SET n = 3 WHERE item IN (" + numbers + ")", ""},
		{"Logged batch of n/10", inBoth, batch("", "INSERT INTO @stock (item, n) VALUES (#, #)"), ""},
		{"Conditional batch of n/10", inBoth, batch("", "UPDATE @queue SET job = 'job' WHERE q = 0 AND id = # IF job != 'x'"), ""},
		{"Counter batch of n/10", inBoth, batch("COUNTER", "UPDATE @visits SET n = n + 1 WHERE page = 0 AND day = #"), ""},
		{"Batch of n/10 range deletes", inBoth, batch("UNLOGGED", "DELETE FROM @queue WHERE q = 1 AND id > #0 AND id < #5"), ""},
		{"Insert n rows of VALUES", inBoth, "INSERT INTO @stock (item, n) VALUES " + list(s.n, "(#, #)", ", "), ""},
		{
			"Upsert n/10 rows with a sum", inSQL, "INSERT INTO @stock (item, n) VALUES " + list(s.n/10, "(#, 1)", ", ") +
				" ON CONFLICT (item) DO UPDATE SET n = stock.n + EXCLUDED.n", "",
		},
		{"Insert n rows unless they exist", inSQL, "INSERT INTO @stock (item, n) SELECT i, 0 FROM range($n) r(i) ON CONFLICT DO NOTHING", ""},
		{"Copy 10n rows to a table", inBoth, "INSERT INTO @copied SELECT * FROM @orders", ""},
		{"Delete n rows under a view", inBoth, "DELETE FROM @viewed WHERE region = 3", "INSERT INTO @viewed SELECT * FROM @orders WHERE region = 3"},
		{"Truncate 10n rows", inBoth, "TRUNCATE @copied", fillOrders("copied")},
	}
}

func (s shop) definitions() []statement {
	return []statement{
		{"Create a table of n/20 columns", inBoth, "CREATE TABLE @form (id int PRIMARY KEY, " + list(s.n/20, "q# text", ", ") + ")", "DROP TABLE IF EXISTS @form"},
		{"Add a column to one", inBoth, "ALTER TABLE @survey ADD extra int", "ALTER TABLE @survey DROP IF EXISTS extra"},
		{"Drop a table", inBoth, "DROP TABLE @form", "CREATE TABLE IF NOT EXISTS @form (id int PRIMARY KEY)"},
		{"Describe n/100 tables", inCQL, "DESCRIBE KEYSPACE " + s.keyspace, ""},
		{"Cache 10n rows", inBoth, "CACHE TABLE @orders", "UNCACHE TABLE IF EXISTS @orders"},
	}
}
