package doctest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/mantotest"
)

const password = "only-for-the-examples"

var (
	sqlBlock = regexp.MustCompile("(?ms)^```sql\n(.*?)^```")
	// The examples' addresses are not the test's to connect to.
	cassandraHosts = regexp.MustCompile(`\bhosts '[^']*'`)
	kafkaBrokers   = regexp.MustCompile(`(kafka_broker_list = |Kafka\()'[^']*'`)
)

// assumed is what the reference pages take their reader to have already.
var assumed = map[string]string{
	"analytics.md": `CREATE DATABASE trip;
		CREATE TABLE trip.trip_data (trip_id int PRIMARY KEY, from_station_name text, tripduration decimal);`,
	"cql.md": `CREATE DATABASE app; USE app; CREATE TABLE users (id int PRIMARY KEY, age int, country text, city text);`,
	"migrating.md": `CREATE DATABASE library; CREATE TABLE library.words (book int, word text, PRIMARY KEY (book, word));
		CREATE DATABASE local; CREATE TABLE local.words (book int, word text, PRIMARY KEY (book, word));
		INSERT INTO local.words (book, word) VALUES (7, 'ring');`,
	"sql.md": `CREATE DATABASE shop; CREATE TABLE shop.stock (item text PRIMARY KEY, n int);`,
}

func TestExamples(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("found no pages:", err)
	}
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var examples strings.Builder
		for _, block := range sqlBlock.FindAllSubmatch(text, -1) {
			examples.Write(block[1])
		}
		if name := filepath.Base(page); examples.Len() > 0 {
			t.Run(name, func(t *testing.T) { run(t, assumed[name]+examples.String()) })
		}
	}
}

// run gives script to a superuser, who has only the test's own broker and node to connect to.
func run(t *testing.T, script string) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "tweets", "changes"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	node := mantotest.Start(t, "--auth", "--admin-password", password)
	conn, err := pgconn.Connect(t.Context(), node.PostgresURL()+"&user=admin&password="+password)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())

	script = cassandraHosts.ReplaceAllString(script, "hosts '"+node.CQLAddress()+"', user 'admin', password '"+password+"'")
	script = kafkaBrokers.ReplaceAllString(script, "$1'"+broker.ListenAddrs()[0]+"'")
	statements, rest := sqltext.Split(script)
	if rest != "" {
		t.Fatalf("no semicolon ends %s", rest)
	}
	for _, statement := range statements {
		if err := conn.Exec(t.Context(), statement).Close(); err != nil {
			t.Fatalf("%s\n%v", statement, err)
		}
	}
}
