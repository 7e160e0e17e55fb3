package files_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/trips"
)

// BenchmarkTrips reads a CSV file into typed rows. An operation is one trip.
func BenchmarkTrips(b *testing.B) {
	file := bytes.NewBufferString(strings.Join(strings.Fields(trips.Columns), "") + "\n")
	clock := func(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.DateTime) }
	for id := range uint64(b.N) {
		t := trips.Generate(id)
		fmt.Fprintf(file, "%d,%s,%s,%d,%d.0,%d,%s,%d,%s,%s,%s,%d\n", t.ID, clock(t.StartMillis), clock(t.EndMillis), t.Bike, t.Seconds,
			t.From.ID, t.From.Name, t.To.ID, t.To.Name, t.UserType, t.Gender, t.BirthYear)
	}
	data := must(dataset.Open([]string{"-"}, file, dataset.Options{}, func(string) {}))
	defer data.Close()
	rows := must(data.Fit(b.Context(), must(data.Infer(b.Context(), nil)), 1))
	b.ResetTimer()
	if err := rows.Each(b.Context(), func(*dataset.Row) error { return nil }); err != nil {
		b.Fatal(err)
	}
}
