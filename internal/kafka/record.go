package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/schema"
)

const (
	recordKind    = meta.Kind("kafka")
	recordVersion = 1
)

// record is what the cluster remembers of a Kafka table, beside its definition. Progress is not here, but in the tablets.
type record struct {
	Version int `json:"version"`
	// Detached lists the table itself, or those of its views, that are paused.
	Detached []schema.TableID `json:"detached,omitempty"`
	// Slots numbers the views that share a target. Positions are kept by slot, so a view that is dropped and created
	// again, or one on another table of the same consumer group, goes on where the first has left off.
	Slots  map[schema.TableID]uint32 `json:"slots"`
	Topics map[string]*topicRecord   `json:"topics"`
}

type topicRecord struct {
	// ID tells the topic from a later one of the same name.
	ID string `json:"id"`
	// Origins are where a new view starts: the offsets that the group had committed when the table first saw the topic.
	Origins map[int32]int64 `json:"origins,omitempty"`
	// Floors are offsets below which the user has accepted that messages are lost.
	Floors map[int32]int64 `json:"floors,omitempty"`
	// Overrun marks the partitions that have gone back within one leader epoch, and Rewinds counts how often the user has had each
	// read anew for that. Positions cannot go back, so every rewind begins another source.
	Overrun map[int32]bool `json:"overrun,omitempty"`
	Rewinds map[int32]int  `json:"rewinds,omitempty"`
}

func (t *topicRecord) acceptLoss(earliest map[int32]int64) {
	if t.Rewinds == nil {
		t.Rewinds = map[int32]int{}
	}
	for partition := range t.Overrun {
		t.Rewinds[partition]++
		delete(t.Origins, partition)
	}
	t.Floors, t.Overrun = earliest, nil
}

func recordName(queue *schema.Table) string { return strconv.FormatUint(uint64(queue.ID), 10) }

func decodeRecord(stored []byte) (*record, error) {
	r := &record{Version: recordVersion, Slots: map[schema.TableID]uint32{}, Topics: map[string]*topicRecord{}}
	if stored == nil {
		return r, nil
	}
	if err := json.Unmarshal(stored, r); err != nil {
		return nil, fmt.Errorf("reading a Kafka table's record: %w", err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("a Kafka table's record has format version %d, and this build reads only %d", r.Version, recordVersion)
	}
	return r, nil
}

func (s *Service) recordOf(queue *schema.Table) (*record, error) {
	return decodeRecord(s.config.Cluster.Snapshot().Record(recordKind, recordName(queue)))
}

func (s *Service) updateRecord(ctx context.Context, queue *schema.Table, change func(*record)) error {
	return s.config.Cluster.UpdateRecord(ctx, recordKind, recordName(queue), func(stored []byte) ([]byte, error) {
		r, err := decodeRecord(stored)
		if err != nil {
			return nil, err
		}
		change(r)
		return json.Marshal(r)
	})
}

func (r *record) isDetached(queue, reader *schema.Table) bool {
	return slices.Contains(r.Detached, queue.ID) || slices.Contains(r.Detached, reader.ID)
}

// assignSlots gives each new view of a table the lowest slot that no other has in the same target. It goes by age,
// so that two tables whose views were created in the same order agree.
func (r *record) assignSlots(keyspace *schema.Keyspace, queue *schema.Table) {
	if keyspace == nil {
		return
	}
	maps.DeleteFunc(r.Slots, func(id schema.TableID, _ uint32) bool { return keyspace.TableByID(id) == nil })
	readers := slices.SortedFunc(slices.Values(keyspace.ViewsOf(queue.ID)), byAge)
	for _, reader := range readers {
		for slot := uint32(1); r.Slots[reader.ID] == 0; slot++ {
			if !slices.ContainsFunc(readers, func(other *schema.Table) bool {
				return r.Slots[other.ID] == slot && holderOf(other) == holderOf(reader)
			}) {
				r.Slots[reader.ID] = slot
			}
		}
	}
}

func byAge(a, b *schema.Table) int { return cmp.Compare(a.ID, b.ID) }

func holderOf(reader *schema.Table) schema.TableRef {
	if reader.View.HasTarget() {
		return *reader.View.Query.Target
	}
	return reader.Ref()
}

// SetDetached pauses or resumes a Kafka table, or one of its views, on all nodes. A block under way is finished first.
func (s *Service) SetDetached(ctx context.Context, queue *schema.Table, subject schema.TableID, detached bool) error {
	return s.updateRecord(ctx, queue, func(r *record) {
		if r.Detached = slices.DeleteFunc(r.Detached, func(id schema.TableID) bool { return id == subject }); detached {
			r.Detached = append(r.Detached, subject)
		}
	})
}

// AcceptLoss lets a table's views go on from what its topics hold now, after retention has passed them,
// a topic was recreated or a partition was overrun.
func (s *Service) AcceptLoss(ctx context.Context, queue *schema.Table) error {
	settings, err := ParseSettings(queue.Engine.Settings)
	if err != nil {
		return err
	}
	client, err := settings.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := describeTopics(ctx, client, settings.Topics)
	if err != nil {
		return err
	}
	starts, err := listOffsets(ctx, kadm.NewClient(client).ListStartOffsets, settings.Topics)
	if err != nil {
		return err
	}
	return s.updateRecord(ctx, queue, func(r *record) {
		for _, topic := range topics {
			if known := r.Topics[topic.name]; known == nil || known.ID != topic.id {
				r.Topics[topic.name] = &topicRecord{ID: topic.id}
			}
			r.Topics[topic.name].acceptLoss(starts[topic.name])
		}
	})
}

// forgetDropped removes the records of tables that are gone.
func (s *Service) forgetDropped(ctx context.Context) {
	snapshot := s.config.Cluster.Snapshot()
	for name := range snapshot.Records(recordKind) {
		exists := slices.ContainsFunc(queuesOf(snapshot.Schema), func(queue *schema.Table) bool { return recordName(queue) == name })
		if !exists && s.config.Cluster.IsMetaLeader() {
			// A failure is tried again at the next review.
			_ = s.config.Cluster.UpdateRecord(ctx, recordKind, name, func([]byte) ([]byte, error) { return nil, nil })
		}
	}
}
