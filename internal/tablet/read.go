package tablet

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/storage"
)

// Read visits rows as they are at one moment between two log entries. The tablet must hold all of read.Tokens.
func (t *Tablet) Read(read *row.Read, visit func(*row.Row) bool) error {
	if watched := t.dead.watching(read); watched != nil {
		return t.readWatched(read, watched, visit)
	}
	cursor, tables, err := t.open()
	if err != nil {
		return err
	}
	defer cursor.Close()
	known, err := tables.admit(read)
	if err != nil {
		return err
	}
	var found probe
	err = scan(cursor, known, read, &found, visit)
	if found.isWorthKeeping() && read.PartitionKey != nil {
		t.dead.watch(read)
	}
	return err
}

// readWatched reads a partition in which an earlier read went through many dead rows.
func (t *Tablet) readWatched(read *row.Read, watched *watchedPartition, visit func(*row.Row) bool) error {
	var cursor *storage.Cursor
	var tables *catalog
	var found *probe
	var err error
	t.shard.Between(func() {
		if cursor, tables, err = t.open(); err == nil {
			found = t.dead.beginProbe(watched, read.Now.Unix())
		}
	})
	if err != nil {
		return err
	}
	defer cursor.Close()
	defer t.dead.endProbe(watched, found)
	known, err := tables.admit(read)
	if err != nil {
		return err
	}
	return scan(cursor, known, read, found, visit)
}

func (c *catalog) admit(read *row.Read) (*table, error) {
	if tokens := read.Tokens(); c.destroyed || !tokens.IsEmpty() && c.Range.Intersect(tokens) != tokens {
		return nil, ErrWrongRange
	}
	known := c.tables[read.Table.ID]
	if known == nil {
		return nil, row.ErrUnknownTable
	}
	return known, read.CheckPosition()
}

// ReadPending is Read as if some plain write commands, which the log does not have yet, had been applied.
func (t *Tablet) ReadPending(read *row.Read, pending [][]byte, visit func(*row.Row) bool) error {
	if len(pending) == 0 {
		return t.Read(read, visit)
	}
	cursor, tables, err := t.open()
	if err != nil {
		return err
	}
	defer cursor.Close()
	known, err := tables.admit(read)
	if err != nil {
		return err
	}
	unobserved := *known
	unobserved.observed = false
	m := machine{tablet: t, out: cursor.Draft(), state: newState(tables.Descriptor), dead: new(deadSpans), lookups: cursor, draft: true}
	m.state.TimeMicros, m.state.Range = read.Now.UnixMicro(), read.Tokens()
	m.catalog = &catalog{Descriptor: tables.Descriptor, tables: tableMap{known.ID: &unobserved}}
	for _, command := range pending {
		if _, err := DecodeWrite(&m.write, command); err != nil {
			return err
		}
		elsewhere := func(mutation row.Mutation) bool {
			return mutation.Table() != known.ID || m.isElsewhere(mutation)
		}
		// A write that is refused here will be refused by the log too, so reads do well not to see it.
		_, _ = m.applyWrite(slices.DeleteFunc(m.write.Mutations, elsewhere), nil)
	}
	return cmp.Or(cursor.Err(), scan(cursor, known, read, nil, visit))
}
