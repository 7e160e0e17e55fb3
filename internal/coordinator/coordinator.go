// Package coordinator routes reads and writes from a token to a tablet to a replica, and gives each consistency level
// its meaning. docs/guarantees.md states that meaning.
//
// Requests name a keyspace and a token, never a tablet: the receiving node looks for the replica that holds the token.
// So routing that is out of date costs a retry, and never a wrong answer. Retries go on through elections, splits and
// moves until Timeout; a write that is not idempotent carries an id by which its tablet recognizes a repeat.
//
// A Coordinator may be shared between goroutines.
package coordinator

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/topology"
	"github.com/mantodb/manto/internal/transport"
)

// Timeout is how long a request is retried without progress. It leaves time for an election.
const Timeout = 5 * time.Second

// Config is what a Coordinator is made of. Clock and Logger have defaults.
type Config struct {
	Replicas  *replica.Manager
	Transport *transport.Transport
	// Topology returns the layout as this node knows it. It is called for most requests.
	Topology func() *topology.Topology
	Clock    func() time.Time
	Logger   *slog.Logger
}

// Coordinator serves any request, wherever its replicas are.
type Coordinator struct {
	config   Config
	router   *router
	client   *client
	server   *server
	retryIDs *retryIDs
	tasks    sync.Map // of string to Task

	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
}

var (
	_ row.Reader = (*Coordinator)(nil)
	_ row.Writer = (*Coordinator)(nil)
)

// New returns a coordinator, which also serves those of other nodes.
func New(config Config) *Coordinator {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	c := &Coordinator{config: config, router: newRouter(config), retryIDs: newRetryIDs()}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	c.client, c.server = connect(c.ctx, config)
	config.Transport.HandleStream(taskService, c.serveTask)
	c.Register(truncateTask, truncate)
	c.workers.Go(func() { c.client.expireRequests(c.ctx) })
	c.workers.Go(c.drainPending)
	return c
}

// Close fails the requests that wait for other nodes or for a retry. The transport must be closed first.
func (c *Coordinator) Close() {
	c.server.mu.Lock()
	c.stop(errStopping)
	c.server.mu.Unlock()
	c.workers.Wait()
	c.server.handlers.Wait()
}
