package query

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// maxNoWaitPartitions is how many partitions a request may read on its connection's goroutine.
const maxNoWaitPartitions = 16

// execution is the state of one request. Executions are pooled, so that a plain read allocates nothing.
type execution struct {
	plan *Select
	req  *statement.Request
	out  *statement.Result

	read    row.Read
	scratch restrict.Scratch
	// filter is nil if every row matches.
	filter *restrict.Filter
	// visitor is the method value e.visit, made once.
	visitor func(*row.Row) bool

	// row is the row at hand. newPartition is set from a partition's first row until one of its rows is admitted.
	row          *row.Row
	newPartition bool
	// lastPartition is set while rows come straight from the last of the partitions that are listed.
	lastPartition bool
	masked        bool
	constants     [][]byte
	stack         [][]byte
	json          []byte

	page           page
	partitionLimit int
	// pageSize is 0 if the result is not paged.
	pageSize int
	group    group
	sorter   sorter
	// done is set once no more rows are wanted, or err is set.
	done bool
	err  error
}

var executions = sync.Pool{New: func() any {
	e := new(execution)
	e.visitor = e.visit
	return e
}}

// Execute is part of statement.Statement.
func (s *Select) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	e := executions.Get().(*execution)
	e.plan, e.req, e.out, e.done, e.err, e.group.open, e.lastPartition = s, req, out, false, nil, false, false
	out.Columns = s.signature.Columns
	err := e.run(ctx)
	if err != nil {
		out.Reset()
	}
	e.plan, e.req, e.out, e.row, e.sorter = nil, nil, nil, nil, sorter{}
	executions.Put(e)
	return err
}

func (e *execution) run(ctx context.Context) error {
	if err := e.bind(); err != nil {
		return err
	}
	if err := e.describeRead(); err != nil {
		return err
	}
	if err := e.scan(ctx); err != nil {
		return err
	}
	if grouping := e.plan.grouping; grouping != nil && !e.done {
		if e.pagesSort() {
			return errPagedSort // Cassandra refuses this even if there was nothing to read.
		}
		if grouping.everything && !e.group.open {
			e.group.start(grouping.folds)
		}
		// Nothing follows the last group, even if it fills the page.
		if e.pageSize = 0; e.group.open {
			e.closeGroup()
		}
	}
	if len(e.sorter.rows) > 0 {
		e.sorter.trim(e.page.remaining)
		for _, sorted := range e.sorter.rows {
			e.out.Cells = append(e.out.Cells, sorted.cells...)
		}
		e.out.RowCount = len(e.sorter.rows)
	}
	return e.err
}

// bind works out all that depends on the request but not on the WHERE clause.
func (e *execution) bind() (err error) {
	s, req := e.plan, e.req
	if e.masked, err = s.masks.apply(req); err != nil {
		return err
	} else if req.Consistency == consistency.Any {
		return cqlerr.Invalidf("ANY ConsistencyLevel is only supported for writes")
	}
	e.page, e.pageSize = page{}, max(req.PageSize, 0)
	if e.page.remaining, err = evalLimit(s.limit, req); err != nil {
		return err
	} else if e.partitionLimit, err = evalLimit(s.partitionLimit, req); err != nil {
		return err
	}
	e.constants = e.constants[:0]
	for _, constant := range s.constants {
		value, err := constant(e)
		if err != nil {
			return err
		}
		e.constants = append(e.constants, value)
	}
	if s.grouping != nil || s.ordering.keys != nil {
		if err := e.checkShape(); err != nil {
			return err
		}
	}
	if len(req.PagingState) > 0 && s.ordering.keys == nil {
		limit := e.page.remaining
		e.page, err = decodePage(req.PagingState)
		e.page.remaining = min(e.page.remaining, limit)
	}
	return err
}

// checkShape gives the refusals and warnings of statements that group or sort.
func (e *execution) checkShape() error {
	s := e.plan
	switch {
	case s.grouping != nil && s.grouping.refusal != nil:
		return s.grouping.refusal
	case s.ordering.nearest != nil:
		return e.checkNearest()
	case s.grouping == nil:
	case !s.where.HasPartitionKey():
		e.out.Warnings = append(e.out.Warnings, "Aggregation query used without partition key")
	case s.where.KeyHasIN():
		e.out.Warnings = append(e.out.Warnings, "Aggregation query used on multiple partition keys (IN restriction)")
	}
	return nil
}

func (e *execution) checkNearest() error {
	switch limit := e.page.remaining; {
	case e.plan.grouping != nil:
		return cqlerr.Invalidf("Top-K queries can not be run with aggregation")
	case e.req.Consistency.IsSerial():
		return cqlerr.Invalidf("Top-K queries can only be run with consistency level ONE/LOCAL_ONE. Consistency level %s was used.",
			e.req.Consistency)
	case limit == noLimit && e.partitionLimit == noLimit:
		return cqlerr.Invalidf("Top-K queries must have a limit specified and the limit must be less than the query page size")
	case e.partitionLimit != noLimit || e.plan.distinct:
		return cqlerr.Invalidf("Top-K queries do not support per-partition limits")
	case limit > MaxNearest:
		return cqlerr.Invalidf("Use of ANN OF in an ORDER BY clause requires a LIMIT that is not greater than %d. LIMIT was %d",
			MaxNearest, limit)
	}
	return nil
}

