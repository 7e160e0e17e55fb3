package meta_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

// localLog applies commands at once. It can pretend not to know that it did.
type localLog struct {
	machine *meta.Machine
	mu      sync.Mutex
	entries [][]byte
	doubts  int
}

func (l *localLog) Barrier(context.Context) error { return nil }

func (l *localLog) Propose(_ context.Context, command []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, command)
	result, err := l.machine.Apply(uint64(len(l.entries)), command)
	if l.doubts > 0 {
		l.doubts--
		return nil, errors.New("outcome unknown")
	}
	return result, err
}

func newService() (*meta.Service, *localLog) {
	log := &localLog{machine: meta.NewMachine()}
	return meta.NewService(log.machine, log), log
}

func commit(t testing.TB, service *meta.Service, change *meta.Change) {
	t.Helper()
	if err := service.Commit(t.Context(), service.Snapshot(), change); err != nil {
		t.Fatal(err)
	}
}

func setTable(t testing.TB, service *meta.Service, name string, table *schema.Table) {
	t.Helper()
	old := service.Snapshot().Schema
	commit(t, service, &meta.Change{Schema: meta.DiffSchema(old, old.WithKeyspace("k", old.Keyspaces["k"].WithTable(name, table)))})
}

// populated has one node, and the keyspace k with one tablet and the table t.
func populated(t testing.TB) (*meta.Service, *localLog) {
	service, log := newService()
	empty := service.Snapshot().Schema
	commit(t, service, &meta.Change{
		Nodes:   []*topology.Node{{ID: 1, State: topology.Normal, Tokens: []token.Token{token.Max}}},
		Schema:  meta.DiffSchema(empty, empty.WithKeyspace("k", &schema.Keyspace{ID: 1, Name: "k"})),
		Tablets: []*topology.Tablet{{Keyspace: 1, Range: token.All, Members: topology.Members{Voters: []topology.NodeID{1}}}},
		Records: []meta.RecordChange{{Kind: "role", Name: "ann", Value: []byte("x")}},
	})
	setTable(t, service, "t", &schema.Table{ID: 2, Name: "t"})
	return service, log
}

func TestASchemaChangeCarriesAndReplacesOnlyWhatDiffers(t *testing.T) {
	service, log := populated(t)
	first := service.Snapshot().Schema.Table("k", "t")
	for i := range 300 {
		name := fmt.Sprint("t", 100+i)
		setTable(t, service, name, &schema.Table{ID: schema.TableID(100 + i), Name: name})
	}
	if early, late := len(log.entries[2]), len(log.entries[301]); late > early+20 {
		t.Errorf("an entry grew from %d to %d bytes", early, late)
	}
	setTable(t, service, "t100", nil)
	if tables := service.Snapshot().Schema.Keyspaces["k"].Tables; len(tables) != 300 || tables["t"] != first {
		t.Errorf("there are %d tables, and the untouched one is %p, not %p", len(tables), tables["t"], first)
	}
}

func TestDroppingAKeyspaceDropsItsTablets(t *testing.T) {
	service, _ := populated(t)
	before := service.Snapshot()
	commit(t, service, &meta.Change{Schema: meta.DiffSchema(before.Schema, before.Schema.WithKeyspace("k", nil))})
	if layout := service.Snapshot().Topology; len(layout.Tablets)+len(layout.Keyspaces) > 0 {
		t.Errorf("left over: %+v", layout)
	}
	err := service.Commit(t.Context(), before, &meta.Change{Tablets: before.Topology.SortedTablets()})
	if !errors.Is(err, meta.ErrConflict) {
		t.Errorf("a tablet of the dropped keyspace is put back with %v", err)
	}
}

func TestOnlyChangesOfTheSameThingConflict(t *testing.T) {
	changes := map[string]func(*meta.Snapshot) *meta.Change{
		"schema": func(s *meta.Snapshot) *meta.Change { return &meta.Change{Schema: meta.DiffSchema(s.Schema, s.Schema)} },
		"node":   func(s *meta.Snapshot) *meta.Change { return &meta.Change{Nodes: s.Topology.SortedNodes()} },
		"tablet": func(s *meta.Snapshot) *meta.Change { return &meta.Change{Tablets: s.Topology.SortedTablets()} },
		"record": func(s *meta.Snapshot) *meta.Change {
			return &meta.Change{Records: []meta.RecordChange{s.SetRecord("role", "ann", nil)}}
		},
	}
	for first := range changes {
		for second := range changes {
			service, _ := populated(t)
			base := service.Snapshot()
			commit(t, service, changes[first](base))
			err := service.Commit(t.Context(), base, changes[second](base))
			if want := first == second || first == "node" && second == "tablet"; errors.Is(err, meta.ErrConflict) != want {
				t.Errorf("%s after %s: %v", second, first, err)
			}
		}
	}
}

func TestANodeCannotGoWhileATabletListsIt(t *testing.T) {
	service, _ := populated(t)
	err := service.Commit(t.Context(), service.Snapshot(), &meta.Change{RemovedNodes: []topology.NodeID{1}})
	if !errors.Is(err, meta.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestAChangeThatIsProposedAgainAppliesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, log := newService()
		log.doubts = 2
		add := func(old []byte) ([]byte, error) { return append([]byte("+"), old...), nil }
		snapshot, err := service.UpdateRecord(t.Context(), "count", "n", add)
		if err != nil || string(snapshot.Record("count", "n")) != "+" {
			t.Errorf("got %q, %v", snapshot.Record("count", "n"), err)
		}
		log.doubts = 1 << 30
		if _, err := service.UpdateRecord(t.Context(), "count", "n", add); !cqlerr.Is(err, cqlerr.WriteTimeout) {
			t.Errorf("without an answer the error is %v", err)
		}
	})
}

func TestASnapshotSurvivesBeingStored(t *testing.T) {
	service, _ := populated(t)
	data, err := service.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := meta.Decode(data); err != nil || !reflect.DeepEqual(decoded, service.Snapshot()) {
		t.Errorf("decoded %+v, %v; want %+v", decoded, err, service.Snapshot())
	}
	data[0]++
	if _, err := meta.Decode(data); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a later format gives %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	service, _ := populated(f)
	data, _ := service.Marshal()
	f.Add(data)
	f.Add([]byte("\x01{\"nodes\":[null],\"schema\":null}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if snapshot, err := meta.Decode(data); err == nil {
			if _, err := snapshot.Encode(); err != nil {
				t.Error(err)
			}
		}
	})
}
