package backup

import (
	"context"
	"fmt"
	"math"

	"github.com/mantodb/manto/internal/raftlog"
	"github.com/mantodb/manto/internal/tablet"
)

// point is a moment to which a cluster can be restored. Times are in microseconds since 1970.
type point struct {
	Time int64 `json:"time"`
	// Since is the latest earlier moment at which the cluster was known to be as the point before has it.
	Since int64 `json:"since"`
	// Metadata is the index of the metadata.
	Metadata uint64   `json:"metadata"`
	Chains   []*chain `json:"chains"`
}

// base is a snapshot of a tablet.
type base struct {
	// Stamp is when it was begun. It names the snapshot, and the chunks that this one was the first to need.
	Stamp int64           `json:"stamp"`
	Entry raftlog.EntryID `json:"entry"`
	Bytes int64           `json:"bytes"`
	// StoredBytes counts its new chunks, compressed.
	StoredBytes int64 `json:"stored_bytes"`
}

// chain is the past of one tablet: a base, and every entry after it up to Through.
type chain struct {
	tablet.Descriptor
	Base base `json:"base"`
	// Line names the log. It is the stamp of the first base from which the log has been followed without a gap.
	Line    int64           `json:"line"`
	Through raftlog.EntryID `json:"through"`
	// Certain is an index that was committed before the point's time, whatever the leader's clock said.
	Certain uint64 `json:"certain"`
	// LastTime is the time of the last entry that has commands.
	LastTime int64 `json:"last_time"`
	// LogBytes and LogObjects have been added since the base.
	LogBytes   int64 `json:"log_bytes"`
	LogObjects int   `json:"log_objects"`

	// broken says that the tablet's log no longer reaches back to Through.
	broken bool
}

// The names of objects. Numbers have a fixed width, so that listings are in their order.
const (
	pointsPrefix   = "points/"
	metadataPrefix = "metadata/"
	tabletsPrefix  = "tablets/"

	pointFormat    = pointsPrefix + "%020d"
	metadataFormat = metadataPrefix + "%020d"
	snapshotFormat = tabletsPrefix + "%d/snapshot/%020d"
	chunkFormat    = tabletsPrefix + "%d/chunk/%020d-%s"
	lineFormat     = tabletsPrefix + "%d/log/%020d-"
	logFormat      = lineFormat + "%020d-%020d"
)

// pointName counts down, so that the latest point is listed first.
func pointName(time int64) string { return fmt.Sprintf(pointFormat, math.MaxInt64-time) }

// parse reports whether a name has a format, and fills in its parts.
func parse(name, format string, parts ...any) bool {
	_, err := fmt.Sscanf(name, format, parts...)
	return err == nil
}

func timeOfPoint(name string) (time int64, ok bool) {
	ok = parse(name, pointFormat, &time)
	return math.MaxInt64 - time, ok
}

// pointAt returns the last point that is not after a time, or nil, and the time of the one after it, or 0.
func (a *archive) pointAt(ctx context.Context, time int64) (found *point, next int64, err error) {
	for name, err := range a.list(ctx, pointsPrefix) {
		if err != nil {
			return nil, 0, err
		}
		if at, ok := timeOfPoint(name); ok && at <= time {
			found = new(point)
			return found, next, a.getJSON(ctx, name, found)
		} else if ok {
			next = at
		}
	}
	return nil, next, nil
}
