package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

const (
	writesInFlight = 32
	batchRows      = 10
	// sortedPartitions are 50 MB.
	sortedPartitions = 50
	cursorIdleTime   = 5 * time.Second
)

type connector = func(*crowd, context.Context) (step, hangUp func() error, err error)

func overCQL(step func(*crowd, context.Context, *client.Conn) error) connector {
	return func(c *crowd, ctx context.Context) (_, _ func() error, _ error) {
		conn, err := c.node.CQL(ctx)
		return func() error { return step(c, ctx, conn) }, func() error { return conn.Close() }, err
	}
}

func overPostgres(step func(*crowd, context.Context, *pgconn.PgConn) error) connector {
	return func(c *crowd, ctx context.Context) (_, _ func() error, _ error) {
		conn, err := c.node.Postgres(ctx, func(string) {})
		if err != nil {
			return nil, nil, err
		}
		// Hanging up ends a statement sooner than a request to cancel it, which needs another connection.
		hangUp := conn.Conn().Close
		context.AfterFunc(ctx, func() { _ = hangUp() })
		return func() error { return step(c, context.WithoutCancel(ctx), conn) }, hangUp, nil
	}
}

func (c *crowd) writeRows(ctx context.Context, conn *client.Conn) (err error) {
	outcomes := make(chan error, writesInFlight)
	for range writesInFlight {
		r := c.pacedRow(rowBytes)
		if err := conn.Start(ctx, client.Bind(c.insert, r.values()...), func(frame wire.Frame, err error) {
			if err == nil {
				err = new(wire.Reply).Decode(frame)
			}
			if err == nil {
				c.acknowledge(r)
			}
			outcomes <- err
		}); err != nil {
			return err
		}
	}
	for range writesInFlight {
		select {
		case outcome := <-outcomes:
			err = cmp.Or(err, outcome)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// writeHugeRow writes over one row, so that it takes memory and little disk.
func (c *crowd) writeHugeRow(ctx context.Context, conn *client.Conn) error {
	_, err := conn.Do(ctx, client.Bind(c.insert, c.hugeRow().values()...))
	c.idle(ctx, 10*time.Second)
	return err
}

func (c *crowd) writeBatch(ctx context.Context, conn *client.Conn) error {
	rows := make([]row, batchRows)
	for i := range rows {
		rows[i] = c.pacedRow(rowBytes)
	}
	return c.table.writeBatch(ctx, conn, []wire.BatchKind{wire.Logged, wire.Unlogged}[rand.N(2)], rows)
}

func (c *crowd) readRow(ctx context.Context, conn *client.Conn) error {
	r := c.anyLoadedRow()
	reply, err := conn.Do(ctx, client.Bind(c.lookup, r.values()[:2]...))
	if err == nil && (reply.RowCount != 1 || !bytes.HasSuffix(reply.Cells, r.value)) {
		return fmt.Errorf("row %d is not as it was written", r.id)
	}
	return err
}

// bigPage asks for 20 MB, from anywhere in the table.
func bigPage() *wire.Query {
	return client.Text("SELECT * FROM overload.t WHERE token(p) > ?", cqltype.EncodeBigint(int64(rand.Uint64())))
}

func (c *crowd) readPages(ctx context.Context, conn *client.Conn) error {
	pages := 0
	for _, err := range conn.Pages(ctx, bigPage()) {
		if pages++; err != nil || pages == 3 {
			return err
		}
	}
	return nil
}

// somePartitions is SQL that CQL cannot run. It covers enough to keep a query open, and never the whole table.
func (c *crowd) somePartitions(count int64) string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint(rand.N(c.partitions))
	}
	return "WITH s AS (SELECT id, v FROM overload.t WHERE p IN (" + strings.Join(keys, ", ") + ")) "
}

func (c *crowd) abandonQuery(ctx context.Context, conn *client.Conn) error {
	_, err := conn.Exec(ctx, c.somePartitions(10)+"SELECT * FROM s")
	return err
}

func (c *crowd) insertAndSelect(ctx context.Context, conn *pgconn.PgConn) error {
	r, inBinary := c.pacedRow(rowBytes), []int16{1}
	_, err := conn.ExecParams(ctx, "INSERT INTO overload.t (p, id, v) VALUES ($1, $2, $3)", r.values(), nil, inBinary, nil).Close()
	if err != nil {
		return err
	}
	c.acknowledge(r)
	found := conn.ExecParams(ctx, "SELECT v FROM overload.t WHERE p = $1 AND id = $2", r.values()[:2], nil, inBinary, inBinary).Read()
	if found.Err == nil && (len(found.Rows) != 1 || !bytes.Equal(found.Rows[0][0], r.value)) {
		return fmt.Errorf("row %d cannot be read after it was acknowledged", r.id)
	}
	return found.Err
}

func (c *crowd) analyze(ctx context.Context, conn *pgconn.PgConn) error {
	if rand.N(4) == 0 {
		return conn.Exec(ctx, c.somePartitions(sortedPartitions)+"SELECT id FROM s ORDER BY v").Close()
	}
	return conn.Exec(ctx, c.somePartitions(1)+"SELECT id % 10, count(*), max(v) FROM s GROUP BY 1").Close()
}

func (c *crowd) holdCursor(ctx context.Context, conn *pgconn.PgConn) error {
	query := c.somePartitions(10) + "SELECT * FROM s"
	if rand.N(2) == 0 {
		query = fmt.Sprint("SELECT * FROM overload.t WHERE p = ", rand.N(c.partitions))
	}
	err := conn.Exec(ctx, "CLOSE ALL; DECLARE c CURSOR WITH HOLD FOR "+query+"; FETCH 10 FROM c").Close()
	c.idle(ctx, cursorIdleTime)
	return err
}

func (c *crowd) overHTTP(ctx context.Context) (step, hangUp func() error, _ error) {
	web := &http.Client{Transport: new(http.Transport)}
	post := func(path, body string) error {
		url := fmt.Sprintf("http://%s:%d%s", c.node.Host, c.node.HTTPPort, path)
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body)) // The URL is well formed.
		response, err := web.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		switch answer, err := io.ReadAll(response.Body); {
		case err != nil || response.StatusCode == http.StatusOK:
			return err
		case response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusGatewayTimeout:
			return cqlerr.New(cqlerr.Overloaded, "%s", answer)
		default:
			return fmt.Errorf("%s: %s", response.Status, answer)
		}
	}
	return func() error {
		if rand.N(10) > 0 {
			return post("/query", fmt.Sprint("SELECT * FROM overload.t WHERE p = ", rand.N(c.partitions)))
		}
		rows, file := make([]row, 200), new(strings.Builder)
		for i := range rows {
			rows[i] = c.pacedRow(rowBytes)
			fmt.Fprintf(file, "{\"p\": %d, \"id\": %d, \"v\": \"0x%x\"}\n", rows[i].partition, rows[i].id, rows[i].value)
		}
		err := post("/import?table=overload.t", file.String())
		if err == nil {
			c.acknowledge(rows...)
		}
		return err
	}, func() error { web.CloseIdleConnections(); return nil }, nil
}
