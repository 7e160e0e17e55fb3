package main

import (
	"context"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// cassandraContradictsItself looks into a read on which the servers differ. Cassandra's paging and indexes have faults
// of their own, and an answer that it contradicts when asked in a plainer way is none to hold Manto to.
func (p *pair) cassandraContradictsItself(ctx context.Context, s step, got *outcome) bool {
	agrees := func() bool {
		want, err := p.askCassandra(ctx, s)
		return err == nil && compare(&want, got) == ""
	}
	if got.refusal != nil && got.refusal.Code != cqlerr.FunctionFailure && got.refusal.Code != cqlerr.Invalid {
		return false
	}
	if s.pageSize = 0; agrees() {
		return true
	}
	if !strings.HasSuffix(s.text, " ALLOW FILTERING") {
		s.text += " ALLOW FILTERING"
	}
	return got.refusal == nil && p.dropIndexes(ctx) && agrees()
}

// dropIndexes drops the keyspace's indexes on both servers, and reports whether it had any.
func (p *pair) dropIndexes(ctx context.Context) bool {
	indexes, err := p.cassandra.Exec(ctx, "SELECT index_name FROM system_schema.indexes WHERE keyspace_name = '"+p.keyspace+"'")
	if err != nil {
		return false
	}
	for name := range indexes.Rows() {
		if p.mustRun(ctx, "DROP INDEX "+cqltype.QuoteName(string(name[0]))) != nil {
			return false
		}
	}
	return indexes.RowCount > 0
}
