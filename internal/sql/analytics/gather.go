package analytics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/columns"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/sql/tree"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// fragmentService takes a fragmentRequest. It answers with batches, then an empty message, then a fragmentReport.
const fragmentService = "sql.fragment"

// fragmentRequest asks a node to run a statement over some tokens of one table.
type fragmentRequest struct {
	Statement   json.RawMessage
	ResultTypes []*cqltype.Type
	Table       schema.TableID
	Tokens      columns.Ranges
	TimeZone    string
	Now         time.Time
	Level       consistency.Level
	// PlanOnly asks for the report alone.
	PlanOnly bool
}

// fragmentReport says how a fragment found its rows.
type fragmentReport struct {
	Source string
	// RowsRead counts those that came from the row store.
	RowsRead int64
}

// gather is a table that is read by running a fragment on several nodes. Their shares of the tokens are fixed when the query is
// planned, and cover each token once: a split or move can only make a node slower, as it then reads rows from another.
type gather struct {
	*execution
	table    *schema.Table
	fragment *plan.Fragment
	shares   map[topology.NodeID]columns.Ranges
	// columns are those that the fragment can return.
	columns []sqltype.Column

	mutex   sync.Mutex
	reports []fragmentReport
}

func (x *execution) readReplicas(ctx context.Context, p *plan.Plan, r *route, index int, shares map[topology.NodeID]columns.Ranges) error {
	isScalar, err := x.scalarFunctions(ctx)
	if err != nil {
		return err
	}
	g := &gather{execution: x, table: r.reference.Table, shares: shares, columns: r.reference.Columns}
	for _, g.fragment = range p.Split(r.reference, isScalar) {
		if !g.fragment.IsAggregated() {
			x.addInput(p, r, index)
		} else if g.readAggregates(ctx, p, r, index) {
			break
		}
	}
	if len(g.fragment.Conditions) == 0 && g.fragment.Limit < 0 && !g.fragment.IsAggregated() {
		r.input.Completed = func(rows int64) { x.sizes.put(tableKey(r.reference), rows, 1) }
	}
	r.gather, r.input.Scan, r.input.Parallelism = g, g.scan, len(shares)
	return nil
}

// readAggregates reports whether DuckDB takes the fragment. If not, the query itself will show any fault, or can do without.
func (g *gather) readAggregates(ctx context.Context, p *plan.Plan, r *route, index int) bool {
	outputs := g.fragment.Outputs()
	query := &Query{Tree: g.fragment.Statement(allOf(len(outputs))), Session: &Session{Schema: g.query.Session.Schema}}
	description, err := g.newExecution(query, plan.Internal, nil).describe(ctx)
	if err != nil {
		return false
	}
	var shapes []sqltype.Shape
	for _, output := range outputs {
		r.shapeKeys = append(r.shapeKeys, fmt.Sprint(tableKey(r.reference), output))
		shapes = append(shapes, g.knownShape(r.shapeKeys[len(shapes)]))
	}
	g.columns = description.Columns
	r.input = &supervisor.Input{Input: ipc.Input{Columns: p.ReadAggregates(g.fragment, index, g.columns, shapes)}}
	return true
}

