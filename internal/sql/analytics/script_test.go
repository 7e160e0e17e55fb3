package analytics_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// TestScripts runs the scripts in testdata. Their commands are:
//
//	cql              a script of CQL; new tables get the world's policy
//	sql [zone=Z]     a query as the Postgres port runs it; lines that follow "--" are the values of its markers
//	port             the same on the CQL port, where it may also be an aggregate that CQL itself can run
//	explain          EXPLAIN ANALYZE, without the time
//	view name=N      defines a view
//
// Those in answers must give the same over rows, over a copy, and on four nodes of which some have copies.
func TestScripts(t *testing.T) {
	rows, copies := &script{world: newWorld(t, 1)}, &script{world: newWorld(t, 1), cached: true}
	spread := &script{world: newWorld(t, 4), automatic: true}
	datadriven.Walk(t, "testdata/answers", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			want := rows.run(d)
			for name, other := range map[string]*script{"over a copy": copies, "on four nodes": spread} {
				if got := other.run(d); got != want {
					t.Errorf("%s: %s the answer is\n%s\nand over rows\n%s", d.Pos, name, got, want)
				}
			}
			return want
		})
	})
	for name, s := range map[string]*script{"rows": rows, "copy": copies} {
		datadriven.RunTest(t, "testdata/explain/"+name, func(_ *testing.T, d *datadriven.TestData) string { return s.run(d) })
	}
	spread.automatic = false
	datadriven.RunTest(t, "testdata/explain/cluster", func(_ *testing.T, d *datadriven.TestData) string {
		// The ring is not the same in each run.
		tablets := len(spread.nodes[0].Snapshot().Topology.Tablets)
		all := regexp.MustCompile(fmt.Sprintf(`%d of %[1]d, on [234] nodes`, tablets))
		text := all.ReplaceAllString(spread.run(d), "N of N, on several nodes")
		text = strings.Replace(text, fmt.Sprint("1 of ", tablets), "1 of N", 1)
		return regexp.MustCompile(`received: [1-4]\n`).ReplaceAllString(text, "received: at most one from each\n")
	})
}

type script struct {
	*world
	cached, automatic bool
	known             []string
	views             map[string]string
}

func (s *script) run(d *datadriven.TestData) string {
	lines, err := s.dispatch(s.nodes[0], d)
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Sprintf("error %s: %s", cqlerr.From(err).State(), message)
	}
	return strings.Join(lines, "\n")
}

func (s *script) dispatch(n *node, d *datadriven.TestData) ([]string, error) {
	sql, arguments, _ := strings.Cut(d.Input, "\n--\n")
	q := n.query(sql)
	q.Session.Resolve = s.resolve
	if zone, ok := d.Arg("zone"); ok {
		q.Session.TimeZone = zone.Vals[0]
	}
	switch d.Cmd {
	case "cql":
		n.must(d.Input)
		return nil, s.applyPolicy(n)
	case "view":
		name, _ := d.Arg("name")
		s.views[name.Vals[0]] = sql
		return nil, nil
	case "port":
		return s.port(n, sql, arguments)
	}
	description, err := n.engine.Describe(s.t.Context(), q)
	if err != nil {
		return nil, err
	}
	q.ParamTypes = description.Params
	values, shown := parseValues(n, description.Params, arguments)
	if d.Cmd == "explain" {
		lines, err := n.engine.Explain(s.t.Context(), q, values, true)
		return lines[:max(len(lines)-1, 0)], err
	}
	lines, err := n.run(q, values...)
	if err == nil && lines[0] != header(description.Columns) {
		lines = append(lines, "but it was described as "+header(description.Columns))
	}
	return append(shown, lines...), err
}

func (s *script) resolve(_ context.Context, _, name string) (*analytics.Relation, error) {
	if sql, ok := s.views[name]; ok {
		return &analytics.Relation{Name: name, View: &analytics.View{SQL: sql, SearchPath: []string{"ks"}}}, nil
	}
	return nil, nil
}

func (s *script) applyPolicy(n *node) (err error) {
	if s.views == nil {
		s.views = map[string]string{}
	}
	for name, table := range n.Schema().Keyspaces["ks"].Tables {
		if err != nil || s.automatic || slices.Contains(s.known, name) {
			continue
		}
		if s.known = append(s.known, name); s.cached {
			err = n.engine.Cache(s.t.Context(), table)
		} else {
			err = n.engine.Uncache(s.t.Context(), table)
		}
	}
	return err
}

func (s *script) port(n *node, text, arguments string) ([]string, error) {
	planned, err := n.planCQL(text)
	if err == nil {
		planned = n.engine.Accelerate(planned.(*query.Select), n.scope())
	} else if planned, err = n.engine.PlanCQL(s.t.Context(), text, n.scope(), analytics.Session{}); err != nil {
		return nil, err
	}
	var types []*cqltype.Type
	for _, param := range planned.Signature().Params {
		types = append(types, param.Type)
	}
	values, shown := parseValues(n, types, arguments)
	for i, param := range planned.Signature().Params {
		shown[i] += " named " + param.Name
	}
	result, err := n.execute(planned, statement.Request{Values: values})
	return append(shown, resultLines(result)...), err
}

func parseValues(n *node, types []*cqltype.Type, arguments string) (values [][]byte, shown []string) {
	for i, t := range types {
		value, err := sqltype.Convert([]byte(strings.Split(arguments, "\n")[i]), cqltype.Text, t, time.UTC)
		n.check(err)
		values, shown = append(values, value), append(shown, fmt.Sprintf("$%d is %s", i+1, sqltype.Name(t)))
	}
	return values, shown
}
