package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/token"
)

const (
	rowBytes         = 4000
	smallRowBytes    = 32
	hugeRowBytes     = 1 << 20
	rowsPerPartition = 250
	loadBatchRows    = 10
	noiseBytes       = 32 << 20

	insertText = "INSERT INTO overload.t (p, id, v) VALUES (?, ?, ?)"
	lookupText = "SELECT v FROM overload.t WHERE p = ? AND id = ?"
)

// table knows what every row must hold. Each write has an id of its own, so that none can hide the loss of another.
type table struct {
	node       *remote.Node
	partitions int64
	noise      []byte
	lastID     atomic.Int64
	insert     *wire.Prepared
	lookup     *wire.Prepared

	mu sync.Mutex // guards sizes
	// sizes has the length of each acknowledged row's value by id, and 0 for the others.
	sizes []int32
}

type row struct {
	partition, id int64
	value         []byte
}

func (r row) values() [][]byte {
	return [][]byte{cqltype.EncodeBigint(r.partition), cqltype.EncodeBigint(r.id), r.value}
}

func newTable(node *remote.Node, data uint64) *table {
	t := &table{node: node, partitions: max(1, int64(data)/rowBytes/rowsPerPartition), noise: make([]byte, noiseBytes+hugeRowBytes)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(t.noise)
	t.lastID.Store(t.partitions * rowsPerPartition)
	return t
}

// value does not compress: rows that are stored together take it from places far apart.
func (t *table) value(id int64, size int) []byte { return t.noise[id*1_000_003%noiseBytes:][:size] }

func (t *table) loadedRow(id int64) row { return row{id / rowsPerPartition, id, t.value(id, rowBytes)} }

func (t *table) anyLoadedRow() row { return t.loadedRow(rand.N(t.partitions * rowsPerPartition)) }

func (t *table) hugeRow() row { return row{-1, 0, t.value(0, hugeRowBytes)} }

func (t *table) newRow(size int) row {
	id := t.lastID.Add(1)
	return row{t.partitions + rand.N(int64(1_000_000)), id, t.value(id, size)}
}

func (t *table) acknowledge(rows ...row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range rows {
		t.sizes = append(t.sizes, make([]int32, max(0, int(r.id)+1-len(t.sizes)))...)
		t.sizes[r.id] = int32(len(r.value))
	}
}

func (t *table) writeBatch(ctx context.Context, conn *client.Conn, kind wire.BatchKind, rows []row) error {
	batch := &wire.Batch{Kind: kind, Params: client.Text("").Params}
	for _, r := range rows {
		batch.Calls = append(batch.Calls, wire.Call{ID: t.insert.ID, Values: r.values()})
	}
	_, err := conn.Batch(ctx, batch)
	if err == nil {
		t.acknowledge(rows...)
	}
	return err
}

func (t *table) create(ctx context.Context, conn *client.Conn) (err error) {
	for _, statement := range []string{"CREATE DATABASE overload", "CREATE TABLE overload.t (p bigint, id bigint, v blob, PRIMARY KEY (p, id))"} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	if t.insert, err = conn.Prepare(ctx, insertText); err == nil {
		t.lookup, err = conn.Prepare(ctx, lookupText)
	}
	return err
}

// load goes in the order of the tokens, which spares the node most compactions.
func (t *table) load(ctx context.Context) error {
	conn, err := t.node.CQL(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := t.create(ctx, conn); err != nil {
		return err
	}
	order := make([]int64, t.partitions)
	for i := range order {
		order[i] = int64(i)
	}
	slices.SortFunc(order, func(a, b int64) int {
		return cmp.Compare(token.Of(cqltype.EncodeBigint(a)), token.Of(cqltype.EncodeBigint(b)))
	})
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(128)
	for _, partition := range order {
		for first := partition * rowsPerPartition; first < (partition+1)*rowsPerPartition && ctx.Err() == nil; first += loadBatchRows {
			writes.Go(func() error { return t.loadBatch(ctx, conn, first) })
		}
	}
	return writes.Wait()
}

func (t *table) loadBatch(ctx context.Context, conn *client.Conn, first int64) error {
	rows := make([]row, loadBatchRows)
	for i := range rows {
		rows[i] = t.loadedRow(first + int64(i))
	}
	for {
		if err := t.writeBatch(ctx, conn, wire.Unlogged, rows); !isOverload(err) {
			return err
		}
		pause(ctx, backOff)
	}
}

func (t *table) verify(ctx context.Context) error {
	conn, err := t.node.CQL(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	found, missing := 0, 0
	for page, err := range conn.Pages(ctx, client.Text("SELECT id, v FROM overload.t")) {
		if err != nil {
			return fmt.Errorf("reading the rows back: %w", err)
		}
		for cells := range page.Rows() {
			id, value := cqltype.DecodeInt(cells[0]), cells[1]
			if !bytes.Equal(value, t.value(id, len(value))) {
				return fmt.Errorf("row %d holds what was never written", id)
			}
			if id < int64(len(t.sizes)) && int(t.sizes[id]) == len(value) {
				t.sizes[id] = 0
				found++
			}
		}
	}
	for _, size := range t.sizes {
		missing += min(int(size), 1)
	}
	if log.Printf("after kill -9, %d acknowledged rows are there and %d are not", found, missing); missing > 0 {
		return fmt.Errorf("%d acknowledged rows are lost", missing)
	}
	return nil
}
