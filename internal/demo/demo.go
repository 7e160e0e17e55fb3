// Package demo is the tour that `manto demo` gives. It uses a node as any client would.
package demo

import (
	"context"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/shell"
	"github.com/mantodb/manto/internal/trips"
)

const (
	tripSchema = `CREATE KEYSPACE trip WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': %d};
CREATE TABLE trip.trip_data (
  trip_id int PRIMARY KEY, start_time timestamp, end_time timestamp, bikeid int, tripduration decimal,
  from_station_id int, from_station_name text, to_station_id int, to_station_name text,
  usertype text, gender text, birthyear int);`
	lookup  = `SELECT trip_id, start_time, tripduration, from_station_name FROM trip.trip_data WHERE trip_id = 42;`
	ranking = `SELECT from_station_id, from_station_name, avg(tripduration) AS avg
FROM trip.trip_data GROUP BY from_station_id, from_station_name ORDER BY avg DESC LIMIT 10;`

	writesInFlight = 256
)

// Tour is one run of the demo.
type Tour struct {
	Node  *remote.Node
	Shell *shell.Shell
	Out   io.Writer
}

// Trips loads generated trips, and reads them by key and with SQL.
func (t *Tour) Trips(ctx context.Context, count uint64, replicationFactor int) error {
	if err := t.show(ctx, "A keyspace and a table, as in Cassandra", fmt.Sprintf(tripSchema, replicationFactor)); err != nil {
		return err
	}
	began := time.Now()
	if err := t.load(ctx, count); err != nil {
		return err
	}
	fmt.Fprintf(t.Out, "-- Wrote %d generated trips in %s, one prepared INSERT each, all fsynced.\n\n", count, time.Since(began).Round(time.Millisecond))
	if err := t.show(ctx, "A read by key", lookup); err != nil {
		return err
	}
	return t.show(ctx, "A query that Cassandra refuses, on the same rows", ranking)
}

func (t *Tour) show(ctx context.Context, caption, script string) error {
	fmt.Fprintf(t.Out, "-- %s:\n%s\n\n", caption, script)
	return t.Shell.Script(ctx, script)
}

func (t *Tour) load(ctx context.Context, count uint64) error {
	conn, err := t.Node.CQL(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	insert, err := conn.Prepare(ctx, "INSERT INTO trip.trip_data ("+trips.Columns+") VALUES (?"+strings.Repeat(", ?", 11)+")")
	if err != nil {
		return err
	}
	writers, ctx := errgroup.WithContext(ctx)
	for first := range uint64(writesInFlight) {
		writers.Go(func() (err error) {
			for id := first; id < count && err == nil; id += writesInFlight {
				_, err = conn.Do(ctx, client.Bind(insert, values(trips.Generate(id))...))
			}
			return err
		})
	}
	return writers.Wait()
}

func values(t trips.Trip) [][]byte {
	return [][]byte{
		cqltype.EncodeInt(int32(t.ID)), cqltype.EncodeBigint(t.StartMillis), cqltype.EncodeBigint(t.EndMillis), cqltype.EncodeInt(t.Bike),
		cqltype.BigDecimal{Unscaled: big.NewInt(10 * int64(t.Seconds)), Scale: 1}.Encode(),
		cqltype.EncodeInt(t.From.ID), []byte(t.From.Name), cqltype.EncodeInt(t.To.ID), []byte(t.To.Name),
		[]byte(t.UserType), []byte(t.Gender), cqltype.EncodeInt(t.BirthYear),
	}
}
