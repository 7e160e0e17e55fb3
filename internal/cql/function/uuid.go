package function

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cqltype"
)

const (
	ticksPerMilli = 10_000
	// The second halves of the least and greatest timeuuid of an instant: they compare as signed bytes.
	leastNode    = 0x8080808080808080
	greatestNode = 0x7f7f7f7f7f7f7f7f
)

func uuidFunctions() []*Function {
	bound := func(name string, ticksIntoMilli int64, node uint64) *Function {
		return unary(name, cqltype.TimeUUID, cqltype.Timestamp, func(value []byte) []byte {
			return timeUUID(cqltype.DecodeInt(value)*ticksPerMilli+ticksIntoMilli, node)
		})
	}
	return withOldNames(
		clock("uuid", cqltype.UUID, func() []byte { id := uuid.New(); return id[:] }),
		clock("now", cqltype.TimeUUID, nextTimeUUID),
		clock("current_timeuuid", cqltype.TimeUUID, nextTimeUUID),
		bound("min_timeuuid", 0, leastNode),
		bound("max_timeuuid", ticksPerMilli-1, greatestNode))
}

var (
	// processNode tells this process's timeuuids from all others: the variant, random bits, and the mark of no real address.
	processNode = rand.Uint64()>>2 | 1<<63 | 1<<40
	lastTicks   atomic.Int64
)

// nextTimeUUID returns a timeuuid that is above all it has returned before.
func nextTimeUUID() []byte {
	for {
		last := lastTicks.Load()
		if ticks := max(time.Now().UnixNano()/100, last+1); lastTicks.CompareAndSwap(last, ticks) {
			return timeUUID(ticks, processNode)
		}
	}
}

// timeUUID builds a version 1 UUID from a count of 100 ns since 1970.
func timeUUID(unixTicks int64, node uint64) []byte {
	ticks := uint64(unixTicks + cqltype.UUIDEpochTicks)
	head := ticks<<32 | ticks>>16&0xffff0000 | 0x1000 | ticks>>48&0x0fff
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), head), node)
}
