package node_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/proctest"
)

const (
	dataPermissions = "CREATE ALTER DROP SELECT MODIFY AUTHORIZE"
	// superuser is the need of a statement that no grant allows.
	superuser = "SUPERUSER"
)

// guarded lists each kind of statement with the permissions that it needs, on the keyspace ks unless they name something else.
// They run in order on each port, so later ones clear up after earlier ones.
var guarded = []struct{ statement, needs string }{
	{"SELECT v FROM ks.t WHERE k = 1", "SELECT"},
	{"SELECT count(*) FROM ks.t", "SELECT"},
	{"SELECT v, count(*) FROM ks.t GROUP BY v", "SELECT"},
	{"WITH c AS (SELECT v FROM ks.t) SELECT (SELECT max(v) FROM c)", "SELECT"},
	{"SELECT v, count(*) FROM ks.cached GROUP BY v", "SELECT"},
	{"SELECT k FROM ks.by_v WHERE v = 'a'", "SELECT"},
	{"SELECT n FROM ks.totals WHERE v = 'a'", "SELECT"},
	{"SELECT * FROM ks.plain_view", "SELECT"},
	{"SELECT * FROM ks.buffer", "SELECT"},
	{"EXPLAIN SELECT v FROM ks.t", "SELECT"},
	{"EXPLAIN ANALYZE SELECT v FROM ks.t", "SELECT"},
	{"SELECT * FROM system_views.query_log", "SELECT:system_views.query_log"},
	{"SELECT error, count(*) FROM system.dead_letter_queue GROUP BY error", "SELECT:system.dead_letter_queue"},
	{"INSERT INTO ks.t (k, v) VALUES (2, 'b')", "MODIFY"},
	{"INSERT INTO ks.t (k, v) VALUES (3, 'b'), (4, 'b')", "MODIFY"},
	{"INSERT INTO ks.buffer (k, v) VALUES (5, 'b')", "MODIFY"},
	{"INSERT INTO ks.t (k, v) VALUES (2, 'b') IF NOT EXISTS", "MODIFY SELECT"},
	{"INSERT INTO ks.cached (k, v) SELECT k, v FROM ks.t", "MODIFY SELECT"},
	{"UPDATE ks.t SET v = 'c' WHERE k = 2", "MODIFY"},
	{"DELETE v FROM ks.t WHERE k = 2 IF EXISTS", "MODIFY SELECT"},
	{"BEGIN BATCH INSERT INTO ks.t (k) VALUES (6); DELETE FROM ks.cached WHERE k = 6; APPLY BATCH", "MODIFY"},
	{"CREATE TABLE ks.made (k int PRIMARY KEY, v int)", "CREATE"},
	{"ALTER TABLE ks.made ADD w int", "ALTER"},
	{"CREATE INDEX made_v ON ks.made (v)", "ALTER"},
	{"DROP INDEX ks.made_v", "ALTER"},
	{"CREATE MATERIALIZED VIEW ks.made_sums AS SELECT v, sum(w) AS s FROM ks.made GROUP BY v", "ALTER SELECT"},
	{"DROP MATERIALIZED VIEW ks.made_sums", "ALTER"},
	{"CREATE MATERIALIZED VIEW ks.made_by_v AS SELECT * FROM ks.made PRIMARY KEY (v, k)", "ALTER"},
	{"DROP MATERIALIZED VIEW ks.made_by_v", "ALTER"},
	{"CACHE TABLE ks.made", "SELECT"},
	{"TRUNCATE ks.made", "MODIFY"},
	{"GRANT SELECT ON ks.made TO bystander", "AUTHORIZE SELECT"},
	{"DROP TABLE ks.made", "DROP"},
	{"CREATE TABLE ks.copied PRIMARY KEY (k) AS SELECT k, v FROM ks.t", "CREATE SELECT"},
	{"DROP TABLE ks.copied", "DROP"},
	{"CREATE TABLE ks.merged (n Int8) ENGINE = MergeTree ORDER BY n", "CREATE"},
	{"DROP TABLE ks.merged", "DROP"},
	{"CREATE VIEW ks.made_view AS SELECT 1 AS one", "CREATE"},
	{"DROP VIEW ks.made_view", "DROP"},
	{"CREATE TYPE ks.point (x int)", "CREATE"},
	{"ALTER TYPE ks.point ADD y int", "ALTER"},
	{"DROP TYPE ks.point", "DROP"},
	{"DETACH TABLE ks.queue", "ALTER"},
	{"ALTER KEYSPACE ks WITH durable_writes = true", "ALTER"},
	{"CREATE DATABASE made", "CREATE:ALL KEYSPACES"},
	{"DROP KEYSPACE made", "DROP:ALL KEYSPACES"},
	{"CREATE ROLE made", "CREATE:ALL ROLES"},
	{"ALTER ROLE made WITH LOGIN = true", "ALTER:ALL ROLES"},
	{"GRANT made TO bystander", "AUTHORIZE:ALL ROLES"},
	{"LIST ROLES OF bystander", "DESCRIBE:ALL ROLES"},
	{"DROP ROLE made", "DROP:ALL ROLES"},
	{"CREATE ROLE boss WITH SUPERUSER = true", superuser},
	{"GRANT admin TO u", superuser},
	{"ALTER ROLE admin WITH PASSWORD = 'mine'", superuser},
	{"CREATE TABLE ks.q (n int) ENGINE = Kafka('127.0.0.1:1', 't', 'g', 'CSV')", superuser},
	{"CREATE VIEW ks.far USING cassandra OPTIONS (hosts '127.0.0.1:1', keyspace 'a', table 'b')", superuser},
}

