package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 6, "how many seeds each simulation runs")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
)

func forEachSeed(t *testing.T, run func(t *testing.T, random *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

// TestFaults runs clients against a cluster whose network, power and clocks fail while it splits, grows and shrinks.
func TestFaults(t *testing.T) {
	forEachSeed(t, func(t *testing.T, random *rand.Rand) {
		w := newWorld(t, random, 1+random.IntN(4))
		w.run(20*time.Second, 1200*time.Millisecond, []func(){
			w.cutPower, w.cutPower, w.lightFuse, w.lightFuse, w.restartGracefully, w.restartAll, w.restartAll, w.restartAll,
			w.isolate, w.isolate, w.isolateLeader, w.isolateLeader, w.blockOneWay, w.heal, w.heal, w.heal,
			w.degradeNetwork, w.skewClock, w.join, w.join, w.decommission, w.changeFactor, w.split, w.split, w.split,
		})
	})
}

// TestPowerLoss cuts the power of a single node again and again, in the middle of whatever it is writing.
func TestPowerLoss(t *testing.T) {
	forEachSeed(t, func(t *testing.T, random *rand.Rand) {
		w := newWorld(t, random, 1)
		powerCycle := func() { w.restartAll(); w.lightFuse() }
		w.run(6*time.Second, 100*time.Millisecond, append(slices.Repeat([]func(){powerCycle}, 20), w.split))
	})
}
