package ring_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mantodb/manto/internal/ring"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// driverWalk computes a datacenter's replicas as drivers describe it: new racks first, then the nodes that were skipped.
func driverWalk(order []*topology.Node, datacenter string, factor int) []topology.NodeID {
	var firsts, skipped []topology.NodeID
	racks := map[string]bool{}
	for _, node := range order {
		switch {
		case node.Datacenter != datacenter || slices.Contains(firsts, node.ID) || slices.Contains(skipped, node.ID):
		case racks[node.Rack]:
			skipped = append(skipped, node.ID)
		default:
			racks[node.Rack], firsts = true, append(firsts, node.ID)
		}
	}
	all := append(firsts, skipped...)
	return all[:min(factor, len(all))]
}

func TestPlacementIsTheWalkThatDriversMake(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes, order []*topology.Node
		for id := range rapid.IntRange(1, 8).Draw(t, "nodes") {
			nodes = append(nodes, &topology.Node{
				ID: topology.NodeID(id + 1), State: topology.Normal,
				Datacenter: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "datacenter"),
				Rack:       fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "rack")),
			})
		}
		order = rapid.Permutation(slices.Repeat(nodes, 3)).Draw(t, "order")
		for i, node := range order {
			node.Tokens = append(node.Tokens, token.Token(10*i))
		}
		key := token.Token(rapid.IntRange(-5, 10*len(order)).Draw(t, "key"))
		first := (int(key) + 9) / 10 % len(order)
		order = slices.Concat(order[first:], order[:first])
		a, b := rapid.IntRange(0, 5).Draw(t, "factor a"), rapid.IntRange(0, 5).Draw(t, "factor b")

		var simple []topology.NodeID
		for _, node := range order {
			if len(simple) < a && !slices.Contains(simple, node.ID) {
				simple = append(simple, node.ID)
			}
		}
		check := func(replication schema.Replication, want []topology.NodeID) {
			slices.Sort(want)
			if got := ring.New(nodes).Replicas(key, replication); !slices.Equal(got, want) {
				t.Fatalf("%v: replicas are %v, want %v", replication, got, want)
			}
			for _, segment := range ring.New(nodes).Segments(replication) {
				if segment.Range.Contains(key) && !slices.Equal(segment.Replicas, want) {
					t.Fatalf("%v: segment is %v, want %v", replication, segment, want)
				}
			}
		}
		check(schema.Replication{Factor: a}, simple)
		check(schema.Replication{Datacenters: map[string]int{"a": a, "b": b}},
			append(driverWalk(order, "a", a), driverWalk(order, "b", b)...))
	})
}

func TestSplitPointIsOnTheCoarsestGrid(t *testing.T) {
	for _, c := range []struct {
		tokens token.Range
		want   token.Token
	}{
		{token.All, 0},
		{token.Range{Start: 0, End: token.Max}, 1 << 62},
		{token.Range{Start: token.Min, End: 0}, -1 << 62},
		{token.Range{Start: 1 << 60, End: 4 << 60}, 2 << 60},
		{token.Range{Start: 0, End: 4}, 2},
	} {
		if got := ring.SplitPoint(c.tokens); got != c.want {
			t.Errorf("%v splits at %d, want %d", c.tokens, got, c.want)
		}
	}
}
