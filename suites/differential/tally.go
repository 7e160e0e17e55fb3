package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// tally counts what the workers have run. Read its fields only once they have stopped.
type tally struct {
	mu                                                  sync.Mutex
	schemas, statements, refused, withRows, differences int
	// leftOut counts, by reason, the statements that are not among statements.
	leftOut map[string]int
}

func newTally() *tally { return &tally{leftOut: map[string]int{}} }

func (t *tally) countSchema() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.schemas++
}

// count returns 1 if the verdict is of a statement that both servers answered.
func (t *tally) count(v verdict) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case v.leftOut != "":
		t.leftOut[v.leftOut]++
		return 0
	case v.bothRefused:
		t.refused++
	case v.hasRows:
		t.withRows++
	case !v.accepted && v.difference == "":
		return 0
	}
	t.statements++
	return 1
}

// report shows a step on which the servers differ, even if it is left out.
func (t *tally) report(v verdict, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case v.differs():
		t.differences++
	case v.leftOut == refusedOwnState:
		return
	default:
		fmt.Println("# Left out, as Cassandra's answer is", v.leftOut)
	}
	fmt.Println(text)
}

func (t *tally) String() string {
	var text strings.Builder
	for _, reason := range slices.Sorted(maps.Keys(t.leftOut)) {
		fmt.Fprintf(&text, "%d left out: %s\n", t.leftOut[reason], reason)
	}
	fmt.Fprintf(&text, "%d schemas, %d statements (%d refused, %d with rows)", t.schemas, t.statements, t.refused, t.withRows)
	return text.String()
}
