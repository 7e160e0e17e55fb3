package system_test

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/ddl"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// member is one node's view of a cluster whose user tables all hold the same rows.
type member struct {
	id       topology.NodeID
	snapshot *meta.Snapshot
	rows     [][][]byte
	services map[topology.NodeID]transport.CallHandler
}

func (m *member) Self() *topology.Node                    { return m.snapshot.Topology.Nodes[m.id] }
func (m *member) Snapshot() *meta.Snapshot                { return m.snapshot }
func (m *member) SchemaVersion(topology.NodeID) uuid.UUID { return m.snapshot.Schema.Version }

func (m *member) Read(_ context.Context, read *row.Read, _ consistency.Level, visit func(*row.Row) bool) error {
	return row.Serve(read, m.rows, visit)
}

func (m *member) HandleCall(_ string, handler transport.CallHandler) { m.services[m.id] = handler }

func (m *member) Call(ctx context.Context, to topology.NodeID, _ string, request []byte) ([]byte, error) {
	if m.services[to] == nil {
		return nil, transport.ErrUnreachable
	}
	return m.services[to](ctx, m.id, request)
}

// newCluster returns the first two of three nodes. They own half of the ring each, and the third is dead.
func newCluster() (first, second *member) {
	var nodes []*topology.Node
	for i, state := range []topology.NodeState{topology.Normal, topology.Joining, topology.Dead} {
		nodes = append(nodes, &topology.Node{
			ID: topology.NodeID(i + 1), State: state, Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)}), Datacenter: "east",
			Ports: topology.Ports{Cluster: 7042, CQL: 9042}, Tokens: []token.Token{[]token.Token{-1 << 62, 1 << 62, 0}[i]},
		})
	}
	snapshot := meta.Empty()
	snapshot.Topology = topology.New(nodes, nil)
	services := map[topology.NodeID]transport.CallHandler{}
	return &member{id: 1, snapshot: snapshot, services: services}, &member{id: 2, snapshot: snapshot, services: services}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (m *member) change(text string) {
	parsed := must(parser.Parse(text)).(ast.SchemaStatement)
	m.snapshot.Schema = must(ddl.Apply(parsed, statement.Scope{Schema: m.snapshot.Schema}, nil, time.Now())).Schema
}

