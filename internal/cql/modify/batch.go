package modify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// Limits on a batch that covers several partitions. All but the second are Cassandra's defaults.
const (
	warnBatchBytes = 5 << 10
	// MaxBatchBytes refuses a batch; strictMaxBatchBytes does so in strict mode.
	MaxBatchBytes          = 1 << 20
	strictMaxBatchBytes    = 50 << 10
	warnUnloggedPartitions = 10
)

// Batch is a planned batch.
type Batch struct {
	signature  statement.Signature
	kind       ast.BatchKind
	using      using
	statements []*Statement
}

// ExecuteBatch runs the protocol's BATCH message: statements that were planned one by one, each with its own request.
// The requests differ only in their values.
func ExecuteBatch(
	ctx context.Context, kind ast.BatchKind, statements []statement.Statement, requests []*statement.Request, out *statement.Result,
) error {
	if len(statements) == 0 {
		return nil
	}
	b := &Batch{kind: kind, statements: make([]*Statement, len(statements))}
	for i, each := range statements {
		s, ok := each.(*Statement)
		if !ok {
			return cqlerr.Invalidf("Invalid statement in batch: only UPDATE, INSERT and DELETE statements are allowed.")
		}
		b.statements[i] = s
	}
	if err := b.check(); err != nil {
		return err
	}
	return b.execute(ctx, requests, out)
}

func planBatch(parsed *ast.Batch, scope statement.Scope, writer Writer) (_ statement.Statement, err error) {
	b := &Batch{kind: parsed.Kind}
	terms := term.NewBinder(scope, &schema.Table{Keyspace: "[batch]", Name: "[batch]"})
	if b.using, err = bindUsing(parsed.Using, terms); err != nil {
		return nil, err
	}
	for _, each := range parsed.Statements {
		s, err := planStatement(each, terms, writer)
		if err != nil {
			return nil, err
		}
		b.statements = append(b.statements, s)
	}
	if b.signature = terms.Signature(); b.spansTables() || b.using.timestamp != nil && b.using.timestamp.HasMarkers() {
		b.signature.PartitionKeyParams = nil
	}
	for _, s := range b.statements {
		for _, need := range s.needs() {
			if !slices.Contains(b.signature.Needs, need) {
				b.signature.Needs = append(b.signature.Needs, need)
			}
		}
	}
	return b, b.check()
}

// Signature implements statement.Statement.
func (b *Batch) Signature() *statement.Signature { return &b.signature }

func (b *Batch) has(match func(*Statement) bool) bool {
	return slices.ContainsFunc(b.statements, match)
}

func (b *Batch) spansTables() bool {
	return b.has(func(s *Statement) bool { return s.table.ID != b.statements[0].table.ID })
}

func (b *Batch) check() error {
	stamped, conditional := b.using.timestamp != nil, b.has((*Statement).IsConditional)
	counters := b.has(func(s *Statement) bool { return s.table.IsCounter() })
	others := b.has(func(s *Statement) bool { return !s.table.IsCounter() })
	switch {
	case b.using.ttl != nil:
		return cqlerr.Invalidf("Global TTL on the BATCH statement is not supported.")
	case stamped && conditional:
		return cqlerr.Invalidf("Cannot provide custom timestamp for conditional BATCH")
	case stamped && b.kind == ast.CounterBatch:
		return cqlerr.Invalidf("Cannot provide custom timestamp for counter BATCH")
	case stamped && b.has(func(s *Statement) bool { return s.using.timestamp != nil }):
		return cqlerr.Invalidf("Timestamp must be set either on BATCH or individual statements")
	case stamped && counters:
		return cqlerr.Invalidf("Cannot provide custom timestamp for a BATCH containing counters")
	case b.kind == ast.CounterBatch && others:
		return cqlerr.Invalidf("Cannot include non-counter statement in a counter batch")
	case counters && others:
		return cqlerr.Invalidf("Counter and non-counter mutations cannot exist in the same batch")
	case b.kind == ast.LoggedBatch && counters:
		return cqlerr.Invalidf("Cannot include a counter statement in a logged batch")
	case conditional && b.spansTables():
		return cqlerr.Invalidf("Batch with conditions cannot span multiple tables")
	}
	return nil
}

// Execute implements statement.Statement.
func (b *Batch) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if len(b.statements) == 0 {
		return nil
	}
	return b.execute(ctx, []*statement.Request{req}, out)
}

// Fill is like Statement.Fill.
func (b *Batch) Fill(req *statement.Request, w *row.Write, out *statement.Result) error {
	if b.kind == ast.LoggedBatch && !b.has((*Statement).IsConditional) || len(b.statements) == 0 || b.spansTables() {
		return row.ErrWouldWait
	}
	w.Keyspace = b.statements[0].table.KeyspaceID
	if err := b.fill(&batchWrites{writes: []*row.Write{w}}, []*statement.Request{req}, out); err != nil || len(w.Mutations) > 0 {
		return err
	}
	return row.ErrWouldWait
}

