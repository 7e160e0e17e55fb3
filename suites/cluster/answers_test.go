//go:build suite

package cluster

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	orders  = 3000
	regions = 10
)

// question is a query whose answer is two numbers that never change.
type question struct {
	query      string
	count, sum int64
}

// regionSum is the sum of the ids, which are also the amounts, of the orders in region 3.
const regionSum = orders/regions*3 + regions*(orders/regions)*(orders/regions-1)/2

var questions = []question{
	{"SELECT count(*), sum(amount) FROM k.orders", orders, orders * (orders - 1) / 2},
	{"SELECT count(*), sum(amount) FROM k.orders WHERE region = 3", orders / regions, regionSum},
	{"SELECT count(*), sum(amount) FROM k.orders WHERE shop = 3", orders / regions, regionSum},
	{"SELECT count(*), sum(amount) FROM k.orders_by_region WHERE region = 3", orders / regions, regionSum},
	{"SELECT count(*), sum(amount) FROM k.orders GROUP BY region HAVING region = 3", orders / regions, regionSum},
	{"SELECT count(*), sum(b.amount) FROM k.orders a JOIN k.orders_by_region b ON a.id = b.id", orders, orders * (orders - 1) / 2},
}

func (q question) ask(session *gocql.Session) error {
	var count, sum int64
	if err := session.Query(q.query).Idempotent(true).Scan(&count, &sum); err != nil {
		return fmt.Errorf("%s: %w", q.query, err)
	}
	if count != q.count || sum != q.sum {
		return fmt.Errorf("%s: got %d and %d, want %d and %d", q.query, count, sum, q.count, q.sum)
	}
	return nil
}

func createOrders(t *testing.T, session *gocql.Session) {
	execute(t, session, simpleKeyspace("k", 2),
		"CREATE TABLE k.orders (id int PRIMARY KEY, region int, shop int, amount bigint, touched int)",
		"CREATE INDEX ON k.orders (region)", "CREATE INDEX ON k.orders (shop) USING 'sai'",
		"CREATE MATERIALIZED VIEW k.orders_by_region AS SELECT * FROM k.orders "+
			"WHERE region IS NOT NULL AND id IS NOT NULL PRIMARY KEY (region, id)",
		"CREATE TABLE k.ledger (id int PRIMARY KEY, amount bigint)")
	for first := 0; first < orders; first += 100 {
		batch := session.Batch(gocql.UnloggedBatch)
		for id := first; id < first+100; id++ {
			batch.Query("INSERT INTO k.orders (id, region, shop, amount) VALUES (?, ?, ?, ?)", id, id%regions, id%regions, id)
		}
		must(t, batch.Exec())
	}
}

// book writes two entries that cancel out, and touches an order, all in one logged batch.
func book(session *gocql.Session, n int64) error {
	batch := session.Batch(gocql.LoggedBatch).
		Query("INSERT INTO k.ledger (id, amount) VALUES (?, ?)", 2*n, n).
		Query("INSERT INTO k.ledger (id, amount) VALUES (?, ?)", 2*n+1, -n).
		Query("UPDATE k.orders SET touched = ? WHERE id = ?", n, n%orders)
	for i := range batch.Entries {
		batch.Entries[i].Idempotent = true
	}
	return batch.Exec()
}

func TestAnswersStayTheSameDuringSplitsAndMoves(t *testing.T) {
	f := newFleet(t, local(1))
	session := f.connect(gocql.Quorum)
	createOrders(t, session)

	var asked, booked atomic.Int64
	stopAsking := background(t, len(questions), 20*time.Millisecond, func(i int) {
		if asked.Add(1); !t.Failed() {
			if err := questions[i].ask(session); err != nil {
				t.Error(err)
			}
		}
	})
	stopBooking := background(t, 2, 10*time.Millisecond, func(int) {
		if err := book(session, booked.Add(1)); err != nil && !t.Failed() {
			t.Errorf("logged batch: %v", err)
		}
	})
	f.grow(local(2)...)
	for _, factor := range []int{1, 3, 2} {
		execute(t, session, strings.Replace(simpleKeyspace("k", factor), "CREATE", "ALTER", 1))
		f.settle()
	}
	f.grow(local(1)...)
	f.awaitDriver(session)
	f.decommission(f.nodes[0])
	stopAsking()
	stopBooking()
	t.Logf("%d answers and %d logged batches", asked.Load(), booked.Load())

	var touched int64
	must(t, session.Query("SELECT sum(CAST(touched AS bigint)) FROM k.orders").Scan(&touched))
	for _, node := range f.nodes {
		through := f.connect(gocql.Quorum, node)
		for _, q := range append(questions,
			question{"SELECT count(*), sum(amount) FROM k.ledger", 2 * booked.Load(), 0},
			question{"SELECT count(*), sum(CAST(touched AS bigint)) FROM k.orders_by_region", orders, touched},
		) {
			must(t, q.ask(through))
		}
	}
}