// describeRead fills in all of the read but its partitions and slices.
func (e *execution) describeRead() (err error) {
	s := e.plan
	if e.filter, err = s.where.Filter(e.req, &e.scratch); err != nil {
		return err
	}
	e.read = row.Read{
		Table: s.table, Reverse: s.ordering.reversed, Index: e.filter.Lookup, Columns: s.ordinals, Now: e.req.Now, NoWait: e.req.NoWait,
		StaticRows: s.table.HasStatics() && !s.where.HasClustering() && !s.where.HasRegular(),
		After:      e.page.after, AfterPartition: e.page.after != nil && (e.page.remainingInPartition == 0 || s.distinct),
	}
	if !e.filter.IsEmpty() {
		return e.read.CheckPosition()
	}
	if e.filter = nil; e.read.Index != nil {
		e.read.Index.KeysOnly = s.showsOnlyKeys
	}
	if s.grouping == nil && s.ordering.keys == nil && e.pageSize > 0 {
		e.read.Limit = min(e.page.remaining, e.pageSize)
	}
	return e.read.CheckPosition()
}

func (e *execution) scan(ctx context.Context) (err error) {
	s, where := e.plan, e.plan.where
	var keys [][]byte
	if where.IsKeyRange() {
		e.read.Range, err = where.Tokens(e.req)
	} else {
		keys, err = where.PartitionKeys(e.req, &e.scratch)
	}
	if err != nil || len(keys) == 0 && !where.IsKeyRange() {
		return err
	}
	if where.HasClustering() {
		if e.read.Slices, err = where.Slices(e.req, &e.scratch); err != nil {
			return err
		} else if len(e.read.Slices) == 0 {
			if s.readsStatics && !where.IsColumnRange() && e.pagesSort() {
				return errPagedSort // Cassandra would read the static cells, though it has no row to show them in.
			}
			return nil
		}
	}
	switch {
	case where.IsKeyRange() && e.read.Tokens().IsEmpty():
		return nil
	case where.IsKeyRange():
		return s.reader.Read(ctx, &e.read, e.req.Consistency, e.visitor)
	case e.pagesSort():
		return errPagedSort
	case len(keys) > maxNoWaitPartitions && e.req.NoWait:
		return row.ErrWouldWait
	case e.read.After != nil:
		resumed := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, row.PartitionKeyOf(e.read.After)) })
		if resumed < 0 {
			return row.ErrBadPosition
		}
		keys = keys[resumed:]
	}
	for i, key := range keys {
		e.read.PartitionKey, e.lastPartition = key, i == len(keys)-1 && s.grouping == nil
		if err := s.reader.Read(ctx, &e.read, e.req.Consistency, e.visitor); err != nil || e.done {
			return err
		}
		e.read.After, e.read.AfterPartition = nil, false
	}
	return nil
}

// pagesSort reports whether the client wants pages of several partitions sorted together.
func (e *execution) pagesSort() bool {
	return e.plan.ordering.keys != nil && e.plan.ordering.nearest == nil && e.pageSize > 0
}

func (e *execution) visit(r *row.Row) bool {
	e.row = r
	if r.IsFirstInPartition() {
		after := e.read.After
		e.newPartition = after == nil || !bytes.HasPrefix(r.Position(), after[:row.PartitionSize(after)])
	}
	if e.plan.distinct {
		r.SkipPartition()
	}
	switch {
	case e.filter != nil && !e.filter.Matches(r):
		return true
	case e.plan.grouping != nil:
		return e.visitGrouped(r)
	case !e.admit(r):
		return true
	}
	if e.page.remainingInPartition == 1 {
		r.SkipPartition()
	}
	return e.emit(r.Position())
}

// admit reports whether the row's partition may yield more.
func (e *execution) admit(r *row.Row) bool {
	if e.newPartition {
		e.newPartition, e.page.remainingInPartition = false, e.partitionLimit
		if e.plan.ordering.keys != nil && e.plan.ordering.nearest == nil {
			// Each partition comes in the order asked for, so its later rows cannot make the limit.
			e.page.remainingInPartition = min(e.partitionLimit, e.page.remaining)
		}
	}
	if e.page.remainingInPartition == 0 {
		r.SkipPartition()
		return false
	}
	return true
}

// emit adds a result row, which ends at a position, and reports whether the page takes more.
func (e *execution) emit(position []byte) bool {
	if e.page.remainingInPartition != noLimit {
		e.page.remainingInPartition--
	}
	if e.plan.ordering.keys != nil {
		return e.fail(e.sorter.add(e))
	}
	var err error
	out := e.out
	if out.Cells, err = e.plan.output.appendRow(out.Cells, e); err != nil {
		return e.fail(err)
	}
	if out.RowCount++; e.page.remaining != noLimit {
		e.page.remaining--
	}
	switch room, err := e.req.Room.CoverRows(len(out.Cells), out.RowCount); {
	case len(out.Cells) > MaxResultSize:
		return e.fail(errTooLarge)
	case err != nil:
		return e.fail(err)
	case e.page.remaining == 0, e.lastPartition && (e.plan.distinct || e.page.remainingInPartition == 0):
		e.done = true
	case e.pageSize > 0 && (out.RowCount >= e.pageSize || len(out.Cells) >= MaxPageSize || !room):
		e.page.after = position
		e.done, out.PagingState = true, e.page.encode()
	}
	return !e.done
}

// fail ends the execution if err is not nil, and reports whether it goes on.
func (e *execution) fail(err error) bool {
	e.err, e.done = err, err != nil
	return !e.done
}
