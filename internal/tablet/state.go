package tablet

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// state is what a tablet keeps in memory besides its tables. It is written with each flush, in the same
// ingestion as the rows, so the two never disagree.
type state struct {
	Descriptor
	Applied uint64 `json:"applied"`
	// Done counts the commands of the entry after Applied that have run. It is 0 unless one of them flushed.
	Done int `json:"done,omitempty"`
	// TimeMicros is tablet time, which never goes back.
	TimeMicros    int64   `json:"time"`
	SchemaVersion uint64  `json:"schema_version"`
	Retries       retries `json:"retries"`
	// Headed lists the tables with clustering columns in which some partition has ever had a head.
	Headed map[schema.TableID]bool `json:"headed"`
	// Builds has the indexes that are still being built, by space.
	Builds map[uint32]*build         `json:"builds"`
	Sweeps map[schema.TableID]*sweep `json:"sweeps"`
	// Outboxes has one for each view, by its id, and perhaps the BatchLog.
	Outboxes outboxes `json:"outboxes"`
}

func newState(descriptor Descriptor) *state {
	return &state{Descriptor: descriptor, Applied: 1, Retries: retries{}, Outboxes: outboxes{},
		Headed: map[schema.TableID]bool{}, Builds: map[uint32]*build{}, Sweeps: map[schema.TableID]*sweep{}}
}

func decodeState(data []byte) (*state, error) {
	s := newState(Descriptor{})
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("decoding a tablet's state: %w", err)
	}
	return s, nil
}

// mustMarshal encodes one of our own types, none of which can fail to encode.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func tableKey(id ID, table schema.TableID) []byte {
	return binary.BigEndian.AppendUint32(localKey(id, areaTables), uint32(table))
}

// readTablet returns a tablet's stored state and tables.
func readTablet(cursor *storage.Cursor, id ID) (*state, []*schema.Table, error) {
	var tables []*schema.Table
	for ok := cursor.Seek(localSpan(id, areaTables, areaTables+1), false); ok; ok = cursor.Next() {
		table := new(schema.Table)
		if err := json.Unmarshal(cursor.Value(), table); err != nil {
			return nil, nil, fmt.Errorf("decoding a table of tablet %d: %w", id, err)
		}
		tables = append(tables, table)
	}
	data, _ := cursor.Get(localKey(id, areaState))
	if err := cursor.Err(); err != nil {
		return nil, nil, err
	}
	saved, err := decodeState(data)
	return saved, tables, err
}

// catalog is what readers need to know of a tablet. It never changes once it is published.
type catalog struct {
	Descriptor
	schemaVersion uint64
	tables        tableMap
	destroyed     bool
}

// table is a table with what the tablet derives from its definition.
type table struct {
	*schema.Table
	indexes   []*index
	followers []follower
	// observed says that rowChanged must hear of each change.
	observed bool
	counter  bool
	// headed mirrors state.Headed, and spares reads a lookup while it is false. It is set before the head is committed.
	headed *atomic.Bool
	// twin is the last definition that was found equal to this one.
	twin *atomic.Pointer[schema.Table]
}

// isTracked reports whether a write must read the rows that it changes.
func (t *table) isTracked() bool { return t.observed || len(t.indexes) > 0 }

func newCatalog(s *state, definitions []*schema.Table, previous *catalog) *catalog {
	c := &catalog{Descriptor: s.Descriptor, schemaVersion: s.SchemaVersion, tables: tableMap{}}
	followers := followersOf(definitions)
	for _, definition := range definitions {
		t := &table{Table: definition, followers: followers[definition.ID], counter: definition.IsCounter(), headed: new(atomic.Bool)}
		t.observed = len(t.followers) > 0
		if t.twin = new(atomic.Pointer[schema.Table]); previous != nil && previous.tables[t.ID] != nil {
			old := previous.tables[t.ID]
			if t.headed = old.headed; old.Table == definition {
				t.twin = old.twin
			}
		}
		t.headed.Store(s.Headed[t.ID])
		t.indexes = indexesOf(t, s.Builds)
		c.tables[t.ID] = t
	}
	return c
}

// definitions returns the tables in the order of their ids.
func (c *catalog) definitions() []*schema.Table {
	var definitions []*schema.Table
	for _, id := range sortedKeys(c.tables) {
		definitions = append(definitions, c.tables[id].Table)
	}
	return definitions
}

// regions returns, in order, all the keys of the tablet but its local ones.
func (c *catalog) regions() []storage.Region {
	var regions []storage.Region
	for _, t := range c.tables {
		regions = append(regions, t.regions(c.Range)...)
	}
	return sortRegions(regions)
}

func (t *table) regions(tokens token.Range) []storage.Region {
	regions := []storage.Region{{Span: tokenSpan(uint32(t.ID), tokens)}, {Span: tokenSpan(sideSpace+uint32(t.ID), tokens)}}
	for _, each := range t.indexes {
		regions = append(regions, each.region(tokens))
	}
	return regions
}

// maintenanceDue returns the second from which there is a step of maintenance to run.
func (s *state) maintenanceDue() int64 {
	if len(s.Builds) > 0 {
		return 0
	}
	due := int64(row.Never)
	for _, each := range s.Sweeps {
		due = min(due, each.nextStep())
	}
	return due
}

type tableMap = map[schema.TableID]*table

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
