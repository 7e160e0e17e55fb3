package activity

// Count returns how many statements have run. It falls when the tracker forgets some shapes.
func (t *Tracker) Count() (statements int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, usage := range t.shapes {
		statements += usage.count.Load()
	}
	return statements
}
