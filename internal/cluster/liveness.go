package cluster

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// liveness remembers since when nodes have been down, and lets others wait for news.
type liveness struct {
	transport *transport.Transport

	// mu guards what follows.
	mu        sync.Mutex
	downSince map[topology.NodeID]time.Time
	news      chan struct{}
}

func newLiveness(t *transport.Transport) *liveness {
	l := &liveness{transport: t, downSince: map[topology.NodeID]time.Time{}, news: make(chan struct{})}
	t.Watch(l.record)
	return l
}

func (l *liveness) record(node topology.NodeID, up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if up {
		delete(l.downSince, node)
	} else if _, known := l.downSince[node]; !known {
		l.downSince[node] = time.Now()
	}
	close(l.news)
	l.news = make(chan struct{})
}

// changed returns a channel that is closed when a node next goes down or comes up.
func (l *liveness) changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.news
}

// down says for how long each node that does not answer has been silent.
func (l *liveness) down(snapshot *meta.Snapshot) map[topology.NodeID]time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	down := map[topology.NodeID]time.Duration{}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(snapshot.Topology.Nodes)), maps.Keys(snapshot.Departing)) {
		if l.transport.IsUp(id) {
			continue
		}
		if since, known := l.downSince[id]; known {
			down[id] = time.Since(since)
		} else {
			down[id] = 0
		}
	}
	return down
}

// up returns the nodes that answer, this one included, in the order of their ids.
func (l *liveness) up(layout *topology.Topology) []topology.NodeID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(layout.Nodes)), func(id topology.NodeID) bool { return !l.transport.IsUp(id) })
}

// NodeEventKind is what has happened to a node. The values are those of the native protocol's events.
type NodeEventKind string

// The kinds. The first three are changes of topology, and the others of status.
const (
	NodeAdded   NodeEventKind = "NEW_NODE"
	NodeRemoved NodeEventKind = "REMOVED_NODE"
	NodeMoved   NodeEventKind = "MOVED_NODE"
	NodeUp      NodeEventKind = "UP"
	NodeDown    NodeEventKind = "DOWN"
)

// NodeEvent is news for drivers. The metadata already shows it.
type NodeEvent struct {
	Kind NodeEventKind
	Node *topology.Node
}

// sighting is a node as an observer last saw it.
type sighting struct {
	node *topology.Node
	up   bool
}

// NodeEvents yields what happens to the nodes from now on, until ctx ends. A slow reader skips what has been undone.
func (c *Cluster) NodeEvents(ctx context.Context) iter.Seq[NodeEvent] {
	seen := c.sightings()
	return func(yield func(NodeEvent) bool) {
		for {
			metaChanged, livenessChanged := c.Changed(), c.liveness.changed()
			now := c.sightings()
			for _, event := range eventsBetween(seen, now) {
				if !yield(event) {
					return
				}
			}
			seen = now
			select {
			case <-metaChanged:
			case <-livenessChanged:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (c *Cluster) sightings() map[topology.NodeID]sighting {
	sightings := map[topology.NodeID]sighting{}
	for id, node := range c.Snapshot().Topology.Nodes {
		sightings[id] = sighting{node, c.IsUp(id)}
	}
	return sightings
}

func eventsBetween(before, after map[topology.NodeID]sighting) (events []NodeEvent) {
	for _, id := range slices.Sorted(maps.Keys(before)) {
		if is := after[id].node; is == nil || is.CQLAddress() != before[id].node.CQLAddress() {
			events = append(events, NodeEvent{NodeRemoved, before[id].node})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(after)) {
		was, is := before[id], after[id]
		switch {
		case was.node == nil || was.node.CQLAddress() != is.node.CQLAddress():
			events, was.up = append(events, NodeEvent{NodeAdded, is.node}), false
		case !slices.Equal(was.node.Tokens, is.node.Tokens):
			events = append(events, NodeEvent{NodeMoved, is.node})
		}
		if is.up && !was.up {
			events = append(events, NodeEvent{NodeUp, is.node})
		} else if was.up && !is.up {
			events = append(events, NodeEvent{NodeDown, is.node})
		}
	}
	return events
}
