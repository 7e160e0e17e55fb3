package system

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// The bounds of what a node keeps of traced requests.
const (
	MaxTraces      = 1024
	maxTraceEvents = 64
	maxTraceText   = 4096
)

// Trace is the record of one request that a client asked to have traced.
type Trace struct {
	// ID is the time-based id that the client is given.
	ID     uuid.UUID
	Client netip.Addr
	// Request says what kind of request it was; Parameters holds its query, consistency_level and so on.
	Request    string
	Parameters map[string]string
	Start      time.Time
	Duration   time.Duration
	Events     []TraceEvent
}

// TraceEvent is a step of a request, and when after its start it happened.
type TraceEvent struct {
	Activity string
	Elapsed  time.Duration
}

// Traces keeps the latest MaxTraces traces in memory. The zero value is ready for use.
type Traces struct {
	mu     sync.Mutex
	latest [MaxTraces]*Trace
	next   int
}

// Record keeps a finished trace, which the caller must not touch again.
func (t *Traces) Record(trace *Trace) {
	trace.Events = trace.Events[:min(len(trace.Events), maxTraceEvents)]
	for name, value := range trace.Parameters {
		if len(value) > maxTraceText {
			trace.Parameters[name] = strings.ToValidUTF8(value[:maxTraceText], "") + "..."
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest[t.next], t.next = trace, (t.next+1)%MaxTraces
}

// find returns the trace with this id, or all if id is empty.
func (t *Traces) find(id []byte) []*Trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*Trace
	for _, trace := range t.latest {
		if trace != nil && (len(id) == 0 || bytes.Equal(trace.ID[:], id)) {
			found = append(found, trace)
		}
	}
	return found
}

// Link carries calls between nodes.
type Link interface {
	HandleCall(service string, handler transport.CallHandler)
	Call(ctx context.Context, node topology.NodeID, service string, request []byte) ([]byte, error)
}

const (
	traceService = "traces"
	traceTimeout = time.Second
)

// ShareTraces lets each node show the traces of all, since a driver asks any node for the trace that one recorded.
// Call it before the first Read.
func (t *Tables) ShareTraces(link Link) {
	t.link = link
	link.HandleCall(traceService, func(_ context.Context, _ topology.NodeID, id []byte) ([]byte, error) {
		return json.Marshal(t.Traces.find(id))
	})
}

// eachTrace visits the wanted traces of every node that answers in time.
func (t *Tables) eachTrace(ctx context.Context, id []byte, visit func(*topology.Node, *Trace)) {
	self, local := t.cluster.Self(), t.Traces.find(id)
	for _, trace := range local {
		visit(self, trace)
	}
	if t.link == nil || id != nil && len(local) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, traceTimeout)
	defer cancel()
	var (
		calls sync.WaitGroup
		mu    sync.Mutex // serializes visit
	)
	for _, node := range t.cluster.Snapshot().Topology.Nodes {
		if node.ID == self.ID {
			continue
		}
		calls.Go(func() {
			var traces []*Trace
			if reply, err := t.link.Call(ctx, node.ID, traceService, id); err != nil || json.Unmarshal(reply, &traces) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, trace := range traces {
				visit(node, trace)
			}
		})
	}
	calls.Wait()
}

func (t *Tables) registerTraces() {
	t.Register(`CREATE TABLE system_traces.sessions (session_id uuid PRIMARY KEY, client inet, command text, coordinator inet,
		coordinator_port int, duration int, parameters map<text, text>, request text, started_at timestamp)
		WITH comment = 'the latest traced requests'`, t.traceSessions)
	t.Register(`CREATE TABLE system_traces.events (session_id uuid, event_id timeuuid, activity text, source inet,
		source_elapsed int, source_port int, thread text, PRIMARY KEY (session_id, event_id))
		WITH comment = 'the steps of the latest traced requests'`, t.traceEvents)
}

func (t *Tables) traceSessions(ctx context.Context, read *row.Read, emit func(Row)) error {
	t.eachTrace(ctx, read.PartitionKey, func(node *topology.Node, trace *Trace) {
		emit(Row{
			"session_id": trace.ID, "client": trace.Client, "command": "QUERY", "request": trace.Request,
			"coordinator": node.Address, "coordinator_port": node.Ports.Cluster,
			"started_at": trace.Start, "duration": trace.Duration.Microseconds(), "parameters": trace.Parameters,
		})
	})
	return nil
}

func (t *Tables) traceEvents(ctx context.Context, read *row.Read, emit func(Row)) error {
	t.eachTrace(ctx, read.PartitionKey, func(node *topology.Node, trace *Trace) {
		for i, event := range trace.Events {
			emit(Row{
				"session_id": trace.ID, "event_id": eventID(trace, i), "activity": event.Activity, "thread": "request",
				"source": node.Address, "source_port": node.Ports.Cluster, "source_elapsed": event.Elapsed.Microseconds(),
			})
		}
	})
	return nil
}

// eventID returns a timeuuid of the moment of an event, moved by a tick for each before it so that none are equal.
func eventID(trace *Trace, i int) uuid.UUID {
	ticks := uint64(trace.Start.Add(trace.Events[i].Elapsed).UnixNano()/100 + cqltype.UUIDEpochTicks + int64(i))
	id := trace.ID
	binary.BigEndian.PutUint64(id[:], ticks<<32|ticks>>16&0xffff0000|0x1000|ticks>>48)
	return id
}
