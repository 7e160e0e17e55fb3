package inspect

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/schema"
)

// Edge says that rows flow from one thing to another. The kinds are topic, kafka, view and table.
type Edge struct {
	Source     string `json:"source"`
	SourceKind string `json:"source_kind"`
	Target     string `json:"target"`
	TargetKind string `json:"target_kind"`
	// Columns are those that a view reads of its source, or writes in its target.
	Columns []string `json:"columns"`
}

// Lineage returns the graph from topics through views to tables and topics, as far as visible accepts the tables in it.
func Lineage(current *schema.Schema, visible func(*schema.Table) bool) []Edge {
	edges, feeders := []Edge{}, current.Feeders()
	link := func(source, target *schema.Table, columns []*schema.Column) {
		if source != nil && target != nil && visible(source) && visible(target) {
			edges = append(edges, Edge{source.String(), kindOf(source), target.String(), kindOf(target), schema.ColumnNames(columns)})
		}
	}
	for _, keyspace := range schema.ByName(current.Keyspaces) {
		for _, table := range schema.ByName(keyspace.Tables) {
			switch {
			case table.HasEngine(schema.Kafka) && visible(table):
				edges = append(edges, topicEdges(table, len(keyspace.ViewsOf(table.ID)) > 0, len(feeders[table.ID]) > 0)...)
			case table.View == nil:
			case table.View.Query == nil:
				link(current.BaseOf(table), table, table.Columns)
			default:
				base := current.BaseOf(table)
				link(base, table, slices.DeleteFunc(slices.Clone(base.Columns), func(c *schema.Column) bool {
					return !slices.Contains(table.View.Query.Inputs, c.ID)
				}))
				if table.View.HasTarget() {
					link(table, current.Resolve(*table.View.Query.Target), table.Columns)
				}
			}
		}
	}
	return edges
}

// topicEdges has a Kafka table that no view uses yet point away from its topics.
func topicEdges(queue *schema.Table, isRead, isWritten bool) (edges []Edge) {
	for topic := range strings.FieldsSeq(strings.ReplaceAll(queue.Engine.Settings["kafka_topic_list"], ",", " ")) {
		if isRead || !isWritten {
			edges = append(edges, Edge{topic, "topic", queue.String(), kindOf(queue), []string{}})
		}
		if isWritten {
			edges = append(edges, Edge{queue.String(), kindOf(queue), topic, "topic", []string{}})
		}
	}
	return edges
}

func kindOf(table *schema.Table) string {
	switch {
	case table.HasEngine(schema.Kafka):
		return "kafka"
	case table.View != nil:
		return "view"
	}
	return "table"
}
