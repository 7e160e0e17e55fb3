package modify

import (
	"context"
	"sync"

	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// MaxWriteBytes bounds what one statement or batch writes, as Cassandra's default does.
const MaxWriteBytes = 16 << 20

type verb uint8

const (
	insert verb = iota
	update
	remove
)

// Statement is a planned INSERT, UPDATE or DELETE.
type Statement struct {
	signature statement.Signature
	writer    Writer
	table     *schema.Table
	verb      verb
	strict    bool
	using     using
	// document is set for INSERT JSON. Where and operations then read their markers from the request that it makes.
	document   *document
	where      *restrict.Where
	operations []operation
	conditions []condition
	// deletesRows marks a DELETE that names no columns.
	deletesRows bool
}

var (
	scratches = sync.Pool{New: func() any { return new(restrict.Scratch) }}
	writes    = sync.Pool{New: func() any { return new(row.Write) }}
)

// Signature implements statement.Statement.
func (s *Statement) Signature() *statement.Signature { return &s.signature }

// IsConditional reports whether the statement has an IF clause, and so returns rows.
func (s *Statement) IsConditional() bool { return len(s.conditions) > 0 }

// Execute implements statement.Statement.
func (s *Statement) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	w := writes.Get().(*row.Write)
	defer writes.Put(w)
	w.Reset()
	if err := s.fill(req, w); err != nil || len(w.Mutations) == 0 {
		return err
	}
	outcome, err := s.writer.Write(ctx, w, req.Consistency)
	if err != nil {
		return err
	}
	return s.Answer(outcome, out)
}

// Fill makes an empty w the write that a request asks for, without waiting or allocating. The caller submits it and passes
// the outcome to Answer. If the request does not amount to one write, Fill returns row.ErrWouldWait: call Execute.
func (s *Statement) Fill(req *statement.Request, w *row.Write, _ *statement.Result) error {
	if err := s.fill(req, w); err != nil || len(w.Mutations) > 0 {
		return err
	}
	return row.ErrWouldWait
}

// Answer completes the result of a write from Fill.
func (s *Statement) Answer(outcome row.Outcome, out *statement.Result) error {
	if !s.IsConditional() {
		return nil
	}
	return answerConditional(outcome, []*Statement{s}, false, out)
}

func (s *Statement) fill(req *statement.Request, w *row.Write) error {
	if err := checkLevels(req, s.IsConditional(), s.table); err != nil {
		return err
	}
	if s.IsConditional() {
		if err := s.checkSingleRow(); err != nil {
			return err
		}
	}
	_, err := s.addTo(w, req, req.TimestampMicros, MaxWriteBytes)
	return err
}

// addTo adds the statement's mutations and conditions to w, and returns their size, which may not pass room.
func (s *Statement) addTo(w *row.Write, req *statement.Request, defaultTimestamp int64, room int) (size int, err error) {
	// As in Cassandra, a fault in USING counts only if there is a row to change.
	timestamp, ttl, usingErr := s.using.eval(req, defaultTimestamp, s.table.DefaultTTL)
	if s.document != nil {
		if req, err = s.document.request(req); err != nil {
			return 0, err
		}
	}
	scratch := scratches.Get().(*restrict.Scratch)
	defer scratches.Put(scratch)
	keys, err := s.where.PartitionKeys(req, scratch)
	if err != nil {
		return 0, err
	}
	rows, err := s.pickRows(req, scratch)
	if err != nil || rows.isEmpty() {
		return 0, err
	} else if usingErr != nil {
		return 0, usingErr
	}
	w.Keyspace = s.table.KeyspaceID
	for _, key := range keys {
		w.Builder.Begin(s.table, key)
		w.Builder.Stamp(timestamp, ttl, req.Now)
		if err := s.change(&w.Builder, req, rows, room-size); err != nil {
			return 0, err
		}
		mutation := w.Builder.Finish()
		if size += len(mutation); size > room {
			return 0, errOversized
		}
		w.Add(mutation)
	}
	if s.IsConditional() {
		err = s.addConditions(w, req, rows)
	}
	return size, err
}

var errOversized = cqlerr.Invalidf("Rejected an oversized mutation: one request may write %d bytes at most", MaxWriteBytes)

// pickedRows is what a statement changes in each of its partitions.
type pickedRows struct {
	// all marks a statement without clustering restrictions.
	all         bool
	clusterings [][][]byte
	slices      []row.Slice
}

func (r *pickedRows) isEmpty() bool { return !r.all && len(r.clusterings) == 0 && len(r.slices) == 0 }

func (s *Statement) pickRows(req *statement.Request, scratch *restrict.Scratch) (rows pickedRows, err error) {
	switch {
	case !s.where.HasClustering():
		rows.all = true
	case s.where.IsColumnRange():
		rows.slices, err = s.where.Slices(req, scratch)
	default:
		rows.clusterings, err = s.where.Clusterings(req, scratch)
	}
	return rows, err
}

func (s *Statement) change(b *row.Builder, req *statement.Request, rows pickedRows, room int) error {
	switch {
	case s.verb == remove && s.where.IsColumnRange() && s.changes(schema.Regular):
		return cqlerr.Invalidf("Range deletions are not supported for specific columns")
	case rows.all && s.deletesRows:
		b.DeletePartition()
		return nil
	case rows.all && s.verb == insert && s.table.ClusteringSize == 0:
		b.Marker()
	}
	for _, slice := range rows.slices {
		b.DeleteRange(slice)
	}
	if rows.all {
		return s.operate(b, req)
	}
	start := b.Size()
	for _, clustering := range rows.clusterings {
		if err := restrict.CheckKeySize(clustering...); err != nil {
			return err
		}
		b.Row(clustering)
		if s.deletesRows {
			b.DeleteRow()
		} else if s.verb == insert {
			b.Marker()
		}
		if err := s.operate(b, req); err != nil {
			return err
		}
		if b.Size()-start > room {
			return errOversized
		}
	}
	return nil
}

// operate applies the operations to the builder's row. As in Cassandra, static columns change again with each row.
func (s *Statement) operate(b *row.Builder, req *statement.Request) error {
	for i := range s.operations {
		if err := s.operations[i].apply(b, req); err != nil {
			return err
		}
	}
	return nil
}
