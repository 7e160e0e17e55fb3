package httpapi

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/inspect"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
	"github.com/mantodb/manto/internal/token"
)

const shownHotPartitions = 5

// Inspection is what the routes about a table's data work with.
type Inspection struct {
	Engine   *analytics.Engine
	Snapshot func() *meta.Snapshot
	Hot      *activity.Hot
}

// AdviceAnswer is the answer of GET /api/advice.
type AdviceAnswer struct {
	Table string            `json:"table"`
	Keys  []*inspect.Advice `json:"keys"`
	// Busiest are the partitions for which this node has had the most requests since it started.
	Busiest []BusyPartition `json:"busiest"`
}

// BusyPartition is an estimate from a sample of the requests.
type BusyPartition struct {
	Key    string `json:"key"`
	Reads  int64  `json:"reads"`
	Writes int64  `json:"writes"`
}

// ServeInspection adds the routes for advice, profiles and lineage.
func (a *API) ServeInspection(in Inspection) {
	a.HandleJSON("GET /api/advice", Users, a.inTurn(func(r *http.Request) (any, error) { return a.advise(r, in) }))
	a.HandleJSON("GET /api/profile", Users, a.inTurn(func(r *http.Request) (any, error) { return a.profile(r, in) }))
	a.HandleJSON("GET /api/lineage", Users, func(r *http.Request) (any, error) {
		return inspect.Lineage(in.Snapshot().Schema, func(table *schema.Table) bool { return a.mayRead(r, table) }), nil
	})
}

func (a *API) mayRead(r *http.Request, table *schema.Table) bool {
	return !slices.ContainsFunc(analytics.Needs(relationOf(table)), func(need schema.Access) bool { return !a.Allowed(r, need) })
}

func relationOf(table *schema.Table) *analytics.Relation {
	return &analytics.Relation{Keyspace: table.Keyspace, Name: table.Name, Table: table}
}

func holdsRows(table *schema.Table) bool {
	return !table.IsStream() && (table.View == nil || !table.View.HasTarget())
}

func (in Inspection) subject(r *http.Request, table *schema.Table) *inspect.Subject {
	return &inspect.Subject{Engine: in.Engine, Table: table, Relation: relationOf(table), Schema: in.Snapshot().Schema, Role: Role(r)}
}

// readable finds a table by KS.T, exactly or else in lower case.
func (a *API) readable(r *http.Request, current *schema.Schema, name string) (*schema.Table, error) {
	keyspace, tableName, qualified := strings.Cut(strings.ReplaceAll(name, `"`, ""), ".")
	if !qualified {
		return nil, cqlerr.Invalidf("Name a table as KEYSPACE.TABLE, not as %q", name)
	}
	table := cmp.Or(current.Table(keyspace, tableName), current.Table(strings.ToLower(keyspace), strings.ToLower(tableName)))
	if table == nil {
		var names []string
		for _, keyspace := range current.Keyspaces {
			for _, other := range keyspace.Tables {
				names = append(names, other.String())
			}
		}
		return nil, cqlerr.Invalidf("%s is none of your tables%s", name, cqlerr.Suggest(name, slices.Values(names)))
	}
	if !holdsRows(table) {
		return nil, cqlerr.Invalidf("%s holds no rows", table)
	}
	return table, a.Check(r, analytics.Needs(relationOf(table))...)
}

func (a *API) advise(r *http.Request, in Inspection) (*AdviceAnswer, error) {
	query, err := parameters(r, "table", "key", "query")
	if err != nil {
		return nil, err
	}
	snapshot := in.Snapshot()
	table, err := a.readable(r, snapshot.Schema, query.Get("table"))
	if err != nil {
		return nil, err
	}
	question := inspect.Question{Queries: query["query"], Nodes: len(snapshot.Topology.Nodes)}
	for _, text := range query["key"] {
		key, err := dataset.ParseKey(text)
		if err != nil {
			return nil, cqlerr.Invalidf("%v", err)
		}
		question.Keys = append(question.Keys, inspect.Key(key))
	}
	answer := &AdviceAnswer{Table: table.String(), Busiest: busiest(in.Hot, table)}
	answer.Keys, err = in.subject(r, table).Advise(r.Context(), question)
	return answer, err
}

func busiest(hot *activity.Hot, table *schema.Table) []BusyPartition {
	found, parts := []BusyPartition{}, make([][]byte, table.PartitionKeySize)
	for _, partition := range hot.Busiest() {
		if partition.Table == table.ID && len(found) < shownHotPartitions && token.SplitKey(parts, []byte(partition.Key)) {
			values := make([]string, len(parts))
			for i, column := range table.PartitionKey() {
				values[i] = column.Type.Format(parts[i])
			}
			found = append(found, BusyPartition{strings.Join(values, ", "), partition.Reads, partition.Writes})
		}
	}
	return found
}

func (a *API) profile(r *http.Request, in Inspection) (profiles []*inspect.Profile, _ error) {
	query, err := parameters(r, "table", "column", "sample")
	if err != nil {
		return nil, err
	}
	sample, err := strconv.ParseInt(cmp.Or(query.Get("sample"), strconv.Itoa(inspect.DefaultSample)), 10, 64)
	if err != nil || sample < 0 {
		return nil, cqlerr.Invalidf("sample is a number of rows, or 0 for all")
	}
	tables, err := a.matching(r, in.Snapshot().Schema, query.Get("table"))
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		profile, err := in.subject(r, table).Profile(r.Context(), sample, func(column string) bool {
			return !query.Has("column") || slices.ContainsFunc(query["column"], func(pattern string) bool { return matches(pattern, column) })
		})
		if err != nil {
			return nil, err
		} else if len(profile.Columns) > 0 {
			profiles = append(profiles, profile)
		}
	}
	if profiles == nil {
		return nil, cqlerr.Invalidf("No table that you can read matches %q and has a column that matches %q",
			query.Get("table"), cmp.Or(strings.Join(query["column"], ","), "*"))
	}
	return profiles, nil
}

func (a *API) matching(r *http.Request, current *schema.Schema, pattern string) (tables []*schema.Table, _ error) {
	if !strings.ContainsAny(pattern, "*?[") {
		table, err := a.readable(r, current, pattern)
		return []*schema.Table{table}, err
	}
	for _, keyspace := range schema.ByName(current.Keyspaces) {
		for _, table := range schema.ByName(keyspace.Tables) {
			if matches(pattern, keyspace.Name+"."+table.Name) && holdsRows(table) && a.mayRead(r, table) {
				tables = append(tables, table)
			}
		}
	}
	return tables, nil
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a malformed pattern matches nothing
	return matched || pattern == name
}
