package analytics_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

func TestUpdatesReachACopyInPlace(t *testing.T) {
	n := newWorld(t, 1).nodes[0]
	n.must("CREATE TABLE t (k int PRIMARY KEY, a int, b text); CREATE INDEX ON t (b); CREATE TABLE hits (k int PRIMARY KEY, n counter)")
	for k := range 5 {
		n.must(fmt.Sprintf("INSERT INTO t (k, a, b) VALUES (%d, 0, 'b'); UPDATE hits SET n = n + 1 WHERE k = %[1]d", k))
	}
	for table, update := range map[string]string{"t": "a = 7", "hits": "n = n + 6"} {
		n.check(n.engine.Cache(t.Context(), n.table(table)))
		// A row that is deleted and inserted moves to the end of the copy.
		before := n.rows("SELECT k FROM " + table)
		n.must(fmt.Sprintf("UPDATE %s SET %s WHERE k = %s", table, update, before[0]))
		if after := n.rows("SELECT k FROM " + table); !slices.Equal(after, before) {
			t.Errorf("the order of %s went from %v to %v", table, before, after)
		}
		if got := n.rows("SELECT max(#2) FROM " + table); got[0] != "7" {
			t.Errorf("the greatest value in %s is %s", table, got)
		}
	}
}

func TestACopyNeverShowsHalfOfAnUpdate(t *testing.T) {
	n := newWorld(t, 1).nodes[0]
	n.must("CREATE TABLE t (k int PRIMARY KEY, a int, b int, c int); INSERT INTO t (k, a, b, c) VALUES (0, 0, 0, 0)")
	n.check(n.engine.Cache(t.Context(), n.table("t")))
	var writer sync.WaitGroup
	stop := make(chan struct{})
	defer writer.Wait()
	defer close(stop)
	writer.Go(func() {
		// Each write keeps a + b + c at 0, and changes other columns than the one before.
		for i := 1; ; i++ {
			for _, change := range []string{"a = %d, b = -%[1]d", "b = 0, c = -%d", "a = 0, c = 0 /* %d */"} {
				n.must("UPDATE t SET " + fmt.Sprintf(change, i) + " WHERE k = 0")
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	})
	for range 50 {
		if torn := n.rows("SELECT a, b, c FROM t WHERE a + b + c <> 0"); len(torn) > 0 {
			t.Fatalf("the copy had %s", torn)
		}
	}
}

func TestASmallTableThatHasChangedIsReadFromItsRows(t *testing.T) {
	n := newWorld(t, 1).nodes[0]
	n.must("CREATE TABLE t (k int PRIMARY KEY, a int); INSERT INTO t (k, a) VALUES (1, 1)")
	n.rows("SELECT sum(a) FROM t")
	n.world.Await("there is a copy", func() bool { return n.readsCopy("t") })
	n.must("UPDATE t SET a = 2 WHERE k = 1")
	if n.readsCopy("t") {
		t.Error("the automatic copy would be refreshed")
	}
	if n.check(n.engine.Cache(t.Context(), n.table("t"))); !n.readsCopy("t") {
		t.Error("the copy that was asked for would not be read")
	}
}
