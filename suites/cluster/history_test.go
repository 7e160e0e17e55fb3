//go:build suite

package cluster

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

var (
	faults    = flag.Int("faults", 8, "kills and freezes during the history test")
	faultSeed = flag.Uint64("fault-seed", 1, "seed that picks the faults")
)

const (
	// opsPerRegister keeps each history short enough to check.
	opsPerRegister = 150
	requestTimeout = time.Second
)

// swap is a request on a register: a read if To is 0, and otherwise a compare-and-set. Values are never used twice.
type swap struct{ Register, From, To int }

// swapped is its answer: the value found, unless the outcome is unknown.
type swapped struct {
	Found   int
	Unknown bool
}

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) (partitions [][]porcupine.Operation) {
		for _, op := range history {
			register := op.Input.(swap).Register
			partitions = append(partitions, make([][]porcupine.Operation, max(0, register+1-len(partitions)))...)
			partitions[register] = append(partitions[register], op)
		}
		return partitions
	},
	Init: func() any { return 0 },
	Step: func(state, input, output any) (bool, any) {
		request, answer := input.(swap), output.(swapped)
		legal := answer.Unknown || answer.Found == state
		if request.To != 0 && request.From == state {
			return legal, request.To
		}
		return legal, state
	},
}

// recorder makes requests and remembers what came of them.
type recorder struct {
	session *gocql.Session
	began   time.Time
	// serial numbers the requests.
	serial atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
	// lastSeen is each register's latest known value.
	lastSeen map[int]int
	// acknowledged and doubtful hold the serial numbers of the other writes, by statement.
	acknowledged, doubtful map[string][]int
}

func (r *recorder) swap(ctx context.Context, client, serial int) {
	r.mu.Lock()
	request := swap{Register: len(r.history) / opsPerRegister}
	request.From = r.lastSeen[request.Register]
	r.mu.Unlock()

	var answer swapped
	var err error
	call := time.Since(r.began)
	if serial%3 == 0 {
		err = r.session.Query("SELECT max(value) FROM k.registers WHERE id = ?", request.Register).ScanContext(ctx, &answer.Found)
	} else {
		request.To = serial
		answer.Found, err = r.compareAndSet(ctx, request)
	}
	end := int64(time.Since(r.began))

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil && request.To == 0:
		return
	case err != nil:
		answer, end = swapped{Unknown: true}, math.MaxInt64
	case request.To != 0 && answer.Found == request.From:
		r.lastSeen[request.Register] = request.To
	default:
		r.lastSeen[request.Register] = answer.Found
	}
	r.history = append(r.history, porcupine.Operation{ClientId: client, Input: request, Output: answer, Call: int64(call), Return: end})
}

// compareAndSet takes null for 0.
func (r *recorder) compareAndSet(ctx context.Context, request swap) (found int, err error) {
	var from *int
	if request.From != 0 {
		from = &request.From
	}
	current := map[string]any{}
	applied, err := r.session.Query("UPDATE k.registers SET value = ? WHERE id = ? IF value = ?", request.To, request.Register, from).
		MapScanCASContext(ctx, current)
	if found, _ = current["value"].(int); applied {
		found = request.From
	}
	return found, err
}

const (
	appendToList = "UPDATE k.lists SET items = items + ? WHERE id = ?"
	addToCounter = "UPDATE k.counters SET total = total + 1 WHERE id = ?"
	insertMark   = "INSERT INTO k.marks (id) VALUES (?)"
	// listLength is the span of serial numbers that share a list.
	listLength = 1000
)

func (r *recorder) write(ctx context.Context, serial int, statement string, values ...any) {
	err := r.session.Query(statement, values...).ExecContext(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.acknowledged[statement] = append(r.acknowledged[statement], serial)
	} else {
		r.doubtful[statement] = append(r.doubtful[statement], serial)
	}
}

