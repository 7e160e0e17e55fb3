package analytics

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/topology"
)

// CQL has no way to close a result, so a query whose client has stopped asking for pages is given up after a time, or to make room.
const (
	MaxCursors    = 64
	CursorTimeout = 5 * time.Minute
	// pageBytes ends a page early, since a cursor keeps its last. MaxUnpagedBytes bounds a result that the client wants whole.
	pageBytes       = 1 << 20
	MaxUnpagedBytes = 128 << 20
)

// pageService takes a pageRequest, and answers with the page.
const pageService = "sql.page"

var errCursorGone = &cqlerr.Error{
	Code: cqlerr.Invalid, SQLState: "34000",
	Message: "The rest of this SQL result is gone: its pages were not read in time, or its node stopped. " +
		"Run the query again, or add ORDER BY, with which it can be resumed at any time",
}

// position is a paging state.
type position struct {
	Node   uint64
	Cursor [16]byte
	// Rows counts those in earlier pages.
	Rows uint64
}

// pageRequest asks a cursor for a page.
type pageRequest struct {
	position
	Role, SQL string
	Size      int
	// room is nil for a request from another node.
	room *budget.Grant
}

// cursor is a query that is suspended between two pages.
type cursor struct {
	id        [16]byte
	role, sql string
	cancel    context.CancelCauseFunc
	expiry    *time.Timer

	mutex sync.Mutex // Guards what follows.
	rows  *Rows
	// next is where the next page starts; rows stands on its first row.
	next position
	// last is the page before that, which a driver asks for again if it missed the reply.
	last statement.Result
}

// cursors holds a node's cursors, the least recently used first.
type cursors struct {
	limit int
	mutex sync.Mutex
	open  []*cursor
}

func (cs *cursors) add(c *cursor) {
	cs.mutex.Lock()
	defer cs.mutex.Unlock()
	c.expiry = time.AfterFunc(CursorTimeout, func() { cs.remove(c) })
	if cs.open = append(cs.open, c); len(cs.open) > cs.limit {
		cs.open[0].expiry.Reset(0)
		cs.open = cs.open[1:]
	}
}

func (cs *cursors) remove(c *cursor) {
	cs.mutex.Lock()
	cs.open = slices.DeleteFunc(cs.open, func(other *cursor) bool { return other == c })
	cs.mutex.Unlock()
	c.expiry.Stop()
	c.close()
}

func (c *cursor) close() {
	c.cancel(errCursorGone)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.rows.Close()
}

func (cs *cursors) closeAll() {
	cs.mutex.Lock()
	open := slices.Clone(cs.open)
	cs.mutex.Unlock()
	for _, c := range open {
		cs.remove(c)
	}
}

func (cs *cursors) find(request pageRequest) *cursor {
	cs.mutex.Lock()
	defer cs.mutex.Unlock()
	for i, c := range cs.open {
		if c.id == request.Cursor && c.role == request.Role && c.sql == request.SQL {
			cs.open = append(slices.Delete(cs.open, i, i+1), c)
			c.expiry.Reset(CursorTimeout)
			return c
		}
	}
	return nil
}

// resume serves a page of one of this node's cursors.
func (cs *cursors) resume(ctx context.Context, request pageRequest, out *statement.Result) error {
	c := cs.find(request)
	if c == nil {
		return errCursorGone
	}
	more, err := c.resume(ctx, request, out)
	if !more {
		cs.remove(c)
	}
	return err
}

func (c *cursor) resume(ctx context.Context, request pageRequest, out *statement.Result) (more bool, err error) {
	defer context.AfterFunc(ctx, func() { c.cancel(context.Cause(ctx)) })()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case request.Rows+uint64(c.last.RowCount) == c.next.Rows:
		out.Cells, out.RowCount, out.PagingState = append(out.Cells, c.last.Cells...), c.last.RowCount, c.last.PagingState
		return true, nil
	case request.Rows != c.next.Rows || c.rows.err != nil:
		return c.rows.err == nil, errCursorGone
	}
	return c.fill(request, out)
}

func (c *cursor) fill(request pageRequest, out *statement.Result) (more bool, err error) {
	size, room := request.Size, true
	for more = true; more && (size <= 0 || out.RowCount < size && len(out.Cells) < pageBytes && room); more = c.rows.Next() {
		if out.AddRow(c.rows.Values()...); len(out.Cells) > MaxUnpagedBytes && size <= 0 {
			return false, cqlerr.Invalidf("The result is over %d MB: turn paging on", MaxUnpagedBytes>>20)
		} else if room, err = request.room.CoverRows(len(out.Cells), out.RowCount); err != nil {
			return false, err
		}
	}
	if c.next.Rows += uint64(out.RowCount); more {
		out.PagingState, _ = binary.Append(nil, binary.BigEndian, c.next)
		c.last = statement.Result{Cells: append(c.last.Cells[:0], out.Cells...), RowCount: out.RowCount, PagingState: out.PagingState}
	}
	return more, c.rows.Err()
}

// nextPage answers a request on the CQL port.
func (x *execution) nextPage(ctx context.Context, req *statement.Request, ordered bool, out *statement.Result) error {
	request := pageRequest{Role: req.Role, SQL: x.query.SQL, Size: req.PageSize, room: req.Room}
	if req.PagingState != nil {
		if size, err := binary.Decode(req.PagingState, binary.BigEndian, &request.position); err != nil || size != len(req.PagingState) {
			return row.ErrBadPosition
		}
		// Without an order, a second run need not give the same rows first.
		if err := x.resumeCursor(ctx, request, out); !ordered || !errors.Is(err, errCursorGone) {
			return err
		}
	}
	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	rows, err := x.run(life)
	if err != nil {
		cancel(err)
		return err
	}
	c := &cursor{role: request.Role, sql: request.SQL, cancel: cancel, rows: rows}
	rand.Read(c.id[:])
	c.next = position{Node: uint64(x.config.Cluster.Transport.Self()), Cursor: c.id, Rows: request.Rows}
	more := rows.Next()
	for skipped := uint64(0); more && skipped < request.Rows; skipped++ {
		more = rows.Next()
	}
	if err = rows.Err(); more {
		more, err = c.fill(request, out)
	}
	if more {
		x.cursors.add(c)
	} else {
		c.close()
	}
	return err
}

// resumeCursor goes to the node that has the cursor, since a driver may send each page's request to another.
func (e *Engine) resumeCursor(ctx context.Context, request pageRequest, out *statement.Result) error {
	transport := e.config.Cluster.Transport
	if topology.NodeID(request.Node) == transport.Self() {
		return e.cursors.resume(ctx, request, out)
	}
	message, err := json.Marshal(request)
	if err == nil {
		message, err = transport.Call(ctx, topology.NodeID(request.Node), pageService, message)
	}
	if refusal, ok := errors.AsType[*cqlerr.Error](err); ok && refusal.Message != errCursorGone.Message {
		return err
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), error(errCursorGone))
	}
	d := codec.NewDecoder(message)
	out.RowCount, out.PagingState, out.Cells = int(d.Uvarint()), d.Value(), append(out.Cells, d.Rest()...)
	return d.Err()
}

func (e *Engine) servePage(ctx context.Context, _ topology.NodeID, message []byte) ([]byte, error) {
	var request pageRequest
	var page statement.Result
	err := json.Unmarshal(message, &request)
	if err == nil {
		err = e.cursors.resume(ctx, request, &page)
	}
	return append(codec.AppendValue(binary.AppendUvarint(nil, uint64(page.RowCount)), page.PagingState), page.Cells...), err
}
