package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// step is one thing done to both servers.
type step struct {
	text string
	// prepared statements bind values.
	prepared bool
	values   [][]byte
	unset    []bool
	pageSize int
	// atSeconds is how far the request's clock is ahead of the start of the story.
	atSeconds int
	// timestampMicros stamps writes, unless it is 0.
	timestampMicros int64
	// scripted marks a step of a golden script, which is never left out for being contradicted.
	scripted bool
	// differs marks a documented difference: it runs on both servers, and is not compared.
	differs bool
	// appliedOnly marks conditions on static columns alone. Which row is shown when they fail is not compared.
	appliedOnly bool
	// restart stands for no statement, but for a restart of Manto.
	restart bool
	// onSuccess tells the generator that the schema has changed.
	onSuccess func()
}

func (s step) isRead() bool { return strings.HasPrefix(s.text, "SELECT") }

// pair is a connection to each server, both using the same keyspace.
type pair struct {
	node             *node
	keyspace         string
	cassandra, manto *client.Conn
	// restarts is the node's count when manto was dialled.
	restarts int
	began    time.Time
}

func connectPair(ctx context.Context, manto *node, keyspace string) (*pair, error) {
	cassandra, err := client.Dial(ctx, *cassandraAddress, client.Options{})
	return &pair{node: manto, keyspace: keyspace, cassandra: cassandra}, err
}

func (p *pair) close() {
	if _ = p.cassandra.Close(); p.manto != nil {
		_ = p.manto.Close()
	}
}

// reset gives both servers an empty keyspace.
func (p *pair) reset(ctx context.Context) error {
	// The requests' clock stays ahead of the real one, by which Cassandra expires the old rows of a view.
	p.began = time.Now().Add(time.Hour)
	return p.mustRun(ctx, "DROP KEYSPACE IF EXISTS "+p.keyspace,
		"CREATE KEYSPACE "+p.keyspace+" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}", "USE "+p.keyspace)
}

func (p *pair) mustRun(ctx context.Context, texts ...string) error {
	for _, text := range texts {
		_, cassandraErr := p.cassandra.Exec(ctx, text)
		mantoErr := p.withManto(ctx, func() error {
			_, err := p.manto.Exec(ctx, text)
			return err
		})
		if err := errors.Join(cassandraErr, mantoErr); err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	return nil
}

// withManto holds restarts off while it calls use, and first connects again if there has been one.
func (p *pair) withManto(ctx context.Context, use func() error) (err error) {
	p.node.running.RLock()
	defer p.node.running.RUnlock()
	if p.manto == nil || p.restarts != p.node.restarts {
		if p.manto != nil {
			_ = p.manto.Close()
		}
		if p.manto, err = p.node.dial(ctx); err != nil {
			return err
		}
		p.restarts = p.node.restarts
		_, _ = p.manto.Exec(ctx, "USE "+p.keyspace) // The keyspace may be yet to come.
	}
	return use()
}

// verdict is what came of a step.
type verdict struct {
	accepted, bothRefused, hasRows bool
	// leftOut says why Cassandra gave no answer to hold Manto to, or is "".
	leftOut string
	// outcomeUnknown is set if a write timed out or failed half way in Cassandra, after which the story cannot go on.
	outcomeUnknown bool
	// difference is kept for a read that is left out, but then does not count.
	difference string
}

func (v verdict) differs() bool { return v.difference != "" && v.leftOut == "" }

// run fails only if a server cannot be reached.
func (p *pair) run(ctx context.Context, s step) (verdict, error) {
	if s.restart {
		return verdict{}, p.node.restart(ctx)
	}
	want, err := p.askCassandra(ctx, s)
	failure := want.failure()
	if err != nil || failure != "" && !s.isRead() {
		return verdict{leftOut: failure, outcomeUnknown: err == nil && want.refusal.Code != cqlerr.Server}, err
	}
	if want.Change != nil && strings.Contains(s.text, "MATERIALIZED VIEW") {
		if err := p.awaitViews(ctx); err != nil {
			return verdict{}, err
		}
	}
	var got outcome
	err = p.withManto(ctx, func() (err error) {
		got, err = p.ask(ctx, p.manto, s)
		return err
	})
	if failure != "" && got.failure() == "" {
		return verdict{leftOut: failure}, err
	}
	v := verdict{accepted: want.refusal == nil, bothRefused: want.refusal != nil && got.refusal != nil, hasRows: want.RowCount > 0}
	if !s.differs {
		v.difference = compare(&want, &got)
	}
	if v.difference != "" && err == nil && s.isRead() && !s.scripted {
		v.leftOut = p.contradiction(ctx, s, &want, &got)
	}
	return v, err
}

// askCassandra waits for an index that is still being built, and prepares again what Cassandra has evicted meanwhile.
func (p *pair) askCassandra(ctx context.Context, s step) (outcome, error) {
	const attempts = 500
	for attempt := 1; ; attempt++ {
		o, err := p.ask(ctx, p.cassandra, s)
		if attempt == attempts || o.refusal == nil ||
			o.refusal.Code != cqlerr.Unprepared && !strings.Contains(o.refusal.Message, "INDEX_NOT_AVAILABLE") {
			return o, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitViews waits until Cassandra has built the keyspace's views, since writes that race with a build leave stale rows.
func (p *pair) awaitViews(ctx context.Context) error {
	where := " WHERE keyspace_name = '" + p.keyspace + "'"
	for {
		all, allErr := p.cassandra.Exec(ctx, "SELECT view_name FROM system_schema.views"+where)
		built, builtErr := p.cassandra.Exec(ctx, "SELECT view_name FROM system.built_views"+where)
		if err := errors.Join(allErr, builtErr); err != nil || built.RowCount >= all.RowCount {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// outcome is one server's answer: all its pages as one result, or a refusal.
type outcome struct {
	statement.Result
	signature statement.Signature
	refusal   *cqlerr.Error
}

func (p *pair) ask(ctx context.Context, conn *client.Conn, s step) (o outcome, err error) {
	query := client.Text(s.text, s.values...)
	query.Unset, query.PageSize = s.unset, s.pageSize
	query.HasNow, query.NowSeconds = true, uint32(p.began.Unix()+int64(s.atSeconds))
	query.HasTimestamp, query.TimestampMicros = s.timestampMicros != 0, s.timestampMicros
	if s.prepared {
		prepared, err := conn.Prepare(ctx, s.text)
		if err != nil {
			return refused(err)
		}
		query.ID, query.ResultID, o.signature = prepared.ID, prepared.ResultID, prepared.Signature
	}
	for page, err := range conn.Pages(ctx, query) {
		if err != nil {
			return refused(err)
		} else if s.pageSize > 0 && page.RowCount > s.pageSize && s.isRead() && !strings.Contains(s.text, " ANN ") {
			return outcome{refusal: cqlerr.New(cqlerr.Server, "a page has %d rows", page.RowCount)}, nil
		}
		o.Columns, o.Change, o.Keyspace = page.Columns, page.Change, page.Keyspace
		o.Cells, o.RowCount = append(o.Cells, page.Cells...), o.RowCount+page.RowCount
	}
	if s.appliedOnly && o.RowCount > 0 {
		o.Columns, o.Cells, o.RowCount = o.Columns[:1], o.Cells[:len(cqltype.AppendElement(nil, cqltype.EncodeBool(true)))], 1
	}
	return o, nil
}

func refused(err error) (outcome, error) {
	if refusal, ok := errors.AsType[*cqlerr.Error](err); ok {
		return outcome{refusal: refusal}, nil
	}
	return outcome{}, err
}
