package replica

import "github.com/mantodb/manto/internal/cqlerr"

// A node keeps a reserve of free space, for the flushes and compactions that its data needs, and for the commands that
// free space: reserveBytes, or a share of a small disk.
const (
	reserveBytes   = 2 << 30
	reserveDivisor = 20
)

// ErrDiskFull refuses what would take space while the reserve is in use.
var ErrDiskFull = cqlerr.New(cqlerr.Overloaded,
	"A replica's disk is full; free space on it, add a node, or TRUNCATE or DROP a table. Writes then resume by themselves")

// CheckSpace returns ErrDiskFull if the disk was nearly full when last measured.
func (m *Manager) CheckSpace() error {
	if m.full.Load() {
		return ErrDiskFull
	}
	return nil
}

// measureDisk takes a file system that cannot say for one with room.
func (m *Manager) measureDisk() {
	usage, err := m.config.FS.GetDiskUsage(m.config.Dir)
	full := err == nil && usage.AvailBytes < min(reserveBytes, usage.TotalBytes/reserveDivisor)
	switch was := m.full.Swap(full); {
	case full && !was:
		m.config.Logger.Error("the disk is nearly full, so writes are refused", "free_bytes", usage.AvailBytes)
	case was && !full:
		m.config.Logger.Info("the disk has room again", "free_bytes", usage.AvailBytes)
	}
}
