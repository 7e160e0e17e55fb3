package tablet

import (
	"errors"
	"maps"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
)

// RetryID makes a command apply once however often it is proposed; a repeat gets the first one's result.
// The zero RetryID is none.
type RetryID struct {
	// Origin is a random number, not 0, that a coordinator picks when it starts. Sequence counts its commands.
	Origin, Sequence uint64
	// Floor is the lowest Sequence that the origin still waits for. Tablets forget the results below it.
	Floor uint64
}

// RetryMemory is how long a tablet remembers an origin that has gone silent. No command may be retried for that long.
const RetryMemory = 10 * time.Minute

// ErrStaleRetry refuses a command that its origin no longer waits for.
var ErrStaleRetry = errors.New("the command has been answered or given up already")

// retries holds a window of results for each origin. It is as large as the commands in flight.
type retries map[uint64]*retryWindow

type retryWindow struct {
	Floor       uint64                `json:"floor"`
	HeardMicros int64                 `json:"heard"`
	Results     map[uint64]remembered `json:"results"`
}

type remembered struct {
	Applied bool          `json:"applied,omitempty"`
	Current row.Page      `json:"current,omitempty"`
	Data    []byte        `json:"data,omitempty"`
	Refusal *cqlerr.Error `json:"refusal,omitempty"`
}

// window returns the origin's window, moved up to the id's floor.
func (r retries) window(id RetryID, nowMicros int64) *retryWindow {
	w := r[id.Origin]
	if w == nil {
		maps.DeleteFunc(r, func(_ uint64, old *retryWindow) bool { return nowMicros-old.HeardMicros > RetryMemory.Microseconds() })
		w = &retryWindow{Results: map[uint64]remembered{}}
		r[id.Origin] = w
	}
	w.HeardMicros = nowMicros
	if id.Floor > w.Floor+uint64(len(w.Results)) {
		maps.DeleteFunc(w.Results, func(sequence uint64, _ remembered) bool { return sequence < id.Floor })
		w.Floor = id.Floor
	}
	for ; w.Floor < id.Floor; w.Floor++ {
		delete(w.Results, w.Floor)
	}
	return w
}

// recall returns the answer to a command that must not run.
func (w *retryWindow) recall(sequence uint64) (Result, bool) {
	if sequence < w.Floor {
		return Result{Err: ErrStaleRetry}, true
	}
	known, ok := w.Results[sequence]
	if known.Refusal != nil {
		return Result{Err: known.Refusal}, true
	}
	return Result{Outcome: row.Outcome{Applied: known.Applied, Current: known.Current}, Data: known.Data}, ok
}

// remember keeps a result, unless it is a refusal that the origin may answer by trying again.
func (w *retryWindow) remember(sequence uint64, result Result) {
	refusal, _ := errors.AsType[*cqlerr.Error](result.Err)
	if result.Err == nil || refusal != nil && refusal != row.ErrUnknownTable {
		w.Results[sequence] = remembered{result.Outcome.Applied, result.Outcome.Current, result.Data, refusal}
	}
}
