package supervisor

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/panics"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// minLookahead is how many rows are examined after a value that does not fit its column's shape, for the next attempt to start
// from a better one. It doubles with the rows that came before, which bounds the work of all attempts together.
const minLookahead = 10_000

// ErrShape fails a request whose input held a value that did not fit. The request can be made again with Input.Needed.
var ErrShape = errors.New("a column needs a wider type")

// Input is a supply of rows for a request.
type Input struct {
	ipc.Input
	// Scan divides a pass over some of the columns into pieces.
	Scan func(ctx context.Context, columns []int) ([]scan.Piece, error)
	// Parallelism is how many pieces run at once. 0 is one for each core.
	Parallelism int
	// Long marks a scan of the row store that gives way to the node's other work. Its pieces must not wait for another such scan.
	Long bool
	// Completed, if set, is called after each pass that reached its end.
	Completed func(rows int64)

	rows  atomic.Int64
	mutex sync.Mutex // Guards needed.
	// needed holds, by column, the shapes of values that did not fit.
	needed map[int]sqltype.Shape
}

// RowsRead returns how many rows all passes have emitted.
func (in *Input) RowsRead() int64 { return in.rows.Load() }

// Needed returns a shape that holds all that was seen in a column.
func (in *Input) Needed(column int) sqltype.Shape {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.Columns[column].Shape.Union(in.needed[column])
}

func (in *Input) widen(column int, shape sqltype.Shape) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.needed == nil {
		in.needed = map[int]sqltype.Shape{}
	}
	in.needed[column] = in.needed[column].Union(shape)
}

func (s *Supervisor) serveScan(conn *ipc.Conn) {
	var request ipc.Scan
	if conn.Receive(&request) != nil {
		return
	}
	found, ok := s.streams.Load(request.Request)
	if !ok {
		return
	}
	stream := found.(*Stream)
	stream.scans.RLock()
	defer stream.scans.RUnlock()
	if request.Input >= len(stream.inputs) {
		return
	}
	ctx, cancel := context.WithCancel(stream.ctx)
	defer cancel()
	context.AfterFunc(ctx, conn.Close)
	go func() {
		conn.AwaitClose()
		cancel()
	}()
	p := &pass{gate: s.gate, input: stream.inputs[request.Input], columns: request.Columns, conn: conn}
	switch err := p.run(ctx); {
	case ctx.Err() != nil || errors.Is(err, ipc.ErrClosed): // The query wants no more.
	case err != nil:
		stream.cancel(err)
	default:
		if p.input.Completed != nil {
			p.input.Completed(p.rows.Load())
		}
		conn.Finish(nil)
	}
}

// pass is one scan of an input.
type pass struct {
	gate    *gate
	input   *Input
	columns []int
	rows    atomic.Int64
	// stopAt is 0 until a value does not fit. From then on rows are only examined, until this many have been read.
	stopAt atomic.Int64

	sending sync.Mutex
	conn    *ipc.Conn
}

func (p *pass) run(ctx context.Context) (err error) {
	defer panics.Catch(&err, nil)
	pieces, err := p.input.Scan(ctx, p.columns)
	if err != nil {
		return err
	}
	parallelism := p.input.Parallelism
	if parallelism == 0 {
		parallelism = runtime.GOMAXPROCS(0)
	}
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(parallelism, len(pieces)) {
		group.Go(func() (err error) {
			defer panics.Catch(&err, nil)
			feeder := p.newFeeder(ctx)
			defer feeder.leave()
			for next := taken.Add(1); next <= int64(len(pieces)); next = taken.Add(1) {
				if err := pieces[next-1](ctx, feeder.emit); err != nil {
					return err
				}
				feeder.leave() // The next piece may wait for a replica.
			}
			return feeder.flush()
		})
	}
	if err = group.Wait(); err == nil && p.stopAt.Load() > 0 {
		return ErrShape
	}
	return err
}

// feeder gathers the rows of one goroutine into batches.
type feeder struct {
	*pass
	ctx    context.Context
	batch  ipc.Batch
	shaped []shapedColumn
	// entered says that the feeder has passed the gate for this batch, and hasCore that it must leave.
	entered, hasCore bool
}

// shapedColumn is a column whose values have to be checked.
type shapedColumn struct {
	ipc.InputColumn
	place int
	seen  sqltype.Shape
}

func (p *pass) newFeeder(ctx context.Context) *feeder {
	f := &feeder{pass: p, ctx: ctx}
	for place, index := range p.columns {
		if column := p.input.Columns[index]; sqltype.HasShape(column.Type) {
			f.shaped = append(f.shaped, shapedColumn{column, place, column.Shape})
		}
	}
	return f
}

func (f *feeder) leave() {
	if f.hasCore {
		f.gate.leave()
	}
	f.entered, f.hasCore = false, false
}

func (f *feeder) emit(values [][]byte) error {
	if f.input.Long && !f.entered {
		f.entered, f.hasCore = true, f.gate.enter(f.ctx)
	}
	for i := range f.shaped {
		column := &f.shaped[i]
		if seen := column.seen.Union(sqltype.ShapeOf(column.Type, values[column.place])); seen != column.seen {
			if column.seen = seen; !column.Shape.Holds(seen) {
				f.input.widen(f.columns[column.place], seen)
				f.stopAt.CompareAndSwap(0, 2*f.rows.Load()+minLookahead)
			}
		}
	}
	if f.batch = f.batch.AppendRow(values); f.batch.IsFull() {
		return f.flush()
	}
	return nil
}

func (f *feeder) flush() error {
	f.leave()
	batch := f.batch
	f.batch = f.batch[:0]
	f.input.rows.Add(int64(batch.Rows()))
	switch rows, stopAt := f.rows.Add(int64(batch.Rows())), f.stopAt.Load(); {
	case stopAt > 0 && rows >= stopAt:
		return ErrShape
	case stopAt > 0 || batch.Rows() == 0:
		return f.ctx.Err()
	}
	f.sending.Lock()
	defer f.sending.Unlock()
	return f.conn.SendBatch(batch)
}
