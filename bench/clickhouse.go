package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/bench/load"
	"github.com/mantodb/manto/internal/trips"
)

const (
	analysedTrips    = 10_000_000
	updatesPerSecond = 2000
	burstOfUpdates   = 10_000
	dashboardPause   = 100 * time.Millisecond

	clickHouseTrip = `(trip_id Int64, start_time DateTime('UTC'), end_time DateTime('UTC'), bikeid Int32, tripduration Int32,
		from_station_id Int32, from_station_name LowCardinality(String), to_station_id Int32, to_station_name LowCardinality(String),
		usertype LowCardinality(String), gender LowCardinality(String), birthyear Int32)`
	stationTotals = `SELECT from_station_id, count(*) AS trips, sum(tripduration) AS seconds FROM $table GROUP BY from_station_id`
	orderedTotals = stationTotals + ` ORDER BY from_station_id`
)

var fourGroupBys = []string{
	meanByStation,
	`SELECT extract(month FROM start_time) AS m, usertype, count(*) FROM $table GROUP BY m, usertype ORDER BY m, usertype`,
	`SELECT from_station_id, to_station_id, count(*) AS n FROM $table GROUP BY from_station_id, to_station_id
		ORDER BY n DESC, from_station_id, to_station_id LIMIT 10`,
	`SELECT gender, count(DISTINCT bikeid) FROM $table WHERE tripduration > 3000 GROUP BY gender ORDER BY gender`,
}

// A spell is some seconds during which trips are updated, and which of the updates those are.
type spell struct{ first, seconds uint64 }

func (b *bench) spells() (groupBys, totals spell) {
	groupBys.seconds = max(b.scaled(12), 1)
	return groupBys, spell{groupBys.seconds * updatesPerSecond, max(b.scaled(5), 1)}
}

// during repeats a query throughout a spell. It returns the mean time, in which every stall counts, and the rows after the spell.
func (s spell) during(query func() answer, await func()) answer {
	var seconds, count float64
	for end := time.Now().Add(time.Duration(s.seconds) * time.Second); time.Now().Before(end); count++ {
		time.Sleep(dashboardPause)
		seconds += query().Seconds
	}
	await()
	return answer{Rows: query().Rows, Seconds: seconds / count}
}

func (b *bench) compareClickHouse() {
	useCores(bothCores, 2)
	file := b.tripsFile(b.scaled(analysedTrips))
	defer os.Remove(file)
	peer, plain, ours := b.measureClickHouse(file), b.measureDuckDB(file), b.measureLiveColumns(file)

	const work = "Four GROUP BYs "
	b.addTimes(comparison{work: work + "under updates", peerName: "ClickHouse, ReplacingMergeTree with FINAL", target: 2}, peer.replacing, ours.changing)
	b.addTimes(comparison{work: work + "under updates", peerName: "ClickHouse, lightweight UPDATE", target: 1}, peer.patched, ours.changing)
	b.addTimes(comparison{work: work + "once those updates have ended", peerName: "ClickHouse, lightweight UPDATE"}, peer.changed, ours.changed)
	b.addTimes(comparison{work: work + "with no updates", peerName: "ClickHouse, MergeTree", target: 1 / 1.2}, peer.still, ours.still)
	b.addTimes(comparison{work: work + "with no updates", peerName: "DuckDB, in process", target: 1 / 1.3}, plain, ours.still)
	b.addTimes(comparison{work: "Totals by station, exact through updates, from a view", peerName: "ClickHouse, the faster of its two ways", target: 20},
		peer.totals, ours.totals)
	b.addFairness(ours.fairness)
}

type clickHouseTimes struct{ still, replacing, patched, changed, totals answer }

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

	// ClickHouse gets each second's updates as one statement, as its makers advise.
	under := func(s spell, update func(ids []uint64) string, queries []string, table string) answer {
		for second := range s.seconds {
			ids := make([]uint64, updatesPerSecond)
			for i := range ids {
				ids[i] = load.ChosenTrip(s.first+second*updatesPerSecond+uint64(i), b.scaled(analysedTrips), 0)
			}
			sql.run("LATER " + update(ids))
		}
		sql.run("START")
		return s.during(func() answer { return sql.round(queries, table) }, func() { sql.run("AWAIT") })
	}
	groupBys, totals := b.spells()
	t.replacing = under(groupBys, replacingInsert, fourGroupBys, "replacing FINAL")
	t.totals = under(totals, replacingInsert, []string{orderedTotals}, "replacing FINAL")
	t.patched = under(groupBys, lightweightUpdate, fourGroupBys, "plain")
	t.changed = median(7, func() answer { return sql.round(fourGroupBys, "plain") })
	if patched := under(totals, lightweightUpdate, []string{orderedTotals}, "plain"); patched.Seconds < t.totals.Seconds {
		t.totals = patched
	}
	return t
}

func replacingInsert(ids []uint64) string {
	statement := []byte("INSERT INTO replacing FORMAT JSONEachRow ")
	for _, id := range ids {
		trip := trips.Generate(id)
		trip.Seconds = int32(load.UpdatedSeconds(id))
		statement = append(statement, trip.JSON()...)
	}
	return string(statement)
}

func lightweightUpdate(ids []uint64) string {
	return "UPDATE plain SET tripduration = " + load.UpdatedDuration + " WHERE trip_id IN " + string(must(json.Marshal(ids)))
}

func (b *bench) measureDuckDB(file string) answer {
	path := filepath.Join(b.Scratch, "trips.duckdb")
	defer os.Remove(path)
	sql := b.sqlPeer("duckdb", path)
	defer sql.close()
	sql.run("CREATE TABLE trips AS FROM '" + file + "'")
	sql.run("CHECKPOINT")
	return median(7, func() answer { return sql.round(fourGroupBys, "trips") })
}

type liveTimes struct {
	still, changing, changed, totals answer
	fairness
}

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
	t.fairness = b.measureFairness(node, sql)

	under := func(s spell, query func() answer) answer {
		var updating errgroup.Group
		updating.Go(func() error {
			_, err := b.updates(node, s.first, s.seconds*updatesPerSecond, updatesPerSecond).Measure(b.ctx)
			return err
		})
		return s.during(query, func() { check(updating.Wait()) })
	}
	first, second := b.spells()
	t.changing = under(first, groupBys)
	t.changed = median(7, groupBys)

	sql.run("CREATE MATERIALIZED VIEW bench.totals AS " + strings.ReplaceAll(stationTotals, "$table", "bench.trips"))
	totals := func() answer {
		return sql.run("SELECT from_station_id, trips, seconds FROM bench.totals ORDER BY from_station_id")
	}
	b.awaitIdle(node) // for the backfill
	t.totals = under(second, totals)

	must(b.updates(node, second.first+second.seconds*updatesPerSecond, burstOfUpdates, 0).Measure(b.ctx))
	t.afterBurst = sql.round([]string{orderedTotals}, "bench.trips")
	if !reflect.DeepEqual(t.afterBurst.Rows, totals().Rows) {
		panic("after a burst of updates the column copy and the view disagree")
	}
	return t
}

func (b *bench) updates(node *server, first, count uint64, perSecond float64) *load.Run {
	return &load.Run{
		Addresses: []string{node.address()}, Workload: load.Workloads(b.scaled(analysedTrips), 0)["update"],
		First: first, Operations: count, PerSecond: perSecond, Connections: 1, Depth: 256,
	}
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