func (r *recorder) step(client int) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	switch serial := int(r.serial.Add(1)); serial % 5 {
	case 0:
		r.write(ctx, serial, appendToList, []int{serial}, serial/listLength)
	case 1:
		// Each increment has a counter of its own, so that one that applies twice cannot hide behind one that was lost.
		r.write(ctx, serial, addToCounter, serial)
	case 2:
		r.write(ctx, serial, insertMark, serial)
	default:
		r.swap(ctx, client, serial)
	}
}

// requireExactlyOnce checks that each acknowledged write was applied once, each doubtful one at most once, and no other.
func (r *recorder) requireExactlyOnce(t *testing.T, statement string, applied []int) {
	t.Helper()
	t.Logf("%d acknowledged, %d in doubt, %d applied: %s",
		len(r.acknowledged[statement]), len(r.doubtful[statement]), len(applied), statement)
	times := map[int]int{}
	for _, serial := range applied {
		times[serial]++
	}
	for _, serial := range r.acknowledged[statement] {
		if times[serial] != 1 {
			t.Fatalf("acknowledged write %d was applied %d times", serial, times[serial])
		}
		delete(times, serial)
	}
	for serial, count := range times {
		if count > 1 || !slices.Contains(r.doubtful[statement], serial) {
			t.Fatalf("unacknowledged write %d was applied %d times", serial, count)
		}
	}
}

func (r *recorder) verify(t *testing.T, session *gocql.Session) {
	var appended, counted, marked, items []int
	var id, total int
	lists, counters := session.Query("SELECT items FROM k.lists").Iter(), session.Query("SELECT id, total FROM k.counters").Iter()
	for lists.Scan(&items) {
		appended = append(appended, items...)
	}
	for counters.Scan(&id, &total) {
		counted = append(counted, slices.Repeat([]int{id}, total)...)
	}
	marks := session.Query("SELECT id FROM k.marks").Iter()
	for marks.Scan(&id) {
		marked = append(marked, id)
	}
	for _, rows := range []*gocql.Iter{lists, counters, marks} {
		must(t, rows.Close())
	}
	r.requireExactlyOnce(t, appendToList, appended)
	r.requireExactlyOnce(t, addToCounter, counted)
	r.requireExactlyOnce(t, insertMark, marked)
	result := porcupine.CheckOperationsTimeout(registers, r.history, time.Minute)
	if result != porcupine.Ok || len(r.history) < opsPerRegister {
		t.Fatalf("the history of %d requests on registers is %s", len(r.history), result)
	}
	t.Logf("the history of %d requests on registers is linearizable", len(r.history))
}

func TestHistoriesUnderKillsAndFreezes(t *testing.T) {
	f := newFleet(t, local(3))
	r := &recorder{
		session: f.connect(gocql.Quorum), began: time.Now(),
		lastSeen: map[int]int{}, acknowledged: map[string][]int{}, doubtful: map[string][]int{},
	}
	execute(t, r.session, simpleKeyspace("k", 3),
		"CREATE TABLE k.registers (id int PRIMARY KEY, value int)", "CREATE TABLE k.lists (id int PRIMARY KEY, items list<int>)",
		"CREATE TABLE k.counters (id int PRIMARY KEY, total counter)", "CREATE TABLE k.marks (id int PRIMARY KEY)")
	stop := background(t, 6, 3*time.Millisecond, r.step)

	random := rand.New(rand.NewPCG(*faultSeed, 0))
	pause := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	for fault := range *faults {
		if fault%4 == 1 {
			f.launch(local(1)...)
		}
		victim := f.nodes[random.IntN(len(f.nodes))]
		if pause(time.Second); fault%2 == 0 {
			victim = f.leaderOf("k")
		}
		if random.IntN(2) == 0 {
			victim.Kill()
			pause(time.Second)
			victim.Restart()
		} else {
			victim.Signal(syscall.SIGSTOP)
			pause(3 * time.Second)
			victim.Signal(syscall.SIGCONT)
		}
		if fault%4 == 3 {
			f.settle()
			f.decommission(f.nodes[1+random.IntN(len(f.nodes)-1)])
		}
	}
	f.settle()
	stop()
	r.verify(t, f.connect(gocql.Quorum))
}
