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

// Lineage returns the graph from topics through views to tables, as far as visible accepts the tables in it.
func Lineage(current *schema.Schema, visible func(*schema.Table) bool) []Edge {
	edges := []Edge{}
	link := func(source, target *schema.Table, columns []*schema.Column) {
		if source != nil && target != nil && visible(source) && visible(target) {
			edges = append(edges, Edge{source.String(), kindOf(source), target.String(), kindOf(target), schema.ColumnNames(columns)})
		}
	}
	for _, keyspace := range schema.ByName(current.Keyspaces) {
		for _, table := range schema.ByName(keyspace.Tables) {
			switch {
			case table.HasEngine(schema.Kafka) && visible(table):
				for topic := range strings.FieldsSeq(strings.ReplaceAll(table.Engine.Settings["kafka_topic_list"], ",", " ")) {
					edges = append(edges, Edge{topic, "topic", table.String(), kindOf(table), []string{}})
				}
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

func kindOf(table *schema.Table) string {
	switch {
	case table.HasEngine(schema.Kafka):
		return "kafka"
	case table.View != nil:
		return "view"
	}
	return "table"
}
