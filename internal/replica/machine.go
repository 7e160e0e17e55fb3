package replica

import (
	"encoding/json"

	"github.com/mantodb/manto/internal/multiraft"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// A tablet's refusals keep their identity on their way to a coordinator on another node.
var (
	_ = transport.RegisterError("wrong-range", tablet.ErrWrongRange)
	_ = transport.RegisterError("stale-retry", tablet.ErrStaleRetry)
	_ = transport.RegisterError("unknown-table", row.ErrUnknownTable)
)

// The value of a command's result is empty for a write that was applied, so that it costs no memory.
// Any other begins with a tag.
const (
	rejectedTag = iota
	dataTag
)

func encodeResult(result *tablet.Result) multiraft.Result {
	switch {
	case result.Err != nil:
		return multiraft.Result{Err: result.Err}
	case result.Data != nil:
		return multiraft.Result{Value: append([]byte{dataTag}, result.Data...)}
	case result.Outcome.Applied:
		return multiraft.Result{}
	}
	return multiraft.Result{Value: append([]byte{rejectedTag}, result.Outcome.Current...)}
}

// Outcome reads the value of a write's result.
func Outcome(value []byte) row.Outcome {
	if len(value) > 0 && value[0] == rejectedTag {
		return row.Outcome{Current: value[1:]}
	}
	return row.Outcome{Applied: true}
}

// Data reads the value of another command's result.
func Data(value []byte) []byte {
	if len(value) > 0 && value[0] == dataTag {
		return value[1:]
	}
	return nil
}

// machine adapts a tablet to multiraft.StateMachine.
type machine struct {
	manager *Manager
	tablet  *tablet.Tablet
	results []tablet.Result
}

func (m *machine) Applied() uint64 { return m.tablet.Applied() }

func (m *machine) Apply(entry *multiraft.Entry) (err error) {
	version := m.tablet.SchemaVersion()
	if m.results, err = m.tablet.Apply(entry.Index, entry.TimeMicros, entry.Commands, m.results[:0]); err != nil {
		return err
	}
	defer clear(m.results)
	for i := range m.results {
		entry.Results[i] = encodeResult(&m.results[i])
		if child := m.results[i].Child; child != nil {
			if err := m.manager.startChild(idOf(m.tablet), child); err != nil {
				return err
			}
		}
	}
	if m.tablet.SchemaVersion() != version {
		// A replica that restarts without its majority must still know its tables.
		return m.manager.listed(idOf(m.tablet)).SyncCommit()
	}
	return nil
}

func (m *machine) Persist(index uint64) error {
	if m.tablet.Durable() >= index {
		return nil
	}
	return m.manager.config.Store.Flush()
}

func (m *machine) Snapshot() (multiraft.Snapshot, error) {
	header, err := json.Marshal(m.tablet.Descriptor())
	if err != nil {
		return nil, err
	}
	state, err := m.tablet.Snapshot()
	return snapshot{state, header}, err
}

type snapshot struct {
	*tablet.Snapshot
	header []byte
}

func (s snapshot) Header() []byte { return s.header }

func idOf(t *tablet.Tablet) topology.TabletID { return topology.TabletID(t.Descriptor().ID) }
