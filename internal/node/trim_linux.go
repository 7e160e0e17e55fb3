package node

// #include <malloc.h>
import "C"

import (
	"context"
	"fmt"
	"os"
	"time"
)

const trimInterval = time.Second

// trimAllocator returns C's free memory to the system whenever the process is above a size. The row store's cache lives there,
// and glibc keeps what one thread has freed from the others, so it would otherwise grow well past what is in use.
func trimAllocator(ctx context.Context, aboveBytes int64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(trimInterval):
		}
		var size, resident int64
		statistics, _ := os.ReadFile("/proc/self/statm") // Without it the size counts as 0.
		if _, _ = fmt.Sscan(string(statistics), &size, &resident); resident*int64(os.Getpagesize()) > aboveBytes {
			C.malloc_trim(0)
		}
	}
}
