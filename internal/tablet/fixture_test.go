package tablet

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

// node is a store whose tablets are fed by hand.
type node struct {
	t        testing.TB
	options  storage.Options
	store    *storage.Store
	set      *Set
	now      time.Time
	keyspace schema.Keyspace
	version  uint64
	// logs has each tablet's entries from index 2 on, to be replayed after a crash.
	logs map[ID][]logEntry
}

type logEntry struct {
	clockMicros int64
	commands    [][]byte
}

var epoch = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openNode(t testing.TB, options storage.Options) *node {
	options.Logger = slog.New(slog.DiscardHandler)
	n := &node{t: t, options: options, now: epoch, keyspace: schema.Keyspace{Tables: map[string]*schema.Table{}}}
	n.open()
	t.Cleanup(func() { n.check(n.store.Close()) })
	return n
}

func newEmptyNode(t testing.TB) *node {
	n := openNode(t, storage.Options{Dir: "rows", FS: vfs.NewCrashableMem(), MemoryBytes: 16 << 20})
	n.logs = map[ID][]logEntry{}
	return n
}

func newNode(t testing.TB, tables ...*schema.Table) *node {
	return newEmptyNode(t).withTables(tables...)
}

func (n *node) withTables(tables ...*schema.Table) *node {
	must(n.set.Create(Descriptor{ID: 1, Range: token.All}))
	n.put(tables...)
	return n
}

func (n *node) open() {
	n.store = must(storage.Open(n.options))
	n.set = must(OpenSet(n.store))
}

func (n *node) check(err error) {
	if n.t.Helper(); err != nil {
		n.t.Fatal(err)
	}
}

// crash loses all that is not synced, and replays the logs.
func (n *node) crash() {
	survived := n.options.FS.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.check(n.store.Close())
	n.options.FS = survived
	n.open()
	for _, t := range n.set.All() {
		for _, entry := range n.logs[t.Descriptor().ID][t.Applied()-1:] {
			must(t.Apply(t.Applied()+1, entry.clockMicros, entry.commands, nil))
		}
	}
}

func (n *node) first() *Tablet { return n.set.All()[0] }

func (n *node) owner(at token.Token) *Tablet {
	for _, t := range n.set.All() {
		if t.Descriptor().Range.Contains(at) {
			return t
		}
	}
	panic("no tablet holds the token")
}

func (n *node) apply(t *Tablet, commands ...[]byte) []Result {
	if id := t.Descriptor().ID; n.logs != nil {
		n.logs[id] = append(n.logs[id], logEntry{n.now.UnixMicro(), commands})
	}
	return must(t.Apply(t.Applied()+1, n.now.UnixMicro(), commands, nil))
}

// put adds or replaces tables, and leaves their indexes unbuilt.
func (n *node) put(tables ...*schema.Table) {
	for _, table := range tables {
		n.keyspace.Tables[table.Name] = table
	}
	n.version++
	for _, t := range n.set.All() {
		n.check(n.apply(t, t.SchemaCommand(&n.keyspace, n.version))[0].Err)
	}
}

// maintain runs all the maintenance that is due.
func (n *node) maintain() {
	for _, t := range n.set.All() {
		for command := t.NextMaintenance(n.now); command != nil; command = t.NextMaintenance(n.now) {
			n.apply(t, command)
		}
	}
}

func (n *node) mutation(table *schema.Table, key int32, timestamp int64, ttl int32, fill func(*row.Builder)) row.Mutation {
	var b row.Builder
	b.Begin(table, integer(key))
	b.Stamp(timestamp, ttl, n.now)
	fill(&b)
	return b.Finish()
}

func (n *node) write(mutation row.Mutation, conditions ...row.Condition) Result {
	return n.apply(n.owner(mutation.Token()), AppendWrite(nil, RetryID{}, []row.Mutation{mutation}, conditions))[0]
}

// visit serves a read from each tablet in turn.
func (n *node) visit(read row.Read, visit func(*row.Row) bool) {
	n.t.Helper()
	read.Now = n.now
	if read.PartitionKey == nil && read.Range == (token.Range{}) {
		read.Range = token.All
	}
	more := true
	for left := read.Tokens(); more && !left.IsEmpty(); left.Start = read.Range.End {
		t := n.owner(left.Start + 1)
		read.Range = left.Intersect(t.Descriptor().Range)
		n.check(t.Read(&read, func(r *row.Row) bool {
			more = visit(r)
			return more
		}))
	}
}

func (n *node) rows(read row.Read) []string {
	n.t.Helper()
	var rows []string
	n.visit(read, func(r *row.Row) bool {
		rows = append(rows, format(r))
		return true
	})
	return rows
}

func (n *node) expect(read row.Read, want ...string) {
	n.t.Helper()
	if got := n.rows(read); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		n.t.Fatalf("got %q, want %q", got, want)
	}
}

// storedKeys counts the keys of rows and indexes.
func (n *node) storedKeys() (count int) {
	n.check(n.store.Flush())
	cursor := must(n.store.Open())
	for ok := cursor.Seek(storage.Span{Start: spaceKey(1), End: []byte{0xff}}, false); ok; ok = cursor.Next() {
		count++
	}
	n.check(cursor.Close())
	return count
}

func format(r *row.Row) string {
	var values []string
	for ordinal, value := range r.Values() {
		values = append(values, r.Table().Columns[ordinal].Type.Literal(value))
	}
	return strings.ToLower(strings.Join(values, " "))
}

func integer(n int32) []byte { return cqltype.EncodeInt(n) }

func integers(numbers ...int32) (values [][]byte) {
	for _, n := range numbers {
		values = append(values, integer(n))
	}
	return values
}

func column(name string, kind schema.ColumnKind, t *cqltype.Type) *schema.Column {
	return &schema.Column{Name: name, Kind: kind, Type: t}
}

// newTable returns a table whose partition key is k int.
func newTable(id schema.TableID, columns ...*schema.Column) *schema.Table {
	table := &schema.Table{ID: id, Keyspace: "ks", Name: fmt.Sprint("t", id), GCGraceSeconds: 1000}
	return table.WithColumns(append(columns, column("k", schema.PartitionKey, cqltype.Int)))
}

// newQueue returns (k int, c int, v int, PRIMARY KEY (k, c)).
func newQueue(id schema.TableID) *schema.Table {
	return newTable(id, column("c", schema.Clustering, cqltype.Int), column("v", schema.Regular, cqltype.Int))
}

func withIndex(table *schema.Table, id schema.IndexID, name string, target schema.IndexTarget) *schema.Table {
	next := *table
	next.Indexes = append(next.Indexes[:len(next.Indexes):len(next.Indexes)],
		&schema.Index{ID: id, Name: name, Column: table.Column(name).ID, Target: target})
	return &next
}

func insert(table *schema.Table, c, v int32) func(*row.Builder) {
	return func(b *row.Builder) {
		b.Row(integers(c))
		b.Marker()
		b.Set(table.Column("v"), integer(v))
	}
}