func selectRows(t *testing.T, tables *system.Tables, text string) []string {
	planned := must(query.Plan(must(parser.Parse(text)).(*ast.Select), statement.Scope{Schema: tables.Schema()}, tables))
	var result statement.Result
	if err := planned.Execute(t.Context(), &statement.Request{Consistency: consistency.One, Now: time.Now()}, &result); err != nil {
		t.Fatal(err)
	}
	var rows []string
	for values := range result.Rows() {
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = result.Columns[i].Type.Literal(value)
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

func expect(t *testing.T, tables *system.Tables, text string, want ...string) {
	t.Helper()
	if got := selectRows(t, tables, text); !slices.Equal(got, want) {
		t.Errorf("%s\ngot  %q\nwant %q", text, got, want)
	}
}

func TestNodes(t *testing.T) {
	node, _ := newCluster()
	tables := system.New(node, node)
	expect(t, tables, "SELECT rpc_address, rpc_port, data_center, tokens FROM system.local WHERE key = 'local'",
		"'10.0.0.1' 9042 'east' {'-4611686018427387904'}")
	expect(t, tables, "SELECT peer, peer_port, native_port, tokens FROM system.peers_v2", "'10.0.0.2' 7042 9042 {'4611686018427387904'}")
	expect(t, tables, "SELECT rpc_address, preferred_ip FROM system.peers", "'10.0.0.2' null")
}

func TestRegisteredTableJoinsSchema(t *testing.T) {
	node, _ := newCluster()
	tables := system.New(node, node)
	before := tables.Schema()
	if tables.Schema() != before {
		t.Error("the schema changed by itself")
	}
	tables.Register("CREATE TABLE system_views.lag (name text PRIMARY KEY, seconds double)",
		func(_ context.Context, _ *row.Read, emit func(system.Row)) error {
			emit(system.Row{"name": "tweets", "seconds": 1.5})
			return nil
		})
	expect(t, tables, "SELECT * FROM system_views.lag", "'tweets' 1.5")
	expect(t, tables, "SELECT column_name FROM system_virtual_schema.columns WHERE keyspace_name = 'system_views' AND table_name = 'lag'",
		"'name'", "'seconds'")
	expect(t, tables, "SELECT * FROM system_schema.keyspaces WHERE keyspace_name = 'system_views'")
}

func TestSizeEstimates(t *testing.T) {
	node, _ := newCluster()
	node.change("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'}")
	node.change("CREATE TABLE ks.t (k int PRIMARY KEY, v blob)")
	const partitions = 10_000
	for k := range int32(partitions) {
		node.rows = append(node.rows, [][]byte{cqltype.EncodeInt(k), make([]byte, 96)})
	}
	var count, size float64
	estimate := selectRows(t, system.New(node, node), "SELECT sum(partitions_count), max(mean_partition_size) FROM system.size_estimates")
	must(fmt.Sscan(estimate[0], &count, &size))
	if math.Abs(count/(partitions/2)-1) > 0.2 || size != 100 {
		t.Errorf("half of the ring has %v partitions of %v bytes", count, size)
	}
}

func TestTraces(t *testing.T) {
	first, second := newCluster()
	recorder, other := system.New(first, first), system.New(second, second)
	recorder.ShareTraces(first)
	other.ShareTraces(second)
	var id uuid.UUID
	for range system.MaxTraces + 1 {
		id = must(uuid.NewUUID())
		recorder.Traces.Record(&system.Trace{
			ID: id, Start: time.UnixMilli(5000), Duration: time.Millisecond, Parameters: map[string]string{"query": "USE ks"},
			Events: []system.TraceEvent{{Activity: "Parsing"}, {Activity: "Executing"}},
		})
	}
	for _, tables := range []*system.Tables{recorder, other} {
		expect(t, tables, "SELECT count(*) FROM system_traces.sessions", fmt.Sprint(system.MaxTraces))
		expect(t, tables, "SELECT coordinator, duration, parameters FROM system_traces.sessions WHERE session_id = "+id.String(),
			"'10.0.0.1' 1000 {'query': 'USE ks'}")
		expect(t, tables, "SELECT activity, to_unix_timestamp(event_id) FROM system_traces.events WHERE session_id = "+id.String(),
			"'Parsing' 5000", "'Executing' 5000")
	}
}

type heldWrites []*replica.Held

func (h *heldWrites) SetAside() []*replica.Held { return *h }

func (h *heldWrites) DiscardSetAside() error {
	*h = nil
	return nil
}

func TestPendingWrites(t *testing.T) {
	node, _ := newCluster()
	node.change("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'}")
	node.change("CREATE TABLE ks.t (k int PRIMARY KEY)")
	var write row.Write
	write.Builder.Begin(node.snapshot.Schema.Table("ks", "t"), cqltype.EncodeInt(7))
	write.Builder.Row(nil)
	write.Builder.Marker()
	write.Add(write.Builder.Finish())
	tables := system.New(node, node)
	command := tablet.AppendWrite(nil, tablet.RetryID{}, write.Mutations, nil)
	tables.ShowSetAside(&heldWrites{{Command: command, Retry: tablet.RetryID{Sequence: 3}}})
	const text = "SELECT sequence, table_name, partition_key FROM system.pending_writes"
	expect(t, tables, text, "3 't' 0x00000007")

	truncate := must(parser.Parse("TRUNCATE system.pending_writes")).(*ast.Truncate)
	planned := tables.PlanTruncate(truncate, statement.Scope{Schema: tables.Schema()})
	if err := planned.Execute(t.Context(), &statement.Request{}, &statement.Result{}); err != nil {
		t.Fatal(err)
	}
	expect(t, tables, text)
}
