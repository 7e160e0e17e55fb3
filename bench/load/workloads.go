package load

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/mantodb/manto/internal/trips"
)

const tripTable = `(trip_id bigint PRIMARY KEY, start_time timestamp, end_time timestamp, bikeid int, tripduration int,
	from_station_id int, from_station_name text, to_station_id int, to_station_name text, usertype text, gender text, birthyear int)`

// Schema returns the statements that create the tables of all workloads.
func Schema(replicationFactor int) []string {
	return []string{
		fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS bench WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}`,
			replicationFactor),
		`CREATE TABLE IF NOT EXISTS bench.trips ` + tripTable,
		`CREATE TABLE IF NOT EXISTS bench.more_trips ` + tripTable,
		`CREATE TABLE IF NOT EXISTS bench.events (sensor int, at timestamp, reading bigint, PRIMARY KEY (sensor, at))`,
		`CREATE TABLE IF NOT EXISTS bench.claims (id bigint PRIMARY KEY, owner bigint)`,
		`CREATE TABLE IF NOT EXISTS bench.hits (id int PRIMARY KEY, n counter)`,
	}
}

const (
	sensors   = 1000
	sliceRows = 100
	counters  = 100_000
)

// Workload is one prepared statement.
type Workload struct {
	CQL string
	// Bind appends the values of an operation, and Expect the cells of the rows that must answer it.
	Bind, Expect func(dst Cells, operation uint64) Cells
}

// Workloads returns each workload by name. Reads choose among the first rows that write or append made.
// Runs with different salts read different rows and claim different ids.
func Workloads(rows, salt uint64) map[string]Workload {
	nothing := func(dst Cells, _ uint64) Cells { return dst }
	someTrip := func(i uint64) uint64 { return ChosenTrip(i, rows, salt) }
	sliceStart := func(i uint64) uint64 { return trips.Scatter(i^salt)%(rows/sensors-sliceRows+1)*sensors + i%sensors }
	wholeTrip := `(` + trips.Columns + `) VALUES (?` + strings.Repeat(", ?", 11) + `)`
	return map[string]Workload{
		"write":      {`INSERT INTO bench.trips ` + wholeTrip, Cells.trip, nothing},
		"write-more": {`INSERT INTO bench.more_trips ` + wholeTrip, Cells.trip, nothing},
		"read": {
			`SELECT ` + trips.Columns + ` FROM bench.trips WHERE trip_id = ?`,
			func(dst Cells, i uint64) Cells { return dst.bigint(someTrip(i)) },
			func(dst Cells, i uint64) Cells { return dst.trip(someTrip(i)) },
		},
		"update": {
			`UPDATE bench.trips SET tripduration = ? WHERE trip_id = ?`,
			func(dst Cells, i uint64) Cells { return dst.int(UpdatedSeconds(someTrip(i))).bigint(someTrip(i)) },
			nothing,
		},
		"append": {
			`INSERT INTO bench.events (sensor, at, reading) VALUES (?, ?, ?)`,
			func(dst Cells, i uint64) Cells { return dst.int(i % sensors).event(i) },
			nothing,
		},
		"slice": {
			fmt.Sprintf(`SELECT at, reading FROM bench.events WHERE sensor = ? AND at >= ? LIMIT %d`, sliceRows),
			func(dst Cells, i uint64) Cells { return dst.int(i % sensors).bigint(trips.EpochMillis + sliceStart(i)) },
			func(dst Cells, i uint64) Cells {
				for row, first := uint64(0), sliceStart(i); row < sliceRows; row++ {
					dst = dst.event(first + row*sensors)
				}
				return dst
			},
		},
		"lwt": {
			`INSERT INTO bench.claims (id, owner) VALUES (?, ?) IF NOT EXISTS`,
			func(dst Cells, i uint64) Cells { return dst.bigint(salt + i).bigint(i) },
			func(dst Cells, _ uint64) Cells { return dst.text("\x01") },
		},
		"counter": {
			`UPDATE bench.hits SET n = n + 1 WHERE id = ?`,
			func(dst Cells, i uint64) Cells { return dst.int(trips.Scatter(i) % counters) },
			nothing,
		},
	}
}

// UpdatedDuration is what the update workload sets a trip's duration to, in SQL. It depends on the trip alone,
// so that servers agree whatever the order of the updates.
const UpdatedDuration = "4000 + trip_id % 100"

// ChosenTrip returns the id that an operation of the read or update workload picks.
func ChosenTrip(operation, rows, salt uint64) uint64 { return trips.Scatter(operation^salt) % rows }

// Cells is a run of values, each after its length, as in a result's rows.
type Cells []byte

var be = binary.BigEndian

// Values appends each cell to dst.
func (c Cells) Values(dst [][]byte) [][]byte {
	for len(c) > 0 {
		end := 4 + be.Uint32(c)
		dst, c = append(dst, c[4:end]), c[end:]
	}
	return dst
}

func (c Cells) int(n uint64) Cells    { return be.AppendUint32(be.AppendUint32(c, 4), uint32(n)) }
func (c Cells) bigint(n uint64) Cells { return be.AppendUint64(be.AppendUint32(c, 8), n) }
func (c Cells) text(s string) Cells   { return append(be.AppendUint32(c, uint32(len(s))), s...) }

func (c Cells) trip(id uint64) Cells {
	t := trips.Generate(id)
	return c.bigint(id).bigint(uint64(t.StartMillis)).bigint(uint64(t.EndMillis)).int(uint64(t.Bike)).int(uint64(t.Seconds)).
		int(uint64(t.From.ID)).text(t.From.Name).int(uint64(t.To.ID)).text(t.To.Name).
		text(t.UserType).text(t.Gender).int(uint64(t.BirthYear))
}

func (c Cells) event(i uint64) Cells {
	return c.bigint(trips.EpochMillis + i).bigint(trips.Scatter(i) % 100_000)
}

// UpdatedSeconds is UpdatedDuration for one trip.
func UpdatedSeconds(trip uint64) uint64 { return 4000 + trip%100 }
