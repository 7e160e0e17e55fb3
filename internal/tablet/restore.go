package tablet

import (
	"bytes"
	"fmt"
	"slices"
)

const outboxSourcePrefix = "tablet "

// OutboxSource returns the Source of the streams that flow from a tablet's outboxes.
func OutboxSource(id ID) string { return fmt.Sprint(outboxSourcePrefix, id) }

// Transplant returns a snapshot from which the tablet can start a new log in another cluster. renamed gives the id there
// of every tablet that is transplanted with it. The tablet is of no further use.
//
// Tablets may have been captured at slightly different moments, so views that can be rebuilt are marked for that.
func (t *Tablet) Transplant(renamed map[ID]ID) (*Snapshot, error) {
	t.applying.Lock()
	defer t.applying.Unlock()
	if err := t.shard.Begin(); err != nil {
		return nil, err
	}
	m := &t.machine
	m.renameLocalKeys(renamed)
	for _, each := range m.catalog.tables {
		m.truncated(each)
	}
	m.state.ID, m.state.Applied, m.state.SchemaVersion, m.state.Retries = renamed[m.state.ID], 1, 0, retries{}
	if err := t.shard.Commit(); err != nil {
		return nil, err
	}
	return t.Snapshot()
}

// renameLocalKeys copies them under the tablet's new id, and renames the outboxes in which it has positions.
func (m *machine) renameLocalKeys(renamed map[ID]ID) {
	old, id := m.state.ID, renamed[m.state.ID]
	sources := map[string]string{}
	for from, to := range renamed {
		sources[OutboxSource(from)] = OutboxSource(to)
	}
	const targetAndViewSize = 8
	idEnd, sourceAt := len(localKey(id, 0))-1, len(positionsPrefix(id))+targetAndViewSize
	before, err := m.tablet.shard.Open()
	if m.out.Fail(err); err != nil {
		return
	}
	// The id may stay the same, so all the old keys go before any new one comes.
	span := localSpan(old, areaTables, areaUnshared)
	for ok := before.Seek(span, false); ok; ok = before.Next() {
		m.out.Delete(before.Key())
	}
	for ok := before.Seek(span, false); ok; ok = before.Next() {
		key := slices.Concat(localKey(id, 0)[:idEnd], before.Key()[idEnd:])
		if bytes.HasPrefix(key, positionsPrefix(id)) && bytes.HasPrefix(key[sourceAt:], []byte(outboxSourcePrefix)) {
			source, known := sources[string(key[sourceAt:])]
			if !known {
				continue // its keyspace had been dropped
			}
			key = append(key[:sourceAt], source...)
		}
		m.out.Set(key, before.Value())
	}
	m.out.Fail(before.Close())
}