type permissions struct {
	*testing.T
	admin *client.Conn
}

func startGuarded(t *testing.T) (*proctest.Node, permissions) {
	node := startWithAuth(t)
	node.Manto("shell", "-e", `CREATE DATABASE ks; CREATE ROLE bystander;
		CREATE ROLE grants; CREATE ROLE u WITH LOGIN = true AND PASSWORD = 'u'; GRANT grants TO u;
		CREATE TABLE ks.t (k int PRIMARY KEY, v text); INSERT INTO ks.t (k, v) VALUES (1, 'a');
		CREATE TABLE ks.cached (k int PRIMARY KEY, v text); CACHE TABLE ks.cached;
		CREATE MATERIALIZED VIEW ks.by_v AS SELECT * FROM ks.t PRIMARY KEY (v, k);
		CREATE MATERIALIZED VIEW ks.totals AS SELECT v, count(*) AS n FROM ks.t GROUP BY v;
		CREATE VIEW ks.plain_view AS SELECT v FROM ks.t;
		CREATE TABLE ks.buffer AS ks.t ENGINE = Buffer(ks, t);
		CREATE TABLE ks.queue (n int) ENGINE = Kafka('127.0.0.1:1', 't', 'g', 'CSV')`)
	return node, permissions{t, node.Connect()}
}

func (p permissions) exec(statement string) {
	p.Helper()
	if _, err := p.admin.Exec(p.Context(), statement); err != nil {
		p.Fatal(statement, ": ", err)
	}
}

// only leaves the user with these permissions and no others, by way of a role that it inherits from.
func (p permissions) only(needs []string) {
	p.exec("DROP ROLE grants")
	p.exec("CREATE ROLE grants")
	p.exec("GRANT grants TO u")
	for _, need := range needs {
		permission, resource, named := strings.Cut(need, ":")
		if !named {
			resource = "KEYSPACE ks"
		}
		p.exec("GRANT " + permission + " ON " + resource + " TO grants")
	}
	own, err := p.admin.Exec(p.Context(), "LIST ALL PERMISSIONS OF u")
	if err != nil {
		p.Fatal(err)
	}
	for row := range own.Rows() { // what it got by creating things
		if string(row[0]) == "u" && string(row[3]) == "ALTER" {
			p.exec("REVOKE ALL ON " + strings.Trim(string(row[2]), "<>") + " FROM u")
		}
	}
}

