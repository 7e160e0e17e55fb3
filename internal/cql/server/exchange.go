package server

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// maxKeptResult is the largest result buffer that is kept for the next request.
const maxKeptResult = 256 << 10

// exchange runs one statement at a time and holds the buffers that this needs.
type exchange struct {
	*connection
	// noWait marks the exchange of the connection's own goroutine.
	noWait bool

	query   wire.Query
	request statement.Request
	result  statement.Result
	write   row.Write
	room    budget.Grant
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (c *connection) newExchange(noWait bool) *exchange {
	x := exchanges.Get().(*exchange)
	x.connection, x.noWait, x.room = c, noWait, c.account.Grant()
	return x
}

func (x *exchange) release() {
	clear(x.query.Values)
	*x = exchange{query: wire.Query{Call: wire.Call{Values: x.query.Values}}, result: statement.Result{Cells: x.result.Cells}, write: x.write}
	exchanges.Put(x)
}

// run answers a frame, unless it returns an error.
func (x *exchange) run(frame wire.Frame) error {
	defer x.dropResult()
	switch isPlain := frame.Opcode == wire.OpExecute || frame.Opcode == wire.OpQuery; {
	case x.noWait && (!isPlain || frame.Flags&wire.FlagTracing != 0):
		return row.ErrWouldWait
	case isPlain:
		return x.runQuery(frame)
	case frame.Opcode == wire.OpPrepare:
		return x.prepare(frame)
	}
	return x.runBatch(frame)
}

func (x *exchange) dropResult() {
	if x.result.Reset(); cap(x.result.Cells) > maxKeptResult || x.account.IsFrugal() {
		x.result.Cells = nil
	}
	x.room.Release()
}

func (x *exchange) runQuery(frame wire.Frame) error {
	trace := x.beginTrace(frame.Header)
	if err := x.query.Decode(frame); err != nil {
		return err
	}
	prepared, plan, err := x.resolve(&x.query.Call, &x.query.Params, &x.request)
	if err != nil {
		return err
	}
	if x.noWait && plan.IsWrite() {
		return x.submit(frame, plan)
	}
	if trace != nil {
		trace.Query, trace.Params, trace.Planned = plan.Text, &x.query.Params, time.Now()
		if trace.Request = "Execute CQL3 query"; prepared != nil {
			trace.Request = "Execute CQL3 prepared query"
		}
	}
	if err := x.server.config.Engine.Execute(x.ctx, plan, &x.request, &x.result); err != nil {
		return err
	}
	if x.result.Keyspace != "" {
		x.keyspace.Store(new(x.result.Keyspace))
	}
	x.reply(frame.Header, x.metadata(prepared, plan), trace)
	return nil
}

// resolve finds the plan of a call and fills in its request. prepared is nil for a call by text.
func (x *exchange) resolve(call *wire.Call, params *wire.Params, req *statement.Request) (prepared *engine.Prepared, plan *engine.Plan, err error) {
	if call.ID != nil {
		prepared, plan, err = x.server.config.Engine.Lookup(x.ctx, call.ID, x.noWait)
	} else {
		plan, err = x.server.config.Engine.Plan(x.ctx, call.Text, x.keyspaceOr(params.Keyspace), x.noWait)
	}
	if err != nil {
		return nil, nil, err
	}
	*req = statement.Request{
		Values: call.Values, Unset: call.Unset, Consistency: params.Consistency, SerialConsistency: params.SerialConsistency,
		PageSize: params.PageSize, PagingState: params.PagingState, TimestampMicros: engine.NoTimestamp, Role: x.role, NoWait: x.noWait,
		Room: &x.room,
	}
	if params.HasTimestamp {
		req.TimestampMicros = params.TimestampMicros
	}
	if params.HasNow {
		req.Now = time.Unix(int64(params.NowSeconds), 0)
	}
	if call.Names != nil {
		err = orderByName(req, call.Names, plan.Signature.Params)
	}
	return prepared, plan, err
}

func (x *exchange) keyspaceOr(requested string) string {
	if requested != "" {
		return requested
	}
	return *x.keyspace.Load()
}

// orderByName puts named values into the order of the markers, of which several may share a name.
func orderByName(req *statement.Request, names []string, markers []statement.Column) error {
	places := make(map[string]int, len(names))
	for i, name := range slices.Backward(names) {
		places[name] = i
	}
	values, unset := make([][]byte, len(markers)), make([]bool, len(markers))
	for i, marker := range markers {
		place, given := places[marker.Name]
		if !given {
			return cqlerr.Invalidf("Invalid amount of bind variables: no value is named %s", marker.Name)
		}
		values[i], unset[i] = req.Values[place], req.IsUnset(place)
	}
	req.Values, req.Unset = values, unset
	return nil
}

// metadata leaves the columns out only if the client is known to hold the right ones.
func (x *exchange) metadata(prepared *engine.Prepared, plan *engine.Plan) wire.Metadata {
	switch {
	case prepared == nil || plan.Signature.Columns == nil:
		return wire.Metadata{}
	case x.version < wire.V5:
		return wire.Metadata{Skip: x.query.SkipMetadata && !prepared.Reshaped}
	}
	if current := resultID(prepared, plan); !bytes.Equal(current, x.query.ResultID) {
		return wire.Metadata{NewID: current}
	}
	return wire.Metadata{Skip: x.query.SkipMetadata}
}

func resultID(prepared *engine.Prepared, plan *engine.Plan) []byte {
	if prepared.ResultID.Load() == nil {
		prepared.ResultID.Store(new(wire.ResultID(plan.Signature.Columns)))
	}
	return *prepared.ResultID.Load()
}

func (x *exchange) prepare(frame wire.Frame) error {
	trace := x.beginTrace(frame.Header)
	text, keyspace, err := wire.DecodePrepare(frame)
	if err != nil {
		return err
	}
	prepared, plan, err := x.server.config.Engine.Prepare(x.ctx, text, x.keyspaceOr(keyspace))
	if err != nil {
		return err
	}
	header, traceID := frame.Reply(wire.OpResult), []byte(nil)
	if trace != nil {
		trace.Request, trace.Query, trace.Planned = "Preparing CQL3 query", text, time.Now()
		header.Flags, traceID = wire.FlagTracing, x.server.config.Trace(*trace)
	}
	answer := wire.Prepared{ID: prepared.ID[:], ResultID: resultID(prepared, plan), Signature: *plan.Signature}
	x.send(func(dst []byte) []byte {
		return wire.End(answer.Append(append(header.Begin(dst), traceID...), x.version), len(dst))
	})
	return nil
}

var batchKinds = [...]ast.BatchKind{wire.Logged: ast.LoggedBatch, wire.Unlogged: ast.UnloggedBatch, wire.CounterBatch: ast.CounterBatch}

func (x *exchange) runBatch(frame wire.Frame) error {
	trace := x.beginTrace(frame.Header)
	var batch wire.Batch
	if err := batch.Decode(frame); err != nil {
		return err
	}
	plans, requests := make([]*engine.Plan, len(batch.Calls)), make([]statement.Request, len(batch.Calls))
	for i := range batch.Calls {
		var err error
		if _, plans[i], err = x.resolve(&batch.Calls[i], &batch.Params, &requests[i]); err != nil {
			return err
		}
	}
	if trace != nil {
		trace.Request, trace.Params, trace.Planned = "Execute batch of CQL3 queries", &batch.Params, time.Now()
	}
	if err := x.server.config.Engine.ExecuteBatch(x.ctx, batchKinds[batch.Kind], plans, requests, &x.result); err != nil {
		return err
	}
	x.reply(frame.Header, wire.Metadata{}, trace)
	return nil
}

// beginTrace returns nil unless the client asked for a trace.
func (x *exchange) beginTrace(request wire.Header) *Trace {
	if request.Flags&wire.FlagTracing == 0 {
		return nil
	}
	return &Trace{Client: x.socket.RemoteAddr(), Started: time.Now()}
}

func (x *exchange) reply(request wire.Header, metadata wire.Metadata, trace *Trace) {
	var traceID []byte
	if trace != nil {
		traceID = x.server.config.Trace(*trace)
	}
	x.send(func(dst []byte) []byte { return wire.AppendReply(dst, request, &x.result, metadata, traceID) })
}

func (x *exchange) send(appendFrame func([]byte) []byte) {
	if x.noWait {
		x.queue(appendFrame)
	} else {
		x.noteUnsent(x.sender.Send(appendFrame))
	}
}
