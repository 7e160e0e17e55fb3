package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
)

const (
	// A rude client's own buffers are small, so that what it does not read stays with the node.
	socketBufferBytes = 16 << 10
	nagInterval       = time.Second
	requestsInABurst  = 40
)

// talkOnly sends a greeting and then requests, and never reads.
func (c *crowd) talkOnly(ctx context.Context, port uint16, greeting []byte, next func() []byte) (step, hangUp func() error, _ error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(c.node.Host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, nil, err
	}
	socket := conn.(*net.TCPConn)
	_, _ = socket.SetReadBuffer(socketBufferBytes), socket.SetWriteBuffer(socketBufferBytes) // A failure shows in the first write.
	forget := context.AfterFunc(ctx, func() { _ = socket.Close() })
	return func() error {
		_, err := socket.Write(append(greeting, next()...))
		greeting = nil
		pause(ctx, nagInterval)
		return err
	}, func() error { forget(); return socket.Close() }, nil
}

func frame(opcode wire.Opcode, body []byte) []byte {
	return wire.End(append(wire.Header{Version: wire.V4, Opcode: opcode}.Begin(nil), body...), 0)
}

func cqlGreeting() []byte {
	return frame(wire.OpStartup, wire.AppendMap(nil, map[string]string{"CQL_VERSION": "3.0.0"}, wire.AppendString))
}

func (c *crowd) deafOnCQL(ctx context.Context) (step, hangUp func() error, _ error) {
	appetite := rand.N(3)
	return c.talkOnly(ctx, c.node.CQLPort, cqlGreeting(), func() (burst []byte) {
		for range requestsInABurst {
			query := client.Bind(c.lookup, c.anyLoadedRow().values()[:2]...)
			switch appetite {
			case 1:
				query = bigPage()
			case 2:
				query = client.Bind(c.lookup, c.hugeRow().values()[:2]...)
			}
			burst = append(burst, frame(query.Opcode(), query.Append(nil, wire.V4))...)
		}
		return burst
	})
}

// halfAFrame announces 8 MB and sends half. A byte now and then tells it whether it is still connected.
func (c *crowd) halfAFrame(ctx context.Context) (step, hangUp func() error, _ error) {
	const announced = 8 << 20
	start := frame(wire.OpQuery, c.noise[:announced/2])
	binary.BigEndian.PutUint32(start[wire.HeaderSize-4:], announced)
	return c.talkOnly(ctx, c.node.CQLPort, append(cqlGreeting(), start...), func() []byte {
		pause(ctx, 40*time.Second)
		return []byte{0}
	})
}

// largeResult is answered by the SQL worker, or straight from the rows.
func (c *crowd) largeResult() string {
	if rand.N(4) == 0 {
		return c.somePartitions(20) + "SELECT * FROM s"
	}
	return fmt.Sprint("SELECT * FROM overload.t WHERE p = ", rand.N(c.partitions))
}

func (c *crowd) deafOnPostgres(ctx context.Context) (step, hangUp func() error, _ error) {
	startup := pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "manto"}}
	greeting, _ := startup.Encode(nil) // Only a huge message fails to encode.
	return c.talkOnly(ctx, c.node.PostgresPort, greeting, func() []byte {
		query, _ := (&pgproto3.Query{String: c.largeResult()}).Encode(nil)
		return query
	})
}

func (c *crowd) deafOnHTTP(ctx context.Context) (step, hangUp func() error, _ error) {
	return c.talkOnly(ctx, c.node.HTTPPort, nil, func() []byte {
		query := c.largeResult()
		return fmt.Appendf(nil, "POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(query), query)
	})
}
