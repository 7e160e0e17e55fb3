package node

import "context"

// trimAllocator has nothing to do: this system's allocator returns free memory by itself.
func trimAllocator(context.Context, int64) {}
