// Package panics confines a panic to the request that caused it.
//
// Every goroutine that works for a request defers Catch. One that applies a log does not: its replica's state is then unknown.
package panics

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Catch, when deferred, turns a panic into an error and logs its stack. A nil logger stands for the default one.
func Catch(err *error, logger *slog.Logger) {
	if cause := recover(); cause != nil {
		cmp.Or(logger, slog.Default()).Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error, recorded in the node's log: %v", cause)
	}
}
