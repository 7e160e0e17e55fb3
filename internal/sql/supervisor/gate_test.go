package supervisor

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestScansShareCoresOnlyOnABusyNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var statements int64
		g := newGate(func() int64 { return statements })
		if g.enter(t.Context()) {
			t.Error("an idle node held a scan back")
		}

		statements += busyStatements
		time.Sleep(sampleInterval)
		for range cap(g.cores) {
			g.enter(t.Context())
		}
		impatient, cancel := context.WithTimeout(t.Context(), sampleInterval/2)
		defer cancel()
		if g.enter(impatient) || impatient.Err() == nil {
			t.Error("one scan too many did not wait")
		}
		if g.leave(); !g.enter(t.Context()) {
			t.Error("a core that was left could not be taken")
		}

		time.Sleep(sampleInterval)
		if g.enter(t.Context()) {
			t.Error("the node stayed busy")
		}
	})
}
