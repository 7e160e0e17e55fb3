// Package consistency names the levels at which a client reads and writes.
package consistency

import (
	"fmt"
	"strings"
)

// Level is a consistency level, numbered as in the native protocol.
type Level uint16

// The levels. docs/guarantees.md states what each promises.
const (
	Any Level = iota
	One
	Two
	Three
	Quorum
	All
	LocalQuorum
	EachQuorum
	Serial
	LocalSerial
	LocalOne
)

var names = [...]string{
	"ANY", "ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_QUORUM", "EACH_QUORUM", "SERIAL", "LOCAL_SERIAL", "LOCAL_ONE",
}

// Parse returns the level with the given name, in any letter case.
func Parse(name string) (Level, bool) {
	for level, known := range names {
		if strings.EqualFold(name, known) {
			return Level(level), true
		}
	}
	return 0, false
}

// Valid reports whether l is one of the levels above.
func (l Level) Valid() bool { return int(l) < len(names) }

// IsSerial reports whether l is SERIAL or LOCAL_SERIAL.
func (l Level) IsSerial() bool { return l == Serial || l == LocalSerial }

// NeedsOneReplica reports whether a single replica can serve l.
func (l Level) NeedsOneReplica() bool { return l == One || l == LocalOne || l == Any }

func (l Level) String() string {
	if !l.Valid() {
		return fmt.Sprintf("level %d", uint16(l))
	}
	return names[l]
}
