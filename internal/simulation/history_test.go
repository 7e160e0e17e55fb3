package simulation

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// history is all that the clients have asked and heard.
type history struct {
	t         *testing.T
	registers *schema.Table
	ledgers   []*ledger
	clock     atomic.Int64
	lastSeen  [registers]atomic.Int64

	mu         sync.Mutex
	operations [registers][]porcupine.Operation
}

func newHistory(t *testing.T, s *schema.Schema) *history {
	return &history{t: t, registers: s.Table(keyspaceName, "registers"), ledgers: newLedgers(s)}
}

// now orders events, also those at one instant of virtual time.
func (h *history) now() int64 { return h.clock.Add(1) }

// registerInput is a read if next is 0, and otherwise a compare-and-swap.
type registerInput struct{ key, expected, next int }

// registerOutput has the register's value after the operation.
type registerOutput struct {
	fate  fate
	value int
}

func (h *history) record(called int64, input registerInput, output registerOutput) {
	operation := porcupine.Operation{Input: input, Output: output, Call: called, Return: h.now()}
	switch output.fate {
	case refused:
		return
	case unknown:
		operation.Return = math.MaxInt64
	case acknowledged:
		h.lastSeen[input.key].Store(int64(output.value))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations[input.key] = append(h.operations[input.key], operation)
}

var registerModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, in, out any) (bool, any) {
		input, output := in.(registerInput), out.(registerOutput)
		if input.next != 0 && state == input.expected {
			state = input.next
		}
		return output.fate == unknown || state == output.value, state
	},
}

func (h *history) checkRegisters() {
	for key, operations := range h.operations {
		if !porcupine.CheckOperations(registerModel, withoutIdleUnknowns(operations)) {
			h.t.Errorf("register %d is not linearizable:", key)
			for _, o := range operations {
				h.t.Logf("%d to %d: %+v %+v", o.Call, o.Return, o.Input, o.Output)
			}
		}
	}
}

// withoutIdleUnknowns leaves out the swaps of unknown fate whose values nobody saw, which would make the search
// exponential. Had one been applied, the next operation would have seen its value.
func withoutIdleUnknowns(operations []porcupine.Operation) (kept []porcupine.Operation) {
	seen := map[int]bool{}
	for _, o := range operations {
		if output := o.Output.(registerOutput); output.fate == acknowledged {
			seen[output.value] = true
		}
	}
	for _, o := range operations {
		if seen[o.Output.(registerOutput).value] {
			kept = append(kept, o)
		}
	}
	return kept
}

// checkFinal expects every acknowledged write, whatever its level.
func (h *history) checkFinal(reader row.Reader) {
	for _, l := range h.ledgers {
		found, err := l.scan(h.t.Context(), reader, 0)
		if err != nil {
			h.t.Fatal(err)
		}
		l.check(h.t, found, math.MaxInt64, math.MaxInt64)
	}
}

func (h *history) String() string {
	fates := map[fate]int{}
	for _, l := range h.ledgers {
		for _, e := range l.entries {
			fates[e.fate]++
		}
	}
	return fmt.Sprintf("%d operations on registers; of the other writes %d acknowledged, %d refused, %d unknown",
		len(h.operations[0])+len(h.operations[1])+len(h.operations[2]), fates[acknowledged], fates[refused], fates[unknown])
}
