//go:build suite

// Package cluster tests clusters of real processes through real drivers. See the script run.
package cluster

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/proctest"
	"github.com/mantodb/manto/internal/topology"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long to wait for the cluster to get somewhere")

// fleet is a cluster of processes.
type fleet struct {
	t *testing.T
	// nodes are the members, whether up or not.
	nodes []*proctest.Node
	flags []string
}

// place is a node's datacenter and rack.
type place struct{ datacenter, rack string }

// local returns the places of nodes that all share a rack.
func local(nodes int) []place { return slices.Repeat([]place{{"dc", "rack"}}, nodes) }

func newFleet(t *testing.T, places []place, flags ...string) *fleet {
	f := &fleet{t: t, flags: flags}
	f.grow(places...)
	return f
}

// grow starts several nodes at once, and waits until the cluster is at rest.
func (f *fleet) grow(places ...place) {
	f.t.Helper()
	f.launch(places...)
	f.settle()
}

// launch starts several nodes at once, and waits until they answer.
func (f *fleet) launch(places ...place) {
	f.t.Helper()
	first := len(f.nodes)
	for _, p := range places {
		node := proctest.New(f.t, slices.Concat(f.flags, []string{"--dc", p.datacenter, "--rack", p.rack})...)
		if len(f.nodes) > 0 {
			node.Args = append(node.Args, "--join", f.nodes[0].Host)
		}
		node.Launch()
		f.nodes = append(f.nodes, node)
	}
	for _, node := range f.nodes[first:] {
		node.Await()
	}
}

// forget drops nodes that are no longer members.
func (f *fleet) forget(gone ...*proctest.Node) {
	f.nodes = slices.DeleteFunc(slices.Clone(f.nodes), func(node *proctest.Node) bool { return slices.Contains(gone, node) })
}

func (f *fleet) decommission(node *proctest.Node) {
	f.t.Helper()
	node.Manto("decommission")
	if status := node.Wait(); status != 0 {
		f.t.Fatalf("the decommissioned node exits with status %d", status)
	}
	f.forget(node)
	f.settle()
}

// awaitDriver waits until a session has heard of all nodes. The driver lets a second or two pass before it acts on news.
func (f *fleet) awaitDriver(session *gocql.Session) {
	f.t.Helper()
	f.await("the driver knows all nodes", func() error {
		if known := session.GetHosts(); len(known) != len(f.nodes) {
			return fmt.Errorf("it knows %v", known)
		}
		return nil
	})
}

func (f *fleet) await(what string, check func() error) {
	f.t.Helper()
	deadline := time.Now().Add(*patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			f.t.Fatalf("still waiting until %s: %v", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// settle waits until all nodes are up, and all replicas are where the ring says.
func (f *fleet) settle() (status cluster.Status) {
	f.t.Helper()
	f.await("the cluster is at rest", func() error {
		if err := f.nodes[0].Call(f.t.Context(), http.MethodGet, "/api/cluster/status", nil, &status); err != nil {
			return err
		}
		voters := 0
		for _, node := range status.Nodes {
			if !node.Up || node.State != topology.Normal || node.PendingWrites > 0 {
				return fmt.Errorf("%+v", node)
			}
			if node.MetadataVoter {
				voters++
			}
		}
		if len(status.Nodes) != len(f.nodes) || status.Moving > 0 || voters < min(len(f.nodes), 3) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return status
}

// ask runs a command with --format json.
func ask[Answer any](f *fleet, args ...string) (answer Answer) {
	f.t.Helper()
	if err := json.Unmarshal([]byte(f.nodes[0].Manto(append(args, "--format", "json")...)), &answer); err != nil {
		f.t.Fatal(err)
	}
	return answer
}

func (f *fleet) byAddress(address netip.Addr) *proctest.Node {
	if i := slices.IndexFunc(f.nodes, func(node *proctest.Node) bool { return node.Host == address.String() }); i >= 0 {
		return f.nodes[i]
	}
	return nil
}

// leaderOf returns the node that leads the first tablet of a keyspace.
func (f *fleet) leaderOf(keyspace string) (leader *proctest.Node) {
	f.t.Helper()
	f.await("there is a leader", func() error {
		if leader = f.byAddress(ask[[]cluster.TabletStatus](f, "ring", keyspace)[0].Leader); leader == nil {
			return errors.New("none")
		}
		return nil
	})
	return leader
}

// connect opens a token-aware session. If any nodes are named, it uses no others.
func (f *fleet) connect(level gocql.Consistency, only ...*proctest.Node) *gocql.Session {
	f.t.Helper()
	config := gocql.NewCluster(hosts(f.nodes)...)
	if len(only) > 0 {
		config.Hosts, config.HostFilter = hosts(only), gocql.WhiteListHostFilter(hosts(only)...)
	}
	config.Consistency, config.NumConns, config.ReconnectInterval = level, 1, 200*time.Millisecond
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy(), gocql.ShuffleReplicas())
	config.RetryPolicy, config.Logger = nextHostIfDisconnected{}, gocql.NewLogger(gocql.LogLevelNone)
	session, err := config.CreateSession()
	must(f.t, err)
	f.t.Cleanup(session.Close)
	return session
}

// nextHostIfDisconnected moves an idempotent request on when its connection closes, as the Java and Python drivers do
// by default. An error that a node has sent is never retried.
type nextHostIfDisconnected struct{}

func (nextHostIfDisconnected) Attempt(q gocql.RetryableQuery) bool { return q.Attempts() <= 3 }

func (nextHostIfDisconnected) GetRetryType(err error) gocql.RetryType {
	if _, fromNode := errors.AsType[gocql.RequestError](err); fromNode || errors.Is(err, gocql.ErrTimeoutNoResponse) {
		return gocql.Rethrow
	}
	return gocql.RetryNextHost
}

func hosts(nodes []*proctest.Node) (addresses []string) {
	for _, node := range nodes {
		addresses = append(addresses, node.Host)
	}
	return addresses
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(t testing.TB, session *gocql.Session, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := session.Query(statement).Exec(); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func simpleKeyspace(name string, factor int) string {
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", name, factor)
}

// networkKeyspace takes the factors as CQL, such as "'east': 3".
func networkKeyspace(name, factors string) string {
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'NetworkTopologyStrategy', %s}", name, factors)
}
