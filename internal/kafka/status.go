package kafka

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mantodb/manto/internal/cql/system"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/topology"
)

// State is what a pipeline is doing.
type State string

// The states. A pipeline that is Retrying recovers by itself; one that is Stopped needs its last error read.
const (
	Starting State = "starting"
	Running  State = "running"
	Detached State = "detached"
	Retrying State = "retrying"
	Stopped  State = "stopped"
)

const (
	statusCall = "kafka.status"
	// noPartition stands in for a pipeline that has not got as far as knowing its partitions.
	noPartition = -1
)

// Status describes one partition of one view.
type Status struct {
	Keyspace, Table, View string
	Topic                 string
	Partition             int32
	Node                  netip.Addr
	State                 State
	// Offset is the next to be delivered. Lag counts offsets up to the last stable one.
	Offset, Lag int64
	Rate        float64
	LastError   string
}

func (p *pipeline) statuses() (statuses []Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{
		Keyspace: p.queue.Keyspace, Table: p.queue.Name, View: p.view.Name, Partition: noPartition,
		Node: p.config.Cluster.Self().Address, State: p.state, LastError: p.lastError,
	}
	for _, l := range p.lanes {
		status.Topic, status.Partition, status.Offset, status.Lag = l.topic.name, l.partition, l.next, max(0, l.end-l.next)
		if p.state == Running {
			status.Rate = l.rate
		}
		statuses = append(statuses, status)
	}
	if statuses == nil && p.state != Running {
		return []Status{status}
	}
	return statuses
}

func (s *Service) localStatuses() (statuses []Status) {
	for _, p := range s.allPipelines() {
		statuses = append(statuses, p.statuses()...)
	}
	return statuses
}

func (s *Service) serveStatus(context.Context, topology.NodeID, []byte) ([]byte, error) {
	return json.Marshal(s.localStatuses())
}

// Statuses describes the pipelines on all nodes that answer.
func (s *Service) Statuses(ctx context.Context) (all []Status) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	members := s.config.Cluster
	for _, node := range members.Snapshot().Topology.SortedNodes() {
		var statuses []Status
		if !members.IsUp(node.ID) {
			continue
		}
		if answer, err := members.Transport.Call(ctx, node.ID, statusCall, nil); err == nil && json.Unmarshal(answer, &statuses) == nil {
			all = slices.Concat(all, statuses)
		}
	}
	return all
}

// ShowIn adds the system tables and metrics about Kafka.
func (s *Service) ShowIn(tables *system.Tables, metrics prometheus.Registerer) {
	tables.Register(deadLetterQueue, s.deadLetters)
	tables.Register(`CREATE TABLE system.kafka_consumers (keyspace_name text, table_name text, view_name text, topic text, partition_id int,
		node inet, state text, next_offset bigint, lag bigint, messages_per_second bigint, last_error text,
		PRIMARY KEY (keyspace_name, table_name, view_name, topic, partition_id, node))
		WITH comment = 'each partition that each view reads from Kafka'`, s.consumerRows)
	metrics.MustRegister(prometheus.CollectorFunc(s.collect))
}

func (s *Service) consumerRows(ctx context.Context, _ *row.Read, emit func(system.Row)) error {
	for _, status := range s.Statuses(ctx) {
		values := system.Row{
			"keyspace_name": status.Keyspace, "table_name": status.Table, "view_name": status.View,
			"topic": status.Topic, "partition_id": status.Partition, "node": status.Node, "state": string(status.State),
			"next_offset": status.Offset, "lag": status.Lag, "messages_per_second": int64(status.Rate),
		}
		if status.LastError != "" {
			values["last_error"] = status.LastError
		}
		emit(values)
	}
	return nil
}

var (
	metricLabels  = []string{"keyspace", "view", "topic", "partition"}
	lagMetric     = prometheus.NewDesc("manto_kafka_lag", "Offsets that a view has yet to read from a partition.", metricLabels, nil)
	failingMetric = prometheus.NewDesc("manto_kafka_failing", "1 while a view's pipeline is retrying or stopped.", metricLabels, nil)
)

func (s *Service) collect(into chan<- prometheus.Metric) {
	for _, status := range s.localStatuses() {
		labels, failing := []string{status.Keyspace, status.View, status.Topic, strconv.Itoa(int(status.Partition))}, 0.0
		if status.State == Retrying || status.State == Stopped {
			failing = 1
		}
		into <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, float64(status.Lag), labels...)
		into <- prometheus.MustNewConstMetric(failingMetric, prometheus.GaugeValue, failing, labels...)
	}
}
