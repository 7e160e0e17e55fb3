package main

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// Codes that only Cassandra sends.
const (
	readFailure  cqlerr.Code = 0x1300
	writeFailure cqlerr.Code = 0x1500
)

// refusedOwnState is common enough for its statements not to be shown.
const refusedOwnState = "a refusal of its own paging state"

var javaException = regexp.MustCompile(`\w+(Exception|Error)\b`)

// failure names the way in which Cassandra broke down instead of answering, or is "".
func (o *outcome) failure() string {
	if o.refusal == nil {
		return ""
	}
	switch o.refusal.Code {
	case cqlerr.Server:
		return "server error, " + cmp.Or(javaException.FindString(o.refusal.Message), "other")
	case readFailure:
		return "read failure"
	case writeFailure:
		return "write failure"
	case cqlerr.ReadTimeout, cqlerr.WriteTimeout:
		return "timeout"
	}
	return ""
}

// contradiction looks into a read on which the servers differ. Cassandra's paging and indexes have faults of their own,
// and an answer that it contradicts when asked in a plainer way is none to hold Manto to. It returns that way, or "".
func (p *pair) contradiction(ctx context.Context, s step, want, got *outcome) string {
	agrees := func() bool {
		plainer, err := p.askCassandra(ctx, s)
		return err == nil && compare(&plainer, got) == ""
	}
	// A plainer way would lift refusals that Manto has to give too.
	if want.refusal != nil && want.refusal.Code != cqlerr.Protocol && want.refusal.Code != cqlerr.FunctionFailure {
		return ""
	}
	if s.pageSize = 0; agrees() {
		if want.refusal != nil && want.refusal.Code == cqlerr.Protocol {
			return refusedOwnState
		}
		return "contradicted without paging"
	}
	if !strings.HasSuffix(s.text, " ALLOW FILTERING") {
		s.text += " ALLOW FILTERING"
	}
	if want.refusal == nil && got.refusal == nil && p.dropIndexes(ctx) && agrees() {
		return "contradicted without indexes"
	}
	return ""
}

// dropIndexes drops the keyspace's indexes on both servers, but for those that change how text compares.
// It reports whether there were any.
func (p *pair) dropIndexes(ctx context.Context) (dropped bool) {
	indexes, err := p.cassandra.Exec(ctx, "SELECT index_name, options FROM system_schema.indexes WHERE keyspace_name = '"+p.keyspace+"'")
	if err != nil {
		return false
	}
	for index := range indexes.Rows() {
		if strings.Contains(string(index[1]), "case_sensitive") {
			continue
		} else if p.mustRun(ctx, "DROP INDEX "+cqltype.QuoteName(string(index[0]))) != nil {
			return false
		}
		dropped = true
	}
	return dropped
}
