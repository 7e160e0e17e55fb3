package budget

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
)

const limit = 4 << 20

func open(t *testing.T, pool *Pool) *Account { return pool.Open(t.Context(), func() {}) }

// begin starts a wait, and returns a function that reports whether it is over a second later.
func begin(wait func() error) (isOver func() bool) {
	done := make(chan error, 1)
	go func() { done <- wait() }()
	return func() bool {
		time.Sleep(time.Second)
		return len(done) > 0
	}
}

func TestOnlyAClientOverItsShareWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(limit)
		greedy, modest := open(t, pool), open(t, pool)
		greedy.Hold(limit)
		modest.Hold(1000)
		greedyGoes := begin(greedy.Await)
		if !begin(modest.Await)() || !begin(func() error { return modest.Reserve(smallBytes) })() || greedyGoes() {
			t.Error("the wrong client waits")
		}
		if greedy.Hold(-limit); !greedyGoes() {
			t.Error("a client that holds nothing waits")
		}
	})
}

func TestHalfReadRequestsDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(limit)
		accounts := []*Account{open(t, pool), open(t, pool), open(t, pool), open(t, pool)}
		for _, account := range accounts {
			_ = account.Reserve(limit / 4)
		}
		first := begin(func() error { return accounts[0].Reserve(limit) })
		if !first() {
			t.Fatal("nobody may overdraw")
		}
		second := begin(func() error { return accounts[1].Reserve(limit) })
		if second() {
			t.Fatal("two overdraw")
		}
		if accounts[0].Close(); !second() {
			t.Fatal("the room is not passed on")
		}
		for _, account := range accounts[1:] {
			account.Close()
		}
		if pool.Used() != 0 {
			t.Errorf("%d bytes are left", pool.Used())
		}
	})
}

func TestAStalledClientIsDroppedOnlyInAShortage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(limit)
		go pool.Run(t.Context())
		ctx, drop := context.WithCancel(t.Context())
		pool.Open(ctx, drop).Sending(1)
		idle := pool.Open(t.Context(), func() { t.Error("an idle client was dropped") })
		if time.Sleep(time.Hour); ctx.Err() != nil {
			t.Error("dropped with memory to spare")
		}
		idle.Hold(limit)
		if time.Sleep(time.Second); ctx.Err() == nil || pool.Dropped() != 1 {
			t.Error("not dropped")
		}
	})
}

func TestAResultEndsItsPageBeforeItIsRefused(t *testing.T) {
	pool := New(limit)
	account := open(t, pool)
	grant, size := account.Grant(), 0
	for room := true; room; size += 1000 {
		room, _ = grant.Cover(size)
	}
	if size < limit/20 || pool.isTight() {
		t.Errorf("a page of %d bytes takes %d", size, pool.Used())
	}
	if _, err := grant.Cover(limit); !cqlerr.Is(err, cqlerr.Invalid) {
		t.Errorf("a result that can never fit: %v", err)
	}
	account.Hold(limit)
	if _, err := grant.Cover(2 * size); !cqlerr.Is(err, cqlerr.Overloaded) {
		t.Errorf("a result that does not fit now: %v", err)
	}
	if grant.Release(); pool.Used() != limit {
		t.Errorf("%d bytes are used", pool.Used())
	}
}

func TestLongReadsHoldUpNoShortOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(limit)
		account := open(t, pool)
		account.Hold(limit)
		grant, turns := account.Grant(), make(chan Turn, 10_000)
		take := func(short bool) (isTaken func() bool) {
			return begin(func() error {
				turn, err := grant.TakeTurn(t.Context(), short)
				turns <- turn
				return err
			})
		}
		for range cap(pool.places.other) + cap(pool.places.stragglers) {
			if !take(false)() {
				t.Fatal("a read waits although there is a place")
			}
		}
		oneTooMany := take(false)
		if oneTooMany() || !take(true)() {
			t.Error("the wrong read waits")
		}
		for ; len(turns) > 0; synctest.Wait() {
			(<-turns).End()
		}
		if !oneTooMany() || pool.Used() != limit {
			t.Errorf("%d bytes are used", pool.Used())
		}
	})
}

func TestOneRowIsNeverTooLarge(t *testing.T) {
	grant := open(t, New(1<<20)).Grant()
	if room, err := grant.CoverRows(1<<20, 1); room || err != nil {
		t.Errorf("the first row: %v, %v", room, err)
	}
	if _, err := grant.CoverRows(2<<20, 2); err == nil {
		t.Error("a second row was covered")
	}
}