// ports returns a way to run a statement on each port as the user. The first two keep one connection throughout.
func ports(t *testing.T, node *proctest.Node) map[string]func(string) error {
	user := as(node, "u", "u")
	cql, err := user.CQL(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	postgres, err := user.Postgres(t.Context(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return map[string]func(string) error{
		"cql": func(statement string) error {
			_, err := cql.Exec(t.Context(), statement)
			return err
		},
		"postgres": func(statement string) error { return postgres.Exec(t.Context(), statement).Close() },
		"http": func(statement string) error {
			answer, err := user.Open(t.Context(), http.MethodPost, "/query", strings.NewReader(statement))
			if err == nil {
				_, err = io.Copy(io.Discard, answer)
			}
			return err
		},
	}
}

func isRefusal(err error) bool {
	return err != nil && slices.ContainsFunc([]string{" permission on ", "sufficient privileges", "superuser", "not authorized"},
		func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

func TestEveryStatementNeedsItsPermissionsOnEveryPort(t *testing.T) {
	node, p := startGuarded(t)
	for port, run := range ports(t, node) {
		for _, each := range guarded {
			needs := strings.Fields(each.needs)
			if strings.Contains(each.needs, ":") {
				needs = []string{each.needs}
			}
			for _, withheld := range needs {
				others := slices.DeleteFunc(strings.Fields(dataPermissions), func(other string) bool { return other == withheld })
				if withheld == superuser {
					others = []string{"ALL:ALL KEYSPACES", "ALL:ALL ROLES"}
				}
				if p.only(others); !isRefusal(run(each.statement)) {
					t.Errorf("%s port, without %s: %s gave %v", port, withheld, each.statement, run(each.statement))
				}
			}
			if each.needs == superuser {
				continue
			}
			p.only(needs)
			if err := run(each.statement); err != nil {
				t.Errorf("%s port, with %s: %s gave %v", port, each.needs, each.statement, err)
			}
		}
	}
}

func TestCreatingAViewGivesNoWayToItsRows(t *testing.T) {
	node, p := startGuarded(t)
	p.only([]string{"ALTER"})
	run := ports(t, node)["postgres"]
	if err := run("CREATE MATERIALIZED VIEW ks.mine AS SELECT * FROM ks.t PRIMARY KEY (v, k)"); err != nil {
		t.Fatal(err)
	}
	if err := run("SELECT max(v) FROM ks.mine"); !isRefusal(err) {
		t.Error(err)
	}
}

func TestARevokeReachesPreparedStatements(t *testing.T) {
	node, p := startGuarded(t)
	p.only([]string{"SELECT:ks.t"})
	user := as(node, "u", "u")
	cql, err := user.CQL(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	postgres, err := user.Postgres(t.Context(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"SELECT v FROM ks.t WHERE k = 1", "SELECT v, count(*) FROM ks.t GROUP BY v"} {
		p.exec("GRANT SELECT ON ks.t TO grants")
		prepared, err := cql.Prepare(t.Context(), text)
		if _, other := postgres.Prepare(t.Context(), text, text, nil); err != nil || other != nil {
			t.Fatal(err, other)
		}
		for _, allowed := range []bool{true, false} {
			_, onCQL := cql.Do(t.Context(), client.Bind(prepared))
			onPostgres := postgres.ExecPrepared(t.Context(), text, nil, nil, nil).Read().Err
			if cqlerr.Is(onCQL, cqlerr.Unauthorized) == allowed || isRefusal(onPostgres) == allowed {
				t.Errorf("%s, allowed %t: %v and %v", text, allowed, onCQL, onPostgres)
			}
			p.exec("REVOKE SELECT ON ks.t FROM grants")
		}
	}
}
