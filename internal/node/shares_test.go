package node_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
)

const lookup = "SELECT key FROM system.local WHERE key = 'local'"

// password is the administrator's, as a literal holds it.
var password = strings.ReplaceAll(adminPassword, "'", "''")

func isThrottled(err error) bool {
	return err != nil && strings.Contains(err.Error(), "breached the limits of role")
}

// onEveryPort runs a statement several times at once on each port, and counts by port how often it was throttled.
func onEveryPort(t *testing.T, running *inProcess, role, text string, times int) map[string]int {
	var (
		requests  sync.WaitGroup
		mu        sync.Mutex
		throttled = map[string]int{}
	)
	for port, run := range runOn {
		for range times {
			requests.Go(func() {
				err := run(t.Context(), running.as(role), text)
				mu.Lock()
				defer mu.Unlock()
				if isThrottled(err) {
					throttled[port]++
				} else if err != nil {
					t.Errorf("%s on the %s port: %v", role, port, err)
				}
			})
		}
	}
	requests.Wait()
	return throttled
}

func TestARolesRateHoldsOnEveryPort(t *testing.T) {
	t.Parallel()
	running := startInProcess(t)
	running.run(t, "CREATE ROLE job WITH LOGIN = true AND PASSWORD = '"+password+"' AND OPTIONS = {'rate': '1'}")
	const times = 20
	throttled := onEveryPort(t, running, "job", lookup, times)
	if len(throttled) != len(runOn) || throttled["cql"]+throttled["postgres"]+throttled["http"] == len(runOn)*times {
		t.Errorf("of %d requests on each port, these were throttled: %v", times, throttled)
	}
}

func TestLowPriorityRolesHoldUpOnlyEachOther(t *testing.T) {
	t.Parallel()
	running, started, finish := startInProcess(t), make(chan struct{}, 100), make(chan struct{})
	running.SystemTables().Register("CREATE TABLE system_views.slow (k int PRIMARY KEY, v int)",
		func(context.Context, *row.Read, func(system.Row)) error {
			started <- struct{}{}
			<-finish
			return nil
		})
	running.run(t, "CREATE ROLE job WITH LOGIN = true AND SUPERUSER = true AND PASSWORD = '"+password+"' AND OPTIONS = {'priority': 'low'}")
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer close(finish)
	for _, port := range strings.Fields("cql cql cql postgres postgres postgres http http") {
		failed := make(chan error, 1)
		jobs.Go(func() {
			failed <- runOn[port](t.Context(), running.as("job"), "SELECT v, count(*) FROM system_views.slow GROUP BY v")
		})
		select {
		case <-started:
		case err := <-failed:
			t.Fatal(port, err)
		}
	}
	if throttled := onEveryPort(t, running, "admin", lookup, 1); len(throttled) > 0 {
		t.Errorf("a role of normal priority was throttled: %v", throttled)
	}
	if throttled := onEveryPort(t, running, "job", lookup, 1); len(throttled) != len(runOn) {
		t.Errorf("with eight queries running, a ninth was throttled only on %v", throttled)
	}
}
