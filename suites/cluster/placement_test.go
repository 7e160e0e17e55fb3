//go:build suite

package cluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/mantodb/manto/internal/proctest"
)

var (
	idleWindow = flag.Duration("idle-window", 5*time.Second, "how long idle nodes are watched")
)

func TestThePythonDriverComputesTheTrueReplicas(t *testing.T) {
	f := newFleet(t, []place{{"east", "a"}, {"east", "a"}, {"west", "a"}})
	session := f.connect(gocql.Quorum)
	execute(t, session,
		simpleKeyspace("simple", 2), "CREATE TABLE simple.t (id text PRIMARY KEY)",
		networkKeyspace("network", "'east': 2, 'west': 1"), "CREATE TABLE network.t (id text PRIMARY KEY)")
	f.grow(place{"east", "b"}, place{"east", "c"}, place{"west", "b"})
	out, err := exec.CommandContext(t.Context(), "python3", "replicas.py", f.nodes[1].Host, "simple", "network").CombinedOutput()
	t.Logf("%s", out)
	must(t, err)
}

// cpuTime returns what a process has used so far. Linux counts it in hundredths of a second.
func cpuTime(t *testing.T, node *proctest.Node) (used time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", node.PID()))
	must(t, err)
	for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[11:13] {
		ticks, err := strconv.Atoi(field)
		must(t, err)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}

func TestIdleNodesUseNextToNoCPU(t *testing.T) {
	f := newFleet(t, local(3))
	conn := f.nodes[0].Connect()
	for i := range 200 {
		name := fmt.Sprint("k", i)
		for _, statement := range []string{
			simpleKeyspace(name, 1+i%3), "CREATE TABLE " + name + ".t (id int PRIMARY KEY)",
			"INSERT INTO " + name + ".t (id) VALUES (1)",
		} {
			_, err := conn.Exec(t.Context(), statement)
			must(t, err)
		}
	}
	tablets := f.settle().Tablets
	time.Sleep(3 * time.Second)
	var before []time.Duration
	for _, node := range f.nodes {
		before = append(before, cpuTime(t, node))
	}
	time.Sleep(*idleWindow)
	for i, node := range f.nodes {
		share := float64(cpuTime(t, node)-before[i]) / float64(*idleWindow)
		if t.Logf("with %d tablets in the cluster, node %d uses %.2f%% of a core", tablets, i+1, 100*share); share > 0.02 {
			t.Fail()
		}
	}
}
