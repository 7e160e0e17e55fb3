// Package trips generates bike trips for the demo and the benchmarks. A trip depends on its number alone.
package trips

import (
	"fmt"
	"time"
)

const (
	// Stations is the number of distinct stations.
	Stations = 600
	// EpochMillis is when trip 0 starts: the beginning of 2019.
	EpochMillis = 1_546_300_800_000

	// Columns lists a trip's columns in the order of Trip's fields.
	Columns = `trip_id, start_time, end_time, bikeid, tripduration, from_station_id, from_station_name,
	to_station_id, to_station_name, usertype, gender, birthyear`
)

// Trip is one ride.
type Trip struct {
	ID, StartMillis, EndMillis int64
	Bike, Seconds              int32
	From, To                   Station
	UserType, Gender           string
	BirthYear                  int32
}

// Station is where a trip starts or ends.
type Station struct {
	ID   int32
	Name string
}

var stations = func() (all [Stations]Station) {
	streets := [...]string{
		"Alder", "Birch", "Canal", "Cedar", "Dock", "Elm", "Ferry", "Garden", "Harbor", "Iron", "Juniper", "King", "Lake",
		"Maple", "Market", "Mill", "North", "Orchard", "Park", "Quarry", "River", "Spring", "Tower", "Union", "Willow",
	}
	for i := range all {
		all[i] = Station{int32(i), fmt.Sprintf("%s Street & %d Avenue", streets[i%len(streets)], 1+i/len(streets))}
	}
	return all
}()

// Generate returns trip number id.
func Generate(id uint64) Trip {
	a, b := Scatter(id), Scatter(^id)
	from := a >> 16 % Stations
	// Some stations start longer rides than others, so that a ranking of them means something.
	seconds := 60 + int64(a%(600+Scatter(from)%3000))
	start := EpochMillis + int64(id)*3000
	return Trip{
		ID: int64(id), StartMillis: start, EndMillis: start + seconds*1000,
		Bike: int32(b % 6000), Seconds: int32(seconds),
		From: stations[from], To: stations[a>>32%Stations],
		UserType:  [...]string{"Subscriber", "Customer"}[b>>16&1],
		Gender:    [...]string{"Male", "Female"}[b>>17&1],
		BirthYear: int32(1950 + b>>32%55),
	}
}

// Time returns a trip's start or end as files and messages spell it.
func Time(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.DateTime) }

// JSON returns the trip as one object.
func (t Trip) JSON() []byte {
	return fmt.Appendf(nil, `{"trip_id":%d,"start_time":%q,"end_time":%q,"bikeid":%d,"tripduration":%d,"from_station_id":%d,`+
		`"from_station_name":%q,"to_station_id":%d,"to_station_name":%q,"usertype":%q,"gender":%q,"birthyear":%d}`,
		t.ID, Time(t.StartMillis), Time(t.EndMillis), t.Bike, t.Seconds, t.From.ID, t.From.Name, t.To.ID, t.To.Name,
		t.UserType, t.Gender, t.BirthYear)
}

// Scatter maps consecutive numbers to ones that look random. It is SplitMix64's finalizer.
func Scatter(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
