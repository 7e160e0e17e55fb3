package simulation

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const (
	keyspaceName = "simulation"
	registers    = 3
	thinkTime    = 60 * time.Millisecond
)

var writeLevels = []consistency.Level{
	consistency.One, consistency.One, consistency.Quorum, consistency.Quorum, consistency.Quorum, consistency.All,
}

// createSchema makes tables of the form (k int PRIMARY KEY, v ...).
func createSchema(old *schema.Schema) (*schema.Schema, error) {
	id := old.LastID + 1
	keyspace := &schema.Keyspace{ID: schema.KeyspaceID(id), Name: keyspaceName, Replication: schema.Replication{Factor: 3}}
	for name, valueType := range map[string]*cqltype.Type{
		"registers": cqltype.Int, "rows": cqltype.Blob, "counters": cqltype.Counter, "lists": cqltype.ListOf(cqltype.Int),
	} {
		id++
		table := &schema.Table{ID: schema.TableID(id), KeyspaceID: keyspace.ID, Keyspace: keyspaceName, Name: name, GCGraceSeconds: 864000}
		keyspace = keyspace.WithTable(name, table.WithColumns([]*schema.Column{
			{Name: "k", Type: cqltype.Int, Kind: schema.PartitionKey}, {Name: "v", Type: valueType, Kind: schema.Regular},
		}))
	}
	next := old.WithKeyspace(keyspaceName, keyspace)
	next.LastID = id
	return next, nil
}

func setFactor(factor int) func(*schema.Schema) (*schema.Schema, error) {
	return func(old *schema.Schema) (*schema.Schema, error) {
		keyspace := *old.Keyspaces[keyspaceName]
		keyspace.Replication.Factor = factor
		return old.WithKeyspace(keyspaceName, &keyspace), nil
	}
}

func encodeInt(n int) []byte { return cqltype.EncodeInt(int32(n)) }

// decodeInt takes null for 0.
func decodeInt(value []byte) int {
	if value == nil {
		return 0
	}
	return int(binary.BigEndian.Uint32(value))
}

// mutate adds to a write what change does to the column v of one row.
func mutate(w *row.Write, table *schema.Table, key int, change func(*row.Builder, *schema.Column)) {
	w.Keyspace = table.KeyspaceID
	w.Builder.Begin(table, encodeInt(key))
	w.Builder.Stamp(time.Now().UnixMicro(), 0, time.Now())
	change(&w.Builder, table.Columns[1])
	w.Add(w.Builder.Finish())
}

// fate is what a client knows of its request.
type fate int

const (
	unknown fate = iota
	acknowledged
	refused
)

// client sends one request at a time, each to any node.
type client struct {
	*history
	world  *world
	random *rand.Rand
}

func (c *client) run(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(time.Duration(c.random.Int64N(int64(thinkTime))))
		node, ledger := c.world.pick(c.random), c.ledgers[c.random.IntN(len(c.ledgers))]
		if node == nil {
			continue
		}
		// A client that gives up early keeps the cluster busy while some nodes are stuck.
		request, cancel := context.WithTimeout(ctx, 100*time.Millisecond<<c.random.IntN(7))
		switch choice := c.random.IntN(20); {
		case choice < 4:
			c.swap(request, node)
		case choice < 9:
			c.readRegister(request, node)
		case choice < 10:
			c.scan(request, node, ledger)
		default:
			c.add(request, node, ledger)
		}
		cancel()
	}
}

func (c *client) fateOf(ctx context.Context, node *life, err error) fate {
	switch {
	case node.over.Load() || node.Err() != nil:
	case err == nil:
		return acknowledged
	case cqlerr.Is(err, cqlerr.Unavailable):
		return refused
	case ctx.Err() == nil && !cqlerr.Is(err, cqlerr.WriteTimeout) && !cqlerr.Is(err, cqlerr.ReadTimeout):
		c.t.Errorf("a request failed with %v", err)
	}
	return unknown
}

// swap sets a register to a new value if it still has the last one that any client saw.
func (c *client) swap(ctx context.Context, node *life) {
	key := c.random.IntN(registers)
	input, write := registerInput{key: key, expected: int(c.lastSeen[key].Load()), next: int(c.now())}, &row.Write{}
	mutate(write, c.registers, key, func(b *row.Builder, v *schema.Column) { b.Set(v, encodeInt(input.next)) })
	write.Conditions = []row.Condition{{Operator: row.Equal, Column: c.registers.Columns[1].ID, Values: [][]byte{nil}}}
	if input.expected != 0 {
		write.Conditions[0].Values[0] = encodeInt(input.expected)
	}
	called := c.now()
	outcome, err := node.Coordinator.Write(ctx, write, consistency.Quorum)
	output := registerOutput{fate: c.fateOf(ctx, node, err), value: input.next}
	if output.fate == acknowledged && !outcome.Applied {
		output.value = 0
		current := func(r *row.Row) bool { output.value = decodeInt(r.Value(1)); return true }
		if err := outcome.Current.Visit(c.registers, current); err != nil {
			c.t.Error(err)
		}
	}
	c.record(called, input, output)
}

func (c *client) readRegister(ctx context.Context, node *life) {
	key, called, value := c.random.IntN(registers), c.now(), 0
	read := &row.Read{Table: c.registers, PartitionKey: encodeInt(key), Now: time.Now()}
	err := node.Coordinator.Read(ctx, read, consistency.Serial, func(r *row.Row) bool { value = decodeInt(r.Value(1)); return true })
	if c.fateOf(ctx, node, err) == acknowledged {
		c.record(called, registerInput{key: key}, registerOutput{acknowledged, value})
	}
}

// add writes a few new numbers, in one batch that may well span tablets.
func (c *client) add(ctx context.Context, node *life, l *ledger) {
	write, level := &row.Write{}, writeLevels[c.random.IntN(len(writeLevels))]
	numbers := l.issue(1 + c.random.IntN(3))
	for _, number := range numbers {
		l.add(write, number)
	}
	_, err := node.Coordinator.Write(ctx, write, level)
	result := c.fateOf(ctx, node, err)
	if result == refused && len(numbers) > 1 && write.IsIdempotent() {
		result = unknown // Other parts of the batch may have been applied.
	}
	l.settle(numbers, result, level, c.now())
}

func (c *client) scan(ctx context.Context, node *life, l *ledger) {
	called := c.now()
	found, err := l.scan(ctx, node.Coordinator, c.random.IntN(50))
	if c.fateOf(ctx, node, err) == acknowledged {
		l.check(c.t, found, called, c.now())
	}
}
