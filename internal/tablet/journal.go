package tablet

// noteChange hears of each write to a table, other than by maintenance. key is that of a row, or a partition's prefix
// if the write may touch any of its rows, or nil if it may touch any row of the tablet.
func (m *machine) noteChange(_ *table, _ []byte) {}
