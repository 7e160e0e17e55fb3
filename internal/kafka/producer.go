package kafka

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

const (
	producerIdleTime = time.Minute
	// transactionTimeout is also how long readers of the topic can be held up by a node that dies in a transaction.
	transactionTimeout = 20 * time.Second
)

// producers holds one producer for each transactional id that is in use on this node.
type producers struct {
	mu   sync.Mutex // guards byID
	byID map[string]*producer
}

// producer writes to one topic, a transaction at a time.
type producer struct {
	id       string
	settings *Settings
	inserts  insertQueue

	mu     sync.Mutex // held for each transaction; guards the rest
	client *kgo.Client
	// position is that of the last transaction that committed, as of when client took over the id.
	position uint64
	used     time.Time
}

func (p *producers) get(id string, queue *schema.Table) (*producer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID[id] != nil {
		return p.byID[id], nil
	}
	settings, err := ParseSettings(queue.Engine.Settings)
	if err != nil {
		return nil, err
	}
	if len(settings.Topics) != 1 {
		return nil, cqlerr.Invalidf("Cannot write to %s, which has more than one topic", queue)
	}
	if err := settings.CheckWritable(); err != nil {
		return nil, cqlerr.Invalidf("Cannot write to %s: %v", queue, err)
	}
	p.byID[id] = &producer{id: id, settings: settings, used: time.Now()}
	return p.byID[id], nil
}

// closeIdle drops connections. A producer itself stays, so that there are never two of one id on a node.
func (p *producers) closeIdle(idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, each := range p.byID {
		if each.mu.TryLock() {
			if time.Since(each.used) >= idle {
				each.disconnect()
			}
			each.mu.Unlock()
		}
	}
}

func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

// transact commits the messages that compose returns together with a position, unless that is 0 or has been reached.
// compose is told the position reached so far.
func (p *producer) transact(ctx context.Context, position uint64, compose func(reached uint64) ([]*kgo.Record, error)) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() {
		// After any failure the outcome is in doubt, and taking over the id again settles it.
		if p.used = time.Now(); err != nil {
			p.disconnect()
		}
	}()
	if p.client == nil {
		if err := p.takeOver(ctx); err != nil {
			return fmt.Errorf("starting to write to %s: %w", p.settings.Topics[0], err)
		}
	}
	if position != 0 && position <= p.position {
		return nil
	}
	messages, err := compose(p.position)
	if err != nil || len(messages) == 0 {
		return err
	}
	if err := p.commit(ctx, messages, position); err != nil {
		return fmt.Errorf("writing to %s: %w", p.settings.Topics[0], err)
	}
	p.position = position
	return nil
}

// takeOver fences any earlier producer of the id, which aborts its open transaction, and only then reads the position.
func (p *producer) takeOver(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	p.client, err = p.settings.connect(
		kgo.TransactionalID(p.id), kgo.TransactionTimeout(transactionTimeout), kgo.DefaultProduceTopic(p.settings.Topics[0]),
		kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.MetadataMinAge(250*time.Millisecond))
	if err != nil {
		return err
	}
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		return err
	}
	committed, err := committedOffsets(ctx, p.client, p.id)
	p.position = uint64(committed[p.settings.Topics[0]][0])
	return err
}

func (p *producer) commit(ctx context.Context, messages []*kgo.Record, position uint64) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	// An idempotent producer does not give up on messages in flight when their context ends, but it does when closed.
	defer context.AfterFunc(ctx, p.client.Close)()
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	if err := p.client.ProduceSync(ctx, messages...).FirstErr(); err != nil {
		return err
	}
	if position != 0 {
		if err := p.addPosition(ctx, position); err != nil {
			return err
		}
	}
	return p.client.EndTransaction(ctx, kgo.TryCommit)
}

// addPosition puts the position into the transaction, as the offset of a consumer group that is named like the producer.
func (p *producer) addPosition(ctx context.Context, position uint64) error {
	producerID, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.id, p.id, producerID, epoch
	added, err := add.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset = int64(position)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = p.id, p.id, producerID, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.settings.Topics[0], Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}
