package main

import (
	"flag"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/proctest"
)

var kills = flag.Int("kills", 8, "times to kill the node under load")

const createKeyspace = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};"

// ledger is what the clients were told.
type ledger struct {
	mu           sync.Mutex
	acknowledged []int64
	lastID       atomic.Int64
	// added counts the acknowledged increments, and tried all that were sent.
	added, tried atomic.Int64
}

func TestNoAcknowledgedWriteIsLostToKills(t *testing.T) {
	// Little memory, so that flushes and log truncation happen between the kills.
	node := proctest.Start(t, "--memory=256MB")
	node.Manto("shell", "-e", createKeyspace+`
		CREATE TABLE ks.rows (id bigint PRIMARY KEY, padding blob);
		CREATE TABLE ks.total (id int PRIMARY KEY, n counter);`)
	var told ledger
	for range *kills {
		var clients sync.WaitGroup
		told.load(t, node.Connect(), &clients)
		time.Sleep(rand.N(300 * time.Millisecond))
		node.Kill()
		clients.Wait()
		if rand.N(4) == 0 { // a second kill, during recovery
			node.Launch()
			time.Sleep(rand.N(150 * time.Millisecond))
		}
		node.Restart()
	}
	told.verify(t, node.Connect())
}

func (l *ledger) load(t *testing.T, conn *client.Conn, clients *sync.WaitGroup) {
	insert, err := conn.Prepare(t.Context(), "INSERT INTO ks.rows (id, padding) VALUES (?, ?)")
	if err != nil {
		t.Fatal(err)
	}
	padding := make([]byte, 500)
	for range 64 {
		clients.Go(func() {
			for {
				id := l.lastID.Add(1)
				if _, err := conn.Do(t.Context(), client.Bind(insert, cqltype.EncodeBigint(id), padding)); err != nil {
					return
				}
				l.mu.Lock()
				l.acknowledged = append(l.acknowledged, id)
				l.mu.Unlock()
			}
		})
	}
	clients.Go(func() {
		for {
			l.tried.Add(1)
			if _, err := conn.Exec(t.Context(), "UPDATE ks.total SET n = n + 1 WHERE id = 0"); err != nil {
				return
			}
			l.added.Add(1)
		}
	})
}

func (l *ledger) verify(t *testing.T, conn *client.Conn) {
	stored := make([]bool, l.lastID.Load()+1)
	for page, err := range conn.Pages(t.Context(), client.Text("SELECT id FROM ks.rows")) {
		if err != nil {
			t.Fatal(err)
		}
		for row := range page.Rows() {
			stored[cqltype.DecodeInt(row[0])] = true
		}
	}
	for _, id := range l.acknowledged {
		if !stored[id] {
			t.Fatalf("row %d was acknowledged and is missing", id)
		}
	}
	reply, err := conn.Exec(t.Context(), "SELECT n FROM ks.total")
	if err != nil || reply.RowCount != 1 || len(l.acknowledged) == 0 {
		t.Fatalf("the load did nothing: %v", err)
	}
	for row := range reply.Rows() {
		if n := cqltype.DecodeInt(row[0]); n < l.added.Load() || n > l.tried.Load() {
			t.Errorf("the counter is %d after %d acknowledged increments of %d sent", n, l.added.Load(), l.tried.Load())
		}
	}
	t.Logf("%d kills; all %d acknowledged rows and %d increments are there", *kills, len(l.acknowledged), l.added.Load())
}
