package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// concurrentWrites is how many rows one INSERT has in flight.
const concurrentWrites = 64

// Table is a table of another cluster, as it was when it was described. The JSON form is stored.
type Table struct {
	Options Options       `json:"options"`
	Schema  *schema.Table `json:"schema"`
}

// Pool shares the connections to each cluster. The zero Pool is ready.
type Pool struct {
	mutex    sync.Mutex
	clusters map[string]func() (*Cluster, error)
}

// cluster connects on first use. A failure is not remembered.
func (p *Pool) cluster(ctx context.Context, options Options) (*Cluster, error) {
	options.Keyspace, options.Table = "", ""
	key := fmt.Sprintf("%#v", options)
	p.mutex.Lock()
	connect := p.clusters[key]
	if connect == nil {
		connect = sync.OnceValues(func() (*Cluster, error) { return p.connect(key, options) })
		if p.clusters == nil {
			p.clusters = map[string]func() (*Cluster, error){}
		}
		p.clusters[key] = connect
	}
	p.mutex.Unlock()
	// The driver's dialling cannot be cancelled, so it goes on without the statement that asked for it.
	connected := make(chan struct{})
	go func() {
		defer close(connected)
		_, _ = connect()
	}()
	select {
	case <-connected:
		return connect()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) connect(key string, options Options) (*Cluster, error) {
	cluster, err := Connect(options)
	if err != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.clusters, key)
	}
	return cluster, err
}

// Close drops all connections.
func (p *Pool) Close() {
	p.mutex.Lock()
	clusters := maps.Clone(p.clusters)
	clear(p.clusters)
	p.mutex.Unlock()
	for _, connect := range clusters {
		if cluster, err := connect(); err == nil {
			cluster.Close()
		}
	}
}

// Describe asks a cluster for a table's columns.
func (p *Pool) Describe(ctx context.Context, options Options) (*Table, error) {
	cluster, err := p.cluster(ctx, options)
	if err != nil {
		return nil, err
	}
	keyspace, _, err := cluster.Keyspace(ctx, options.Keyspace)
	if err != nil {
		return nil, err
	}
	if table := keyspace.Tables[options.Table]; table != nil {
		return &Table{Options: options, Schema: table}, nil
	}
	return nil, cqlerr.Statef("42P01", "cluster %s has no table %s.%s%s",
		cluster.name, options.Keyspace, options.Table, cqlerr.Suggest(options.Table, maps.Keys(keyspace.Tables)))
}

// Remote is a Table that can be read, as an scan.Source, and written.
type Remote struct {
	pool  *Pool
	table *Table
}

// Remote does not connect yet.
func (p *Pool) Remote(table *Table) *Remote { return &Remote{p, table} }

// Columns implements scan.Source.
func (r *Remote) Columns() []sqltype.Column { return sqltype.ColumnsOf(r.table.Schema.Columns) }

// Insert writes rows until next returns nil, and keeps them. Their timestamps rise, so of rows with one key the last wins.
func (r *Remote) Insert(ctx context.Context, columns []*schema.Column, next func() ([][]byte, error)) (int64, error) {
	cluster, err := r.pool.cluster(ctx, r.table.Options)
	if err != nil {
		return 0, err
	}
	var written atomic.Int64
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentWrites)
	for stamp := int64(0); ; {
		var values [][]byte
		if values, err = next(); values == nil || ctx.Err() != nil {
			err = cmp.Or(err, ctx.Err())
			break
		}
		stamp = max(stamp+1, time.Now().UnixMicro())
		insert := cluster.query(Insert(r.table.Schema, columns, values)).WithTimestamp(stamp)
		writes.Go(func() error {
			err := insert.ExecContext(ctx)
			if err == nil {
				written.Add(1)
			}
			return cluster.failure(err)
		})
	}
	err = cmp.Or(writes.Wait(), err)
	return written.Load(), err
}
