package main

const (
	countTrips    = `SELECT count(*) FROM $table`
	meanByStation = `SELECT from_station_id, from_station_name, avg(tripduration) AS mean FROM $table
		GROUP BY from_station_id, from_station_name ORDER BY mean DESC, from_station_id LIMIT 10`
)

var wholeTableQueries = []string{countTrips, meanByStation}

// scans are the times of the whole-table queries: at first sight of the table, again, and after CACHE TABLE.
type scans struct{ first, again, cached answer }

// measureScans asks Spark, if the node is Cassandra.
func (b *bench) measureScans(p product, node *server) (s scans) {
	sql, table, cached := engine{}, "bench.trips", "bench.trips"
	cache, uncache := "CACHE TABLE bench.trips", "UNCACHE TABLE bench.trips"
	if p.name == manto.name {
		sql = b.mantoSQL(node)
	} else {
		sql, table, cached = b.sqlPeer("spark", node.ip), "cassandra.bench.trips", "trips"
		cache, uncache = "CACHE TABLE trips AS SELECT * FROM "+table, "UNCACHE TABLE trips"
	}
	defer sql.close()
	sql.run("SELECT count(*) FROM " + table[:len(table)-len("trips")] + "claims") // starts the engine, on an empty table

	s.first = sql.round(wholeTableQueries, table)
	if p.name != manto.name {
		s.again = sql.round(wholeTableQueries, table)
	}
	sql.run(cache) // for Manto this only waits for the copy that the first scan has started
	if s.cached = median(7, func() answer { return sql.round(wholeTableQueries, cached) }); p.name == manto.name {
		s.again = s.cached
	}
	sql.run(uncache)
	return s
}

func (b *bench) addScans(peer, ours scans) {
	const work = "`count(*)` and a GROUP BY over the table: "
	b.addTimes(comparison{work: work + "first time", peerName: "Spark on Cassandra", target: 10}, peer.first, ours.first)
	b.addTimes(comparison{work: work + "afterwards", peerName: "Spark on Cassandra", target: 200}, peer.again, ours.again)
	b.addTimes(comparison{work: work + "cached", peerName: "Spark's CACHE TABLE", target: 15}, peer.cached, ours.cached)
}
