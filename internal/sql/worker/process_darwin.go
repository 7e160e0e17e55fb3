package worker

import "syscall"

// giveWay puts the node first when CPU is short. A sandbox may forbid that, and the worker is of use all the same.
func giveWay() { _ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, niceness) }

// residentBytes returns the peak, which serves as well as the present: the process ends when it first passes the limit.
func residentBytes() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Maxrss
}
