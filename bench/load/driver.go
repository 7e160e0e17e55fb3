package load

import (
	"bytes"
	"context"
	"fmt"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
)

// MeasureThroughDriver is Measure by way of the Apache Go driver, with a goroutine for each request
// in flight, as an application would do it.
func (r *Run) MeasureThroughDriver(ctx context.Context) (Figures, error) {
	config := gocql.NewCluster(r.Addresses...)
	config.NumConns, config.Timeout = r.Connections, time.Minute
	session, err := config.CreateSession()
	if err != nil {
		return Figures{}, err
	}
	defer session.Close()
	return r.measure(func(p *progress) error {
		group, ctx := errgroup.WithContext(ctx)
		for range r.Connections * r.Depth {
			group.Go(func() error {
				for operation, since, ok := r.take(p); ok; operation, since, ok = r.take(p) {
					if err := r.throughDriver(ctx, session, r.First+operation); err != nil {
						return err
					}
					p.latencies[operation] = time.Since(since)
				}
				return nil
			})
		}
		return group.Wait()
	})
}

func (r *Run) throughDriver(ctx context.Context, session *gocql.Session, operation uint64) error {
	var values []any
	for _, value := range r.Workload.Bind(nil, operation).Values(nil) {
		values = append(values, encoded(value))
	}
	rows := session.Query(r.Workload.CQL, values...).IterContext(ctx)
	var got Cells
	targets := make([]any, len(rows.Columns()))
	for i := range targets {
		targets[i] = &got
	}
	for rows.Scan(targets...) {
	}
	if err := rows.Close(); err != nil || bytes.Equal(got, r.Workload.Expect(nil, operation)) {
		return err
	}
	return fmt.Errorf("wrong reply to operation %d: %q", operation, got)
}

type encoded []byte

func (e encoded) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return e, nil }

// UnmarshalCQL appends a value that the driver has read.
func (c *Cells) UnmarshalCQL(_ gocql.TypeInfo, value []byte) error {
	*c = c.text(string(value))
	return nil
}
