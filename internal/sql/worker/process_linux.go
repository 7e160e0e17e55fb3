package worker

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// timeSlice is longer than the default, since Linux (from 6.12) lets a thread that wakes take the core from one with a longer slice.
// Otherwise the node would wait for the next tick, whatever the priorities.
const timeSlice = 10 * time.Millisecond

// giveWay puts the node first when CPU or memory is short. A sandbox may forbid that, and the worker is of use all the same.
func giveWay() {
	// Each thread has a priority of its own, which the threads that it starts inherit. SCHED_BATCH never preempts on waking.
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		inverted, _ := unix.Getpriority(unix.PRIO_PROCESS, os.Getppid()) // The system call gives 20 less the niceness.
		nice := int32(min(20-inverted+niceness, 19))
		_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: nice, Runtime: uint64(timeSlice)}, 0)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}

func residentBytes() int64 {
	var size, resident int64
	statistics, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statistics), &size, &resident)
	return resident * int64(os.Getpagesize())
}
