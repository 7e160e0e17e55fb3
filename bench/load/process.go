package load

import (
	"time"

	"github.com/prometheus/procfs"
)

// CPUTime returns the user and system time that processes have used so far.
func CPUTime(pids ...int) (time.Duration, error) {
	seconds, err := sum(pids, procfs.ProcStat.CPUTime)
	return time.Duration(seconds * float64(time.Second)), err
}

// ResidentBytes returns the memory that processes hold.
func ResidentBytes(pids ...int) (int, error) { return sum(pids, procfs.ProcStat.ResidentMemory) }

func sum[N int | float64](pids []int, figure func(procfs.ProcStat) N) (total N, _ error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		total += figure(stat)
	}
	return total, nil
}
