package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

const (
	connectTimeout = 10 * time.Second
	requestTimeout = 60 * time.Second
	pageRows       = 2000
	readAttempts   = 3
)

// Cluster is a connection to all nodes of a cluster.
type Cluster struct {
	session *gocql.Session
	// name says in errors which cluster failed.
	name string
}

// Connect uses all options but the keyspace and table.
func Connect(options Options) (*Cluster, error) {
	c := &Cluster{name: strings.Join(options.Hosts, ",")}
	config := gocql.NewCluster(options.Hosts...)
	config.ConnectTimeout, config.Timeout, config.PageSize = connectTimeout, requestTimeout, pageRows
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy())
	config.RetryPolicy = &gocql.SimpleRetryPolicy{NumRetries: readAttempts - 1}
	config.Logger = gocql.NewLogger(gocql.LogLevelNone)
	var err error
	if config.Consistency, err = gocql.ParseConsistencyWrapper(cmp.Or(options.Consistency, "LOCAL_QUORUM")); err != nil {
		return nil, err
	}
	if options.User != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: options.User, Password: options.Password}
	}
	if options.TLS || options.CA != "" {
		config.SslOpts = &gocql.SslOptions{Config: &tls.Config{}, EnableHostVerification: true}
	}
	if options.CA != "" {
		if config.SslOpts.RootCAs = x509.NewCertPool(); !config.SslOpts.RootCAs.AppendCertsFromPEM([]byte(options.CA)) {
			return nil, cqlerr.Configf("the CA of %s holds no PEM certificate", c.name)
		}
	}
	if c.session, err = config.CreateSession(); err != nil {
		return nil, c.failure(err)
	}
	return c, nil
}

// Close drops the connections.
func (c *Cluster) Close() { c.session.Close() }

// failure names the cluster, so that its errors are not taken for ours. Only the refusal of an invalid request keeps its code.
func (c *Cluster) failure(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	failure := &cqlerr.Error{Code: cqlerr.Server, SQLState: "HV000", Message: fmt.Sprintf("cluster %s: %v", c.name, err)}
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeInvalid {
		failure.Code = cqlerr.Invalid
	}
	return failure
}

// encoded is a value that the driver neither encodes nor decodes.
type encoded []byte

func (e encoded) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return e, nil }

func (e *encoded) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*e = bytes.Clone(data)
	return nil
}

func (c *Cluster) query(text string, values [][]byte) *gocql.Query {
	arguments := make([]any, len(values))
	for i, value := range values {
		arguments[i] = encoded(value)
	}
	return c.session.Query(text, arguments...)
}

// Exec runs a statement once.
func (c *Cluster) Exec(ctx context.Context, text string, values ...[]byte) error {
	return c.failure(c.query(text, values).ExecContext(ctx))
}

// Rows yields the rows of a SELECT, which the caller may keep, and at most one error, last.
func (c *Cluster) Rows(ctx context.Context, text string, values ...[]byte) iter.Seq2[[][]byte, error] {
	return func(yield func([][]byte, error) bool) {
		result := c.query(text, values).Idempotent(true).IterContext(ctx)
		// The driver spreads a tuple over one destination for each field.
		var fields []int
		var cells []any
		for _, column := range result.Columns() {
			tuple, _ := column.TypeInfo.(gocql.TupleTypeInfo)
			fields = append(fields, len(tuple.Elems))
			for range max(1, len(tuple.Elems)) {
				cells = append(cells, new(encoded))
			}
		}
		for result.Scan(cells...) {
			if !yield(gather(fields, cells), nil) {
				_ = result.Close() // Nobody is left to hear of an error.
				return
			}
		}
		if err := result.Close(); err != nil {
			yield(nil, c.failure(err))
		}
	}
}

// gather puts tuples together again. One whose fields are all null cannot be told from null.
func gather(fields []int, cells []any) [][]byte {
	values := make([][]byte, len(fields))
	for i, count := range fields {
		if count == 0 {
			values[i], cells = *cells[0].(*encoded), cells[1:]
			continue
		}
		if slices.ContainsFunc(cells[:count], func(cell any) bool { return *cell.(*encoded) != nil }) {
			for _, cell := range cells[:count] {
				values[i] = cqltype.AppendElement(values[i], *cell.(*encoded))
			}
		}
		cells = cells[count:]
	}
	return values
}
