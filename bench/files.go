package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/trips"
)

const (
	importedTrips = 600_000
	importTable   = "bench.more_trips"
)

var tripColumns = strings.Join(strings.Fields(trips.Columns), "")

func (b *bench) scratchFile(name, content string) string {
	path := filepath.Join(b.Scratch, name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tripsFile returns a CSV file of the first trips, with a header.
func (b *bench) tripsFile(count uint64) string {
	path := filepath.Join(b.Scratch, fmt.Sprintf("trips-%d.csv", count))
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, tripColumns)
	for id := range count {
		t := trips.Generate(id)
		fmt.Fprintf(out, "%d,%s,%s,%d,%d,%d,%s,%d,%s,%s,%s,%d\n", t.ID, trips.Time(t.StartMillis), trips.Time(t.EndMillis), t.Bike, t.Seconds,
			t.From.ID, t.From.Name, t.To.ID, t.To.Name, t.UserType, t.Gender, t.BirthYear)
	}
	check(out.Flush())
	check(file.Close())
	return path
}

// measureImport loads a file with the product's own command, and returns rows a second.
func (b *bench) measureImport(p product, node *server) float64 {
	count := b.scaled(importedTrips)
	file := b.tripsFile(count)
	defer os.Remove(file)
	b.cql(node, "TRUNCATE "+importTable)
	b.awaitIdle(node)
	command := []string{"manto", "import", file, "--table", importTable, "--host", node.ip}
	if p.name != manto.name {
		command = []string{"cqlsh", node.ip, "-e",
			fmt.Sprintf("COPY %s (%s) FROM '%s' WITH HEADER = true AND NUMPROCESSES = 2", importTable, tripColumns, file)}
	}
	elapsed := b.timed(command...)

	conn := must(client.Dial(b.ctx, node.address(), client.Options{}))
	defer conn.Close()
	for row := range must(conn.Exec(b.ctx, "SELECT count(*) FROM "+importTable)).Rows() {
		if loaded := cqltype.DecodeInt(row[0]); loaded != int64(count) {
			panic(fmt.Sprintf("%s loaded %d of %d rows", p.name, loaded, count))
		}
	}
	return float64(count) / elapsed.Seconds()
}
