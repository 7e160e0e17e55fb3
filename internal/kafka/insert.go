package kafka

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// maxMessageBytes is a little under what a broker takes by default, so that one large row cannot fail its neighbours.
const maxMessageBytes = 990_000

var errTooLarge = cqlerr.Invalidf("The row makes a message of more than %d bytes", maxMessageBytes)

func errNotWritable(column *schema.Column) error {
	return cqlerr.Invalidf("%s cannot be written: of a Kafka table's virtual columns only _key can", column.Name)
}

// insert is a planned INSERT into a Kafka table.
type insert struct {
	signature statement.Signature
	producer  *producer
	queue     *schema.Table
	columns   []*schema.Column
	values    []*term.Term
}

// PlanInsert plans a statement that produces one message, and returns when its transaction has committed.
func (s *Service) PlanInsert(tree *ast.Insert, queue *schema.Table, scope statement.Scope) (_ statement.Statement, err error) {
	if tree.JSON != nil || tree.IfNotExists || tree.Using != (ast.Using{}) {
		return nil, cqlerr.Invalidf("An INSERT into the Kafka table %s takes columns and values, with no JSON, IF or USING", queue)
	}
	if len(tree.Columns) != len(tree.Values) {
		return nil, cqlerr.Invalidf("Unmatched column names/values")
	}
	planned, binder := &insert{queue: queue}, term.NewBinder(scope, queue)
	for i, name := range tree.Columns {
		column, err := queue.LookupColumn(name)
		if err != nil {
			return nil, err
		}
		value, err := binder.Bind(tree.Values[i], term.For(column))
		if err != nil {
			return nil, err
		}
		planned.columns, planned.values = append(planned.columns, column), append(planned.values, value)
	}
	planned.signature = binder.Signature()
	planned.signature.Needs = []schema.Access{{Permission: schema.Modify, Keyspace: queue.Keyspace, Table: queue.Name}}
	planned.producer, err = s.producers.get(s.transactionalID(queue, fmt.Sprint("node ", s.config.Cluster.Self().ID)), queue)
	return planned, err
}

func (i *insert) Signature() *statement.Signature { return &i.signature }

func (i *insert) Execute(ctx context.Context, req *statement.Request, _ *statement.Result) (err error) {
	values := make([][]byte, len(i.values))
	for place, value := range i.values {
		if values[place], _, err = value.Eval(req); err != nil {
			return err
		}
	}
	message, err := i.producer.compose(i.queue, i.columns, values)
	if err != nil {
		return err
	}
	return i.producer.insert(ctx, message)
}

// insertQueue gathers the INSERTs that arrive during one transaction into the next.
type insertQueue struct {
	turn sync.Mutex // held by whoever commits a group

	mu   sync.Mutex // guards open
	open *insertGroup
}

type insertGroup struct {
	messages  []*kgo.Record
	committed chan struct{}
	err       error
}

func (p *producer) insert(ctx context.Context, message *kgo.Record) error {
	q := &p.inserts
	q.mu.Lock()
	isFirst := q.open == nil
	if isFirst {
		q.open = &insertGroup{committed: make(chan struct{})}
	}
	group := q.open
	group.messages = append(group.messages, message)
	q.mu.Unlock()

	if isFirst {
		q.turn.Lock()
		q.mu.Lock()
		q.open = nil
		q.mu.Unlock()
		group.err = p.transact(context.WithoutCancel(ctx), 0, func(uint64) ([]*kgo.Record, error) { return group.messages, nil })
		q.turn.Unlock()
		close(group.committed)
	}
	<-group.committed
	return group.err
}
