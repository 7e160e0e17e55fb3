package tablet

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
)

// ErrStaleSchema refuses a schema command that was made for an earlier state of the tablet. Make it again.
var ErrStaleSchema = errors.New("the tablet's schema has changed since the command was made")

// schemaChange takes a tablet from one version of its keyspace to a later one.
type schemaChange struct {
	From    uint64           `json:"from"`
	To      uint64           `json:"to"`
	Put     []*schema.Table  `json:"put,omitempty"`
	Dropped []schema.TableID `json:"dropped,omitempty"`
}

// SchemaCommand returns the command that brings the tablet's tables to those of a keyspace, or nil if the tablet has
// that version or a later one. Versions are any numbers that grow with the schema.
func (t *Tablet) SchemaCommand(keyspace *schema.Keyspace, version uint64) []byte {
	current := t.catalog.Load()
	if version <= current.schemaVersion {
		return nil
	}
	change := schemaChange{From: current.schemaVersion, To: version}
	left := maps.Clone(current.tables)
	for _, wanted := range keyspace.Tables {
		if has := left[wanted.ID]; has == nil || !has.isSame(wanted) {
			change.Put = append(change.Put, wanted)
		}
		delete(left, wanted.ID)
	}
	change.Dropped = slices.Sorted(maps.Keys(left))
	return append(appendCommand(nil, commandSchema, RetryID{}), mustMarshal(change)...)
}

// isSame compares definitions. The metadata shares unchanged tables between versions, so it mostly takes one pointer test.
func (t *table) isSame(definition *schema.Table) bool {
	if t.twin.Load() != definition && !reflect.DeepEqual(t.Table, definition) {
		return false
	}
	t.twin.Store(definition)
	return true
}

func (m *machine) changeSchema(body []byte) Result {
	var change schemaChange
	if err := json.Unmarshal(body, &change); err != nil {
		return m.failed(err)
	}
	if change.To <= m.state.SchemaVersion {
		return Result{}
	}
	if change.From != m.state.SchemaVersion {
		return Result{Err: ErrStaleSchema}
	}
	definitions := map[schema.TableID]*schema.Table{}
	for _, definition := range append(m.catalog.definitions(), change.Put...) {
		definitions[definition.ID] = definition
	}
	for _, id := range change.Dropped {
		delete(definitions, id)
	}
	old, tables := m.catalog, slices.Collect(maps.Values(definitions))
	m.dropWhatIsGone(newCatalog(m.state, tables, old))

	for _, id := range change.Dropped {
		m.out.Delete(tableKey(m.state.ID, id))
		delete(m.state.Headed, id)
		delete(m.state.Sweeps, id)
	}
	for _, definition := range change.Put {
		m.out.Set(tableKey(m.state.ID, definition.ID), mustMarshal(definition))
	}
	m.planMaintenance(old, newCatalog(m.state, tables, old))
	m.state.SchemaVersion = change.To
	m.catalog = newCatalog(m.state, tables, old)
	m.schemaChanged(old)
	return Result{}
}

// dropWhatIsGone erases the tables and indexes that the next catalog lacks.
func (m *machine) dropWhatIsGone(next *catalog) {
	var regions []storage.Region
	remaining := *m.catalog
	remaining.tables = tableMap{}
	for id, t := range m.catalog.tables {
		if next.tables[id] == nil {
			regions = append(regions, t.regions(m.state.Range)...)
			continue
		}
		kept := *t
		kept.indexes = slices.DeleteFunc(slices.Clone(t.indexes), func(each *index) bool {
			gone := next.tables[id].index(each.space) == nil
			if gone {
				regions = append(regions, each.region(m.state.Range))
			}
			return gone
		})
		remaining.tables[id] = &kept
	}
	m.erase(regions, &remaining)
}

// planMaintenance starts the builds of new indexes, and sweeps of tables that may have less to keep.
func (m *machine) planMaintenance(old, next *catalog) {
	maps.DeleteFunc(m.state.Builds, func(space uint32, b *build) bool {
		return next.tables[b.Table] == nil || next.tables[b.Table].index(space) == nil
	})
	for _, definition := range next.definitions() {
		t, before := next.tables[definition.ID], old.tables[definition.ID]
		if before == nil {
			continue
		}
		for _, each := range t.indexes {
			if before.index(each.space) == nil {
				m.state.Builds[each.space] = &build{Table: t.ID}
			}
		}
		lostColumn := slices.ContainsFunc(before.Columns, func(c *schema.Column) bool { return t.ColumnByID(c.ID) == nil })
		if lostColumn || t.GCGraceSeconds < before.GCGraceSeconds {
			m.sweepAt(t, m.now())
		}
	}
}

func (m *machine) truncate(id schema.TableID) error {
	t := m.catalog.tables[id]
	if t == nil {
		return row.ErrUnknownTable
	}
	m.erase(t.regions(m.state.Range), m.catalog)
	delete(m.state.Sweeps, id)
	m.truncated(t)
	return nil
}