// Answer is like Statement.Answer.
func (b *Batch) Answer(outcome row.Outcome, out *statement.Result) error {
	if !b.has((*Statement).IsConditional) {
		return nil
	}
	return answerConditional(outcome, b.statements, true, out)
}

// execute takes one request for each statement, or one for all.
func (b *Batch) execute(ctx context.Context, requests []*statement.Request, out *statement.Result) error {
	if requests[0].NoWait {
		return row.ErrWouldWait
	}
	var filled batchWrites
	defer filled.release()
	if err := b.fill(&filled, requests, out); err != nil {
		return err
	}
	writer, level := b.statements[0].writer, requests[0].Consistency
	nonEmpty := slices.DeleteFunc(slices.Clone(filled.writes), func(w *row.Write) bool { return len(w.Mutations) == 0 })
	if b.kind == ast.LoggedBatch && filled.partitions > 1 {
		return writer.WriteAtomically(ctx, nonEmpty, level)
	}
	for _, w := range nonEmpty {
		outcome, err := writer.Write(ctx, w, level)
		if err == nil {
			err = b.Answer(outcome, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) fill(filled *batchWrites, requests []*statement.Request, out *statement.Result) error {
	conditional := b.has((*Statement).IsConditional)
	timestamp, _, err := b.using.eval(requests[0], requests[0].TimestampMicros, 0)
	if err = cmp.Or(err, checkLevels(requests[0], conditional, b.statements[0].table)); err != nil {
		return err
	}
	for i, s := range b.statements {
		if conditional && s.where.KeyHasIN() {
			return cqlerr.Invalidf("Batch with conditions cannot span multiple partitions (you cannot use IN on the partition key)")
		} else if conditional {
			if err := s.checkSingleRow(); err != nil {
				return err
			}
		}
		size, err := s.addTo(filled.writeOf(s.table.KeyspaceID), requests[i%len(requests)], timestamp, MaxWriteBytes-filled.size)
		if err != nil {
			return err
		}
		filled.size += size
	}
	switch filled.partitions = filled.countPartitions(); {
	case !conditional:
		return b.checkSize(filled.size, filled.partitions, out)
	case filled.partitions > 1:
		return cqlerr.Invalidf("Batch with conditions cannot span multiple partitions")
	}
	return checkMixture(filled.writes[0].Conditions, b.statements[0].table)
}

func (b *Batch) checkSize(size, partitions int, out *statement.Result) error {
	if partitions <= 1 {
		return nil
	}
	limit := MaxBatchBytes
	if b.statements[0].strict {
		limit = strictMaxBatchBytes
	}
	if size > limit {
		return cqlerr.Invalidf("Batch too large: it has %d bytes, and one that covers several partitions may have %d", size, limit)
	}
	if size > warnBatchBytes {
		tables, _ := b.tableNames()
		out.Warnings = append(out.Warnings, fmt.Sprintf("Batch for %s is of size %d, exceeding specified threshold of %d by %d.",
			tables, size, warnBatchBytes, size-warnBatchBytes))
	}
	if b.kind != ast.LoggedBatch && partitions > warnUnloggedPartitions {
		tables, plural := b.tableNames()
		out.Warnings = append(out.Warnings, fmt.Sprintf("Unlogged batch covering %d partitions detected against table%s %s. "+
			"A logged batch is atomic, and separate writes are as fast.", partitions, plural, tables))
	}
	return nil
}

func (b *Batch) tableNames() (list, plural string) {
	var names []string
	for i, s := range b.statements {
		if i == 0 || s.table != b.statements[i-1].table {
			names = append(names, s.table.String())
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 1 {
		plural = "s"
	}
	return "[" + strings.Join(names, ", ") + "]", plural
}

// batchWrites holds one write for each keyspace of a batch.
type batchWrites struct {
	writes           []*row.Write
	size, partitions int
}

func (f *batchWrites) writeOf(keyspace schema.KeyspaceID) *row.Write {
	for _, w := range f.writes {
		if w.Keyspace == keyspace {
			return w
		}
	}
	w := writes.Get().(*row.Write)
	w.Reset()
	w.Keyspace, f.writes = keyspace, append(f.writes, w)
	return w
}

func (f *batchWrites) release() {
	for _, w := range f.writes {
		writes.Put(w)
	}
}

// countPartitions counts equal keys in the tables of one keyspace once, since they always share a tablet.
func (f *batchWrites) countPartitions() (count int) {
	for _, w := range f.writes {
		keys := make([][]byte, len(w.Mutations))
		for i, mutation := range w.Mutations {
			keys[i] = mutation.Partition()[row.TableSize:]
		}
		slices.SortFunc(keys, bytes.Compare)
		count += len(slices.CompactFunc(keys, bytes.Equal))
	}
	return count
}