func allOf(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// scalarFunctions asks the worker once.
func (e *Engine) scalarFunctions(ctx context.Context) (func(string) bool, error) {
	if e.scalars.Load() == nil {
		rows, err := e.worker.Query(ctx, "SELECT DISTINCT lower(function_name) FROM duckdb_functions() "+
			"WHERE function_type = 'scalar' AND stability = 'CONSISTENT' UNION ALL VALUES ('nullif')")
		if err != nil {
			return nil, err
		}
		names := map[string]bool{}
		for _, row := range rows {
			names[string(row[0])] = true
		}
		e.scalars.Store(&names)
	}
	return func(name string) bool { return (*e.scalars.Load())[name] }, nil
}

func (g *gather) request(wanted []int) (request fragmentRequest, err error) {
	request = fragmentRequest{Table: g.table.ID, TimeZone: g.query.Session.TimeZone, Now: g.now, Level: g.level}
	for _, column := range wanted {
		request.ResultTypes = append(request.ResultTypes, g.columns[column].Type)
	}
	request.Statement, err = json.Marshal(g.fragment.Statement(wanted))
	return request, err
}

func (g *gather) scan(_ context.Context, wanted []int) (pieces []Piece, err error) {
	request, err := g.request(wanted)
	for node := range g.shares {
		pieces = append(pieces, func(ctx context.Context, emit func([][]byte) error) error { return g.runOn(ctx, node, request, emit) })
	}
	return pieces, err
}

// survey asks each node how it would read its share.
func (g *gather) survey(ctx context.Context) error {
	request, err := g.request([]int{0})
	request.PlanOnly = true
	for _, node := range slices.Sorted(maps.Keys(g.shares)) {
		if err == nil {
			err = g.runOn(ctx, node, request, nil)
		}
	}
	return err
}

// runOn runs a node's share here if that node fails before it has sent anything.
func (g *gather) runOn(ctx context.Context, node topology.NodeID, request fragmentRequest, emit func([][]byte) error) (err error) {
	request.Tokens = g.shares[node]
	var report fragmentReport
	runsHere := node == g.config.Cluster.Transport.Self()
	if !runsHere {
		var emitted bool
		var unwanted error
		report, err = g.callFragment(ctx, node, request, func(values [][]byte) error {
			emitted, unwanted = true, emit(values)
			return unwanted
		})
		if unwanted != nil {
			return unwanted // The query has stopped taking rows, as a join with an empty side does. That is not the node's failure.
		}
		failed := err != nil && ctx.Err() == nil && !cqlerr.Is(err, cqlerr.Invalid) && !errors.Is(err, supervisor.ErrShape)
		if runsHere = failed && !emitted; failed && emitted {
			err = fmt.Errorf("%w: %v", errInterrupted, err.Error())
		}
	}
	if runsHere {
		report, err = g.runFragment(ctx, request, emit)
	}
	if err == nil {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.reports = append(g.reports, report)
	}
	return err
}

func (e *Engine) callFragment(
	ctx context.Context, node topology.NodeID, request fragmentRequest, emit func([][]byte) error,
) (report fragmentReport, err error) {
	message, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	stream, err := e.config.Cluster.Transport.Open(ctx, node, fragmentService)
	if err != nil {
		return report, err
	}
	defer stream.Close()
	values := make([][]byte, len(request.ResultTypes))
	for err = stream.Send(message); err == nil; {
		if message, err = stream.Recv(); len(message) == 0 {
			break
		}
		cells := ipc.Batch(message).Cells()
		for left := ipc.Batch(message).Rows(); left > 0 && err == nil; left-- {
			cells.Row(values)
			err = emit(values)
		}
	}
	if err == nil {
		message, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return report, io.ErrUnexpectedEOF
	} else if err != nil {
		return report, err
	}
	return report, json.Unmarshal(message, &report)
}

func (e *Engine) serveFragment(ctx context.Context, _ topology.NodeID, stream transport.Stream) error {
	var request fragmentRequest
	message, err := stream.Recv()
	if err != nil {
		return err
	} else if err := json.Unmarshal(message, &request); err != nil {
		return err
	}
	var batch ipc.Batch
	report, err := e.runFragment(ctx, request, func(values [][]byte) (err error) {
		if batch = batch.AppendRow(values); batch.IsFull() {
			err, batch = stream.Send(batch), batch[:0]
		}
		return err
	})
	if err == nil && batch.Rows() > 0 {
		err = stream.Send(batch)
	}
	if err != nil {
		return err
	}
	message, err = json.Marshal(report)
	return errors.Join(err, stream.Send(nil), stream.Send(message))
}

// runFragment is not subject to admission: its query has been admitted by the node that planned it.
func (e *Engine) runFragment(ctx context.Context, request fragmentRequest, emit func([][]byte) error) (report fragmentReport, err error) {
	session := &Session{Schema: e.config.Cluster.Schema(), TimeZone: request.TimeZone, Consistency: request.Level}
	session.Authorize = func(relation *Relation) error {
		if relation.Table.ID != request.Table {
			return errInterrupted
		}
		return nil
	}
	query := &Query{Session: session, ResultTypes: request.ResultTypes}
	if query.Tree, err = tree.Decode(request.Statement); err != nil {
		return report, err
	}
	x := e.newExecution(query, plan.Internal, nil)
	if x.now, x.share = request.Now, request.Tokens; request.PlanOnly {
		x.planOnly = true
		_, routes, err := x.plan(ctx)
		if err != nil {
			return report, err
		}
		return routes[0].report(), nil
	}
	rows, err := x.persist(ctx)
	if err != nil {
		return report, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := emit(rows.Values()); err != nil {
			return report, err
		}
	}
	if errors.Is(rows.err, supervisor.ErrShape) {
		return report, fmt.Errorf("%w: %v", errInterrupted, rows.err.Error())
	}
	return rows.routes[0].report(), rows.Err()
}

func (r *route) report() fragmentReport {
	if r.input == nil {
		return fragmentReport{Source: r.source}
	}
	return fragmentReport{Source: r.source, RowsRead: r.input.RowsRead()}
}
