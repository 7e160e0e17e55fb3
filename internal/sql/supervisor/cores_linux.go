package supervisor

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	coresInterval = 250 * time.Millisecond
	// A worker is saturated while it uses this share of the cores that it is allowed.
	saturatedShare = 0.6
	// One core in sparedOneIn, and at least one, is kept from it.
	sparedOneIn = 4
)

// spareCores keeps the worker off some cores while a long request saturates it and the node has other work. Priority is not enough:
// whenever Linux owes the worker a few microseconds, it gives it a whole tick, and the node's thread waits for that.
func (s *Supervisor) spareCores(p *process) {
	var all unix.CPUSet
	worker, err := procfs.NewProc(p.command.Process.Pid)
	if err != nil || unix.SchedGetaffinity(worker.PID, &all) != nil || all.Count() < 2 {
		return
	}
	fewer := all
	for core, left := 0, max(all.Count()/sparedOneIn, 1); left > 0; core++ {
		if fewer.IsSet(core) {
			fewer.Clear(core)
			left--
		}
	}
	allowed, usedSeconds := all, 0.0
	for p.sleep(coresInterval) {
		stat, _ := worker.Stat() // A worker that has ended counts as idle.
		wanted, saturated := all, stat.CPUTime()-usedSeconds >= saturatedShare*coresInterval.Seconds()*float64(allowed.Count())
		if usedSeconds = stat.CPUTime(); saturated && s.hasLongRequest() && s.gate.isBusy() {
			wanted = fewer
		}
		if wanted != allowed {
			allowed = wanted
			threads, _ := procfs.AllThreads(worker.PID)
			for _, thread := range threads {
				_ = unix.SchedSetaffinity(thread.PID, &allowed) // It may have ended, or a sandbox may forbid this.
			}
		}
	}
}
