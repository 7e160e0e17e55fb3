package analytics_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/analytics"
)

var (
	seeds     = flag.Int("seeds", 1, "how many seeds TestScansAgree tries on each size of cluster")
	firstSeed = flag.Uint64("seed", 0, "the first of them; 0 picks one")
	rounds    = flag.Int("rounds", 12, "rounds of writes and one upset for each seed")
)

// TestScansAgree finds CQL's scan, SQL over rows and SQL over the column copy equal, whatever has happened to the table or the nodes.
func TestScansAgree(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 32)
	}
	for seed := first; seed < first+uint64(*seeds); seed++ {
		for i, size := range []int{1, 1, 4} {
			// The rows of a table without static columns are updated in place.
			statics := (seed+uint64(i))%2 == 0
			t.Run(fmt.Sprintf("seed=%d/nodes=%d/statics=%t", seed, size, statics), func(t *testing.T) {
				h := &history{world: newWorld(t, size), random: rand.New(rand.NewPCG(seed, uint64(size))), statics: statics}
				columns := "c int, s int"
				if statics {
					columns = "c decimal, s int STATIC"
				}
				h.any().must(`CREATE TABLE t (p int, ` + columns + `, v text, d decimal, m map<int, text>, PRIMARY KEY (p, c))
					WITH CLUSTERING ORDER BY (c DESC)`)
				h.any().check(h.any().engine.Cache(t.Context(), h.any().table("t")))
				for range *rounds {
					h.write()
					h.upset()
					h.write()
					h.compare()
				}
				if h.overCopy < *rounds/2 {
					t.Errorf("only %d of %d rounds read the copy", h.overCopy, *rounds)
				}
			})
		}
	}
}

type history struct {
	*world
	random   *rand.Rand
	statics  bool
	added    []string
	log      []string
	overCopy int
}

func (h *history) any() *node { return h.nodes[h.random.IntN(len(h.nodes))] }

func (h *history) do(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf(format, args...))
	h.any().must(h.log[len(h.log)-1])
}

func (h *history) write() {
	for range 1 + h.random.IntN(12) {
		// A TTL ends midway between two steps of the clock, so nothing expires between one scan and the next.
		p, c, n, ttl := h.random.IntN(8), h.random.IntN(4), h.random.IntN(1000), []int{0, 0, 1800, 5400}[h.random.IntN(4)]
		row, sameRow := fmt.Sprintf("p = %d AND c = %d", p, c), ""
		if h.statics {
			sameRow = ".0"
		}
		switch h.random.IntN(18) {
		case 0:
			h.do("DELETE FROM t WHERE p = %d", p)
		case 1:
			h.do("DELETE FROM t WHERE p = %d AND c > %d", p, c)
		case 2, 3:
			h.do("DELETE FROM t WHERE %s", row+sameRow)
		case 4:
			h.do("DELETE v, m[1] FROM t WHERE p = %d AND c = %d", p, c)
		case 5:
			if h.statics {
				row = fmt.Sprint("p = ", p)
			}
			h.do("UPDATE t USING TTL %d SET s = %d WHERE %s", ttl, n, row)
		case 6:
			h.do("UPDATE t USING TTL %d SET m[%d] = 'element %d' WHERE p = %d AND c = %d", ttl, n%3, n, p, c)
		case 7:
			if len(h.added) > 0 {
				h.do("UPDATE t SET %s = %d WHERE p = %d AND c = %d", h.added[0], n, p, c)
			}
		case 8, 9, 10:
			h.do("UPDATE t SET v = 'updated to %d' WHERE %s", n, row)
		case 11:
			h.do("UPDATE t USING TTL %d SET d = %d.25 WHERE %s", ttl, n, row)
		case 12, 13:
			h.do("UPDATE t SET %s = null WHERE %s", []string{"v", "d"}[n%2], row)
		default:
			h.do("INSERT INTO t (p, c, v, d) VALUES (%d, %d, 'the value %d', %d.5) USING TTL %d", p, c, n, n, ttl)
		}
	}
}

func (h *history) upset() {
	n, kind := h.any(), h.random.IntN(12)
	h.log = append(h.log, fmt.Sprintf("-- upset %d of node %d", kind, slices.Index(h.nodes, n)))
	switch kind {
	case 0:
		h.added = append(h.added, fmt.Sprint("added", len(h.log)))
		h.do("ALTER TABLE t ADD %s int", h.added[len(h.added)-1])
	case 1:
		if len(h.added) > 0 {
			h.do("ALTER TABLE t DROP %s", h.added[0])
			h.added = h.added[1:]
		}
	case 2:
		h.do("TRUNCATE t")
	case 3:
		h.do("INSERT INTO t (p, c, d) VALUES (1, 1, 1e-%d)", 1+h.random.IntN(6))
	case 4:
		if id := n.engine.WorkerProcessID(); id != 0 {
			n.check(syscall.Kill(id, syscall.SIGKILL))
			h.Await("the worker has died", func() bool { return n.engine.WorkerProcessID() != id })
		}
	case 5, 6:
		// Changes that the copy has not seen are now only in the journal's file.
		n.check(n.Store.Flush())
		h.write()
		n.restart(kind == 5)
		h.Await("all nodes are up", h.allUp)
	case 7:
		if len(h.nodes) > 1 { // Tablets split and move while the next rounds run.
			h.do("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", 2+h.random.IntN(2))
		}
	case 8:
		if len(h.nodes) == 4 {
			h.add()
		}
	default:
		h.skipped.Add(int64(time.Hour))
	}
}

func (h *history) allUp() bool {
	for _, a := range h.nodes {
		if slices.ContainsFunc(h.nodes, func(b *node) bool { return !a.IsUp(b.Self().ID) }) {
			return false
		}
	}
	return true
}

func (h *history) compare() {
	n := h.any()
	declared := strings.Join(schema.ColumnNames(n.table("t").DeclaredOrder()), ", ")
	want := slices.Sorted(slices.Values(resultLines(n.must("SELECT " + declared + " FROM t"))[1:]))
	h.check(n, "over rows", n.overRows("t", "SELECT * FROM t"), want)
	if h.random.IntN(2) == 0 {
		n.check(n.engine.Cache(h.t.Context(), n.table("t"))) // Otherwise a copy may be in the middle of being made again.
	}
	h.check(n, "over the copy", n.query("SELECT * FROM t"), want)
	const grouped = "SELECT p, count(*), count(v), sum(d), max(c), min(s) FROM t WHERE p <> 3 GROUP BY p"
	groups, err := n.run(n.overRows("t", grouped))
	n.check(err)
	h.check(n, "in groups", n.query(grouped), slices.Sorted(slices.Values(groups[1:])))
	if n.readsCopy("t") {
		h.overCopy++
	}
}

func (h *history) check(n *node, how string, q *analytics.Query, want []string) {
	lines, err := n.run(q)
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(lines[1:])), want) {
		h.t.Fatalf("after\n%s\nSQL %s gives %v\n%s\nand not\n%s",
			strings.Join(h.log, "\n"), how, err, strings.Join(slices.Sorted(slices.Values(lines)), "\n"), strings.Join(want, "\n"))
	}
}
