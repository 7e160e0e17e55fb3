package main

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/remote"
)

const (
	smallSize = 1000
	growth    = 10
	// A statement is repeated statementRounds times, or until it has taken statementTime.
	statementRounds = 5
	statementTime   = 100 * time.Millisecond
	// steepGrowth marks a time that has grown faster than its job, by more than noise explains.
	steepGrowth = 2 * growth
)

// A route is a way to send a statement. ready does what is not timed, and returns what is.
type route struct {
	name     string
	language language
	ready    func(statement string) (run func())
}

// timeStatements prints the time of every kind of statement on every route, at two sizes. It has no peer.
func (b *bench) timeStatements() {
	useCores(bothCores, 2)
	node := b.start(manto, "127.0.34.1", "", bothCores)
	defer node.discard()
	at := &remote.Node{Host: node.ip, CQLPort: 9042, PostgresPort: 5433, HTTPPort: 8042}
	cql, postgres := must(at.CQL(b.ctx)), must(at.Postgres(b.ctx, func(string) {}))
	defer cql.Close()
	defer postgres.Close(b.ctx)
	routes := slices.Concat(b.cqlRoutes(cql), b.postgresRoutes(postgres), b.otherRoutes(at))
	untimed := b.postgresRoutes(postgres)[0]

	size := max(int(b.scaled(smallSize)), 20)
	shops := []shop{{"small", size}, {"large", growth * size}}
	for _, s := range shops {
		for _, statement := range s.fixture() {
			untimed.ready(statement)()
		}
	}
	fmt.Printf("Milliseconds with n = %d, and with n = %d.\n\n| Statement |", size, growth*size)
	for _, r := range routes {
		fmt.Printf(" %s |", r.name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(routes)))
	for i, kind := range shops[0].statements() {
		if strings.Contains(kind.name, b.Statement) {
			fmt.Println("|", kind.name, "|"+b.timeOnRoutes(untimed, routes, kind, shops[1].statements()[i]))
		}
	}
}

func (b *bench) timeOnRoutes(untimed route, routes []route, small, large statement) (cells string) {
	for _, r := range routes {
		if small.language&r.language == 0 {
			cells += " |"
			continue
		}
		first, second := b.timeStatement(untimed, r, small), b.timeStatement(untimed, r, large)
		switch {
		case first == 0 || second == 0:
			cells += " failed |"
		case second > steepGrowth*first:
			cells += fmt.Sprintf(" %s; **%s** |", figure(first), figure(second))
		default:
			cells += fmt.Sprintf(" %s; %s |", figure(first), figure(second))
		}
	}
	return cells
}

// timeStatement returns the least milliseconds, or 0 after a failure.
func (b *bench) timeStatement(untimed, r route, s statement) float64 {
	defer func() {
		if cause := recover(); cause != nil {
			b.fail(s.name+" through "+r.name, fmt.Sprintf("%.300v", cause))
		}
	}()
	var times []float64
	for began := time.Now(); len(times) < statementRounds && time.Since(began) < statementTime; {
		if s.before != "" {
			untimed.ready(s.before)()
		}
		run, start := r.ready(s.text), time.Now()
		run()
		times = append(times, milliseconds(time.Since(start)))
	}
	return slices.Min(times)
}

func (b *bench) cqlRoutes(conn *client.Conn) []route {
	readAll := func(query *wire.Query) func() {
		return func() {
			query.PageSize = 5000
			for _, err := range conn.Pages(b.ctx, query) {
				check(err)
			}
		}
	}
	sent := 0
	return []route{
		{"CQL", inCQL, func(statement string) func() {
			sent++ // A text that the node has seen would find its plan in a cache.
			return readAll(client.Text(fmt.Sprintf("/* %d */ %s", sent, statement)))
		}},
		{"CQL, prepared", inCQL, func(statement string) func() { return readAll(client.Bind(must(conn.Prepare(b.ctx, statement)))) }},
	}
}

func (b *bench) postgresRoutes(conn *pgconn.PgConn) []route {
	return []route{
		{"Postgres", inSQL, func(statement string) func() { return func() { check(conn.Exec(b.ctx, statement).Close()) } }},
		{"Postgres, prepared", inSQL, func(statement string) func() {
			must(conn.Prepare(b.ctx, "", statement, nil))
			return func() { must(conn.ExecPrepared(b.ctx, "", nil, nil, nil).Close()) }
		}},
	}
}

func (b *bench) otherRoutes(at *remote.Node) []route {
	shell := func(flags ...string) func(string) func() {
		return func(statement string) func() {
			file := b.scratchFile("statement", statement+";\n")
			return func() { b.timed(append([]string{"manto", "shell", "--host", at.Host, "--file", file}, flags...)...) }
		}
	}
	return []route{
		{"HTTP", inSQL, func(statement string) func() {
			return func() {
				body := must(at.Open(b.ctx, http.MethodPost, "/query?format=csv", strings.NewReader(statement)))
				defer body.Close()
				must(io.Copy(io.Discard, body))
			}
		}},
		{"Shell", inCQL, shell()},
		{"Shell, SQL", inSQL, shell("--sql")},
	}
}
