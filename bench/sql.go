package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/remote"
)

// answer is the result of a statement, with each value as text.
type answer struct {
	Rows    [][]string
	Seconds float64
}

// An engine runs SQL statements one at a time.
type engine struct {
	run   func(statement string) answer
	close func()
}

// sqlPeer starts Spark, ClickHouse or DuckDB.
func (b *bench) sqlPeer(name, argument string) engine {
	answers, answersEnd, err := os.Pipe()
	check(err)
	defer answersEnd.Close()
	var log strings.Builder
	cmd := exec.CommandContext(b.ctx, "python", "bench/sqlpeer.py", name, argument)
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{answersEnd}, &log, 5*time.Second
	statements, decoder := must(cmd.StdinPipe()), json.NewDecoder(answers)
	check(cmd.Start())
	stop := func() {
		_ = statements.Close()
		_ = cmd.Wait() // a failure has already shown in an answer
	}
	return engine{close: stop, run: func(statement string) (a answer) {
		must(io.WriteString(statements, strings.ReplaceAll(statement, "\n", " ")+"\n"))
		if err := decoder.Decode(&a); err != nil {
			stop()
			panic(fmt.Errorf("%s failed on %s: %w\n%s", name, statement, err, &log))
		}
		return a
	}}
}

func (b *bench) mantoSQL(node *server) engine {
	conn := must((&remote.Node{Host: node.ip, PostgresPort: 5433}).Postgres(b.ctx, func(string) {}))
	return engine{close: func() { _ = conn.Close(b.ctx) }, run: func(statement string) (a answer) {
		began := time.Now()
		results := must(conn.Exec(b.ctx, statement).ReadAll())
		a.Seconds = time.Since(began).Seconds()
		for _, row := range results[0].Rows {
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = string(value)
			}
			a.Rows = append(a.Rows, values)
		}
		return a
	}}
}

// round runs each query once, and returns all their rows and the sum of their times.
func (e engine) round(queries []string, table string) (total answer) {
	for _, query := range queries {
		a := e.run(strings.ReplaceAll(query, "$table", table))
		total.Rows, total.Seconds = append(total.Rows, a.Rows...), total.Seconds+a.Seconds
	}
	return total
}

// median repeats a measurement and returns the last one's rows with the median time.
func median(rounds int, measure func() answer) (last answer) {
	times := make([]float64, rounds)
	for i := range times {
		last = measure()
		times[i] = last.Seconds
	}
	slices.Sort(times)
	last.Seconds = times[rounds/2]
	return last
}

// addTimes adds a line for two answers, which must agree up to the rounding of floating point.
func (b *bench) addTimes(c comparison, peer, ours answer) {
	same := func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-9*math.Abs(x)
	}
	if peer.Seconds == 0 || ours.Seconds == 0 {
		return
	}
	if len(ours.Rows) == 0 || !slices.EqualFunc(peer.Rows, ours.Rows, func(a, b []string) bool { return slices.EqualFunc(a, b, same) }) {
		b.fail(c.work+", against "+c.peerName, fmt.Sprintf("the peer answered\n%.2000s\nand Manto\n%.2000s", fmt.Sprint(peer.Rows), fmt.Sprint(ours.Rows)))
		return
	}
	c.unit = "ms"
	b.table.add(c, 1000*peer.Seconds, 1000*ours.Seconds)
}
