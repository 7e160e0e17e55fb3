package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/bench/load"
)

const (
	analysedTrips    = 10_000_000
	updatesPerSecond = 2000
	// The updates of a measurement come in changeRounds lots. ClickHouse gets each lot at once, and its time is not counted.
	changeRounds    = 5
	updatesPerRound = 4000

	clickHouseTrip = `(trip_id Int64, start_time DateTime('UTC'), end_time DateTime('UTC'), bikeid Int32, tripduration Int32,
		from_station_id Int32, from_station_name LowCardinality(String), to_station_id Int32, to_station_name LowCardinality(String),
		usertype LowCardinality(String), gender LowCardinality(String), birthyear Int32)`
	stationTotals = `SELECT from_station_id, count(*) AS trips, sum(tripduration) AS seconds FROM $table GROUP BY from_station_id`
)

var fourGroupBys = []string{
	meanByStation,
	`SELECT extract(month FROM start_time) AS m, usertype, count(*) FROM $table GROUP BY m, usertype ORDER BY m, usertype`,
	`SELECT from_station_id, to_station_id, count(*) AS n FROM $table GROUP BY from_station_id, to_station_id
		ORDER BY n DESC, from_station_id, to_station_id LIMIT 10`,
	`SELECT gender, count(DISTINCT bikeid) FROM $table WHERE tripduration > 3000 GROUP BY gender ORDER BY gender`,
}

func (b *bench) compareClickHouse() {
	useCores(bothCores, 2)
	file := b.tripsFile(b.scaled(analysedTrips))
	defer os.Remove(file)
	peer, ours := b.measureClickHouse(file), b.measureLiveColumns(file)

	const work = "Four GROUP BYs "
	b.addTimes(comparison{work: work + "under updates", peerName: "ClickHouse, ReplacingMergeTree with FINAL", target: 2}, peer.replacing, ours.changing)
	b.addTimes(comparison{work: work + "under updates", peerName: "ClickHouse, lightweight UPDATE", target: 1}, peer.patched, ours.changing)
	b.addTimes(comparison{work: work + "with no updates", peerName: "ClickHouse, MergeTree", target: 1 / 1.2}, peer.still, ours.still)
	b.addTimes(comparison{work: "Totals by station, exact through updates, from a view", peerName: "ClickHouse, the faster of those two", target: 20},
		peer.totals, ours.totals)
}

type clickHouseTimes struct{ still, replacing, patched, totals answer }

func (b *bench) measureClickHouse(file string) (t clickHouseTimes) {
	dir := filepath.Join(b.Scratch, "clickhouse")
	defer os.RemoveAll(dir)
	sql := b.sqlPeer("clickhouse", dir)
	defer sql.close()
	sql.run("CREATE TABLE plain " + clickHouseTrip + ` ENGINE = MergeTree ORDER BY trip_id
		SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1`)
	sql.run("CREATE TABLE replacing " + clickHouseTrip + " ENGINE = ReplacingMergeTree ORDER BY trip_id")
	sql.run("INSERT INTO plain SELECT * FROM file('" + file + "', CSVWithNames)")
	sql.run("INSERT INTO replacing SELECT * FROM plain")
	sql.run("OPTIMIZE TABLE plain FINAL")
	sql.run("OPTIMIZE TABLE replacing FINAL")
	t.still = median(7, func() answer { return sql.round(fourGroupBys, "plain") })

	changing := func(update, table string) (groupBys, totals answer) {
		next := uint64(0)
		groupBys = median(changeRounds, func() answer {
			ids := make([]string, updatesPerRound)
			for i := range ids {
				ids[i], next = fmt.Sprint(load.ChosenTrip(next, b.scaled(analysedTrips), 0)), next+1
			}
			sql.run(update + " WHERE trip_id IN (" + strings.Join(ids, ",") + ")")
			return sql.round(fourGroupBys, table)
		})
		return groupBys, median(7, func() answer { return sql.round([]string{stationTotals + " ORDER BY from_station_id"}, table) })
	}
	var patchedTotals answer
	t.replacing, t.totals = changing("INSERT INTO replacing SELECT * REPLACE (toInt32("+load.UpdatedDuration+") AS tripduration) FROM plain", "replacing FINAL")
	if t.patched, patchedTotals = changing("UPDATE plain SET tripduration = "+load.UpdatedDuration, "plain"); patchedTotals.Seconds < t.totals.Seconds {
		t.totals = patchedTotals
	}
	return t
}

type liveTimes struct{ still, changing, totals answer }

func (b *bench) measureLiveColumns(file string) (t liveTimes) {
	node := b.start(manto, "127.0.32.1", "", bothCores)
	defer node.discard()
	b.cql(node, load.Schema(1)...)
	elapsed := b.timed("manto", "import", file, "--table", "bench.trips", "--host", node.ip)
	log.Printf("Manto imported %d trips in %s", b.scaled(analysedTrips), elapsed)
	sql := b.mantoSQL(node)
	defer sql.close()
	sql.run("CACHE TABLE bench.trips")
	b.awaitIdle(node)
	groupBys := func() answer { return sql.round(fourGroupBys, "bench.trips") }
	t.still = median(7, groupBys)
	t.changing = b.underUpdates(node, groupBys)

	sql.run("CREATE MATERIALIZED VIEW bench.totals AS " + strings.ReplaceAll(stationTotals, "$table", "bench.trips"))
	totals := func() answer {
		return sql.run("SELECT from_station_id, trips, seconds FROM bench.totals ORDER BY from_station_id")
	}
	b.awaitIdle(node) // for the backfill
	t.totals = b.underUpdates(node, totals)
	return t
}

// underUpdates returns the median time of a query while updates arrive, and its rows once all of them have.
func (b *bench) underUpdates(node *server, query func() answer) answer {
	updates := &load.Run{
		Addresses: []string{node.address()}, Workload: load.Workloads(b.scaled(analysedTrips), 0)["update"],
		Operations: changeRounds * updatesPerRound, PerSecond: updatesPerSecond, Connections: 1, Depth: 256,
	}
	var updating errgroup.Group
	updating.Go(func() error {
		_, err := updates.Measure(b.ctx)
		return err
	})
	// Paced like ClickHouse's rounds, so that each query has as many fresh updates to take in.
	ticker := time.NewTicker(updatesPerRound * time.Second / updatesPerSecond * 9 / 10)
	defer ticker.Stop()
	during := median(changeRounds, func() answer {
		<-ticker.C
		return query()
	})
	check(updating.Wait())
	return answer{Rows: query().Rows, Seconds: during.Seconds}
}

// awaitIdle lets compactions end, as OPTIMIZE does for ClickHouse.
func (b *bench) awaitIdle(node *server) {
	for range 300 {
		before := must(load.CPUTime(node.Process.Pid))
		if time.Sleep(time.Second); must(load.CPUTime(node.Process.Pid))-before < 100*time.Millisecond {
			return
		}
	}
}
