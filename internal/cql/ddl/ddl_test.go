package ddl_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/describe"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

var nodes = []*topology.Node{{ID: 1, Datacenter: "east"}, {ID: 2, Datacenter: "east"}, {ID: 3, Datacenter: "west"}}

const createKeyspace = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'}"

// session applies statements to a schema in memory, outside strict mode.
type session struct {
	t interface {
		Fatal(...any)
	}
	schema *schema.Schema
}

func (s *session) scope() statement.Scope { return statement.Scope{Schema: s.schema, Keyspace: "ks"} }

func (s *session) apply(text string) (ddl.Outcome, error) {
	parsed, err := parser.Parse(text)
	if err != nil {
		s.t.Fatal(err)
	}
	outcome, err := ddl.Apply(parsed.(ast.SchemaStatement), s.scope(), nodes, time.Unix(1, 0))
	if err == nil {
		s.schema = outcome.Schema
	}
	return outcome, err
}

func (s *session) mustApply(text string) {
	if _, err := s.apply(text); err != nil {
		s.t.Fatal(text, ": ", err)
	}
}

// describe reads one element a page.
func (s *session) describe(text string) string {
	parsed, err := parser.Parse(text)
	if err != nil {
		s.t.Fatal(err)
	}
	planned, err := describe.Plan(parsed.(*ast.Describe), s.scope(), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	var script strings.Builder
	for req, more := (&statement.Request{PageSize: 1}), true; more; more = req.PagingState != nil {
		var page statement.Result
		if err := planned.Execute(context.Background(), req, &page); err != nil {
			s.t.Fatal(err)
		}
		for values := range page.Rows() {
			fmt.Fprintf(&script, "%s\n", values[3])
		}
		req.PagingState = page.PagingState
	}
	return script.String()
}

func (s *session) stored() string {
	encoded, err := json.Marshal(s.schema)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(encoded)
}

// TestScripts covers what needs several datacenters, what strict mode refuses, and the events of each change.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &session{t, &schema.Schema{}}
		s.mustApply(createKeyspace)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			before := s.schema
			for line := range strings.Lines(d.Input) {
				if strings.HasPrefix(line, "DESCRIBE") {
					out.WriteString(defaultOptions.ReplaceAllString(s.describe(line), ""))
				} else if outcome, err := s.apply(line); err != nil {
					fmt.Fprintln(&out, "error:", err)
				} else if outcome.Warnings != nil {
					fmt.Fprintln(&out, "warning:", strings.Join(outcome.Warnings, "; "))
				}
			}
			for _, change := range ddl.Changes(before, s.schema) {
				fmt.Fprintln(&out, change.Kind, change.Target, strings.TrimSuffix(change.Keyspace+"."+change.Name, "."))
			}
			return out.String()
		})
	})
}

var defaultOptions = regexp.MustCompile(`\n    AND .*|additional_write_policy.*`)

func TestTypesCannotGrowWithoutBound(t *testing.T) {
	s := &session{t, &schema.Schema{}}
	s.mustApply(createKeyspace)
	s.mustApply("CREATE TYPE t0 (a int)")
	for i := range 20 {
		if _, err := s.apply(fmt.Sprintf("CREATE TYPE t%d (a frozen<t%d>, b frozen<t%[2]d>)", i+1, i)); err != nil {
			_, grown := s.apply("ALTER TYPE t0 ADD b tuple<int, int, int, int>")
			if !strings.Contains(err.Error(), "Type is too large") || grown == nil || grown.Error() != err.Error() {
				t.Fatal(err, grown)
			}
			return
		}
	}
	t.Fatal("a type of a million parts was accepted")
}

// randomStatement fills in a template. Many of the results are refused, which is part of the test.
func randomStatement(t *rapid.T) string {
	choices := map[byte][]string{
		'T': {"t", `"Order"`, "v"},
		'C': {"a", "b", "c", `"select"`, "k"},
		'U': {"u", `"Point"`},
		'Y': {"int", "text", "set<text>", "map<int, text>", "frozen<list<int>>", "tuple<int, set<int>>", "vector<float, 2>",
			"u", "frozen<u>", `list<frozen<"Point">>`},
		'O': {"comment = 'it''s'", "gc_grace_seconds = 0", "compaction = {'class': 'LeveledCompactionStrategy'}", "compression = {}",
			"speculative_retry = 'MAX(9p,5ms)'", "bloom_filter_fp_chance = 0.0001", "default_time_to_live = 5"},
	}
	template := rapid.SampledFrom([]string{
		"CREATE TABLE @T (k int PRIMARY KEY, a @Y, b text) WITH @O",
		"CREATE TABLE @T (k int, c text, a @Y, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC)",
		"CREATE TABLE @T (k int, c int, b @Y, a int STATIC, PRIMARY KEY ((c, k), b))",
		"ALTER TABLE @T ADD @C @Y", "ALTER TABLE @T DROP @C", "ALTER TABLE @T RENAME @C TO @C", "ALTER TABLE @T WITH @O",
		"ALTER TABLE @T ALTER @C MASKED WITH DEFAULT", "ALTER TABLE @T ALTER @C MASKED WITH mask_outer(1, null, '''')",
		"CREATE TYPE @U (@C @Y)", "ALTER TYPE @U ADD @C tuple<@Y>", "ALTER TYPE @U RENAME @C TO @C", "DROP TYPE @U", "DROP TABLE @T",
		"CREATE INDEX ON @T (@C)", "CREATE INDEX ON @T (ENTRIES(@C))", "CREATE INDEX ON @T (FULL(@C))", "CREATE GLOBAL INDEX ON @T (@C)",
		"CREATE INDEX ON @T (@C) USING 'sai' WITH OPTIONS = {'ascii': true}",
		"CREATE MATERIALIZED VIEW @T AS SELECT * FROM @T WHERE k > 1 PRIMARY KEY (@C)",
		"CREATE MATERIALIZED VIEW @T AS SELECT @C FROM @T PRIMARY KEY (@C, @C) WITH @O", "DROP MATERIALIZED VIEW @T",
	}).Draw(t, "template")
	return regexp.MustCompile(`@.`).ReplaceAllStringFunc(template, func(hole string) string {
		return rapid.SampledFrom(choices[hole[1]]).Draw(t, hole)
	})
}

// After any history, earlier versions are untouched, and the description of the stored schema recreates it.
func TestDescriptionRecreatesSchema(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &session{t, &schema.Schema{}}
		s.mustApply(createKeyspace)
		for range 60 {
			before := *s
			was := before.stored()
			if _, err := s.apply(randomStatement(t)); err != nil && cqlerr.From(err).Code == cqlerr.Server {
				t.Fatal(err)
			}
			if before.stored() != was {
				t.Fatal("a statement changed the schema that it started from")
			}
		}
		loaded := &session{t, &schema.Schema{}}
		if err := json.Unmarshal([]byte(s.stored()), loaded.schema); err != nil {
			t.Fatal(err)
		}
		script, _ := parser.Split(loaded.describe("DESCRIBE SCHEMA"))
		copied := &session{t, &schema.Schema{}}
		for _, piece := range script {
			copied.mustApply(piece.Text)
		}
		if got, want := copied.describe("DESCRIBE SCHEMA"), s.describe("DESCRIBE SCHEMA"); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}
