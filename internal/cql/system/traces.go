package system

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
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

// find returns the trace with this id, or all if id is nil.
func (t *Traces) find(id []byte) []*Trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*Trace
	for _, trace := range t.latest {
		if trace != nil && (id == nil || bytes.Equal(trace.ID[:], id)) {
			found = append(found, trace)
		}
	}
	return found
}

func (t *Tables) registerTraces() {
	t.Register(`CREATE TABLE system_traces.sessions (session_id uuid PRIMARY KEY, client inet, command text, coordinator inet,
		coordinator_port int, duration int, parameters map<text, text>, request text, started_at timestamp)
		WITH comment = 'the latest traced requests'`, t.traceSessions)
	t.Register(`CREATE TABLE system_traces.events (session_id uuid, event_id timeuuid, activity text, source inet,
		source_elapsed int, source_port int, thread text, PRIMARY KEY (session_id, event_id))
		WITH comment = 'the steps of the latest traced requests'`, t.traceEvents)
}

func (t *Tables) traceSessions(_ context.Context, read *row.Read, emit func(Row)) error {
	node := t.cluster.Self()
	for _, trace := range t.Traces.find(read.PartitionKey) {
		emit(Row{
			"session_id": trace.ID, "client": trace.Client, "command": "QUERY", "request": trace.Request,
			"coordinator": node.Address, "coordinator_port": node.Ports.Cluster,
			"started_at": trace.Start, "duration": trace.Duration.Microseconds(), "parameters": trace.Parameters,
		})
	}
	return nil
}

func (t *Tables) traceEvents(_ context.Context, read *row.Read, emit func(Row)) error {
	node := t.cluster.Self()
	for _, trace := range t.Traces.find(read.PartitionKey) {
		for i, event := range trace.Events {
			emit(Row{
				"session_id": trace.ID, "event_id": eventID(trace, i), "activity": event.Activity, "thread": "request",
				"source": node.Address, "source_port": node.Ports.Cluster, "source_elapsed": event.Elapsed.Microseconds(),
			})
		}
	}
	return nil
}

// eventID returns a timeuuid of the moment of an event, moved by a tick for each before it so that none are equal.
func eventID(trace *Trace, i int) uuid.UUID {
	ticks := uint64(trace.Start.Add(trace.Events[i].Elapsed).UnixNano()/100 + cqltype.UUIDEpochTicks + int64(i))
	id := trace.ID
	binary.BigEndian.PutUint64(id[:], ticks<<32|ticks>>16&0xffff0000|0x1000|ticks>>48)
	return id
}
