package kafka

import (
	"fmt"

	"github.com/mantodb/manto/internal/schema"
)

// CheckTarget refuses a view with these columns if it could never produce to a table, and so would only fill its outbox.
func (s *Service) CheckTarget(queue *schema.Table, columns []string) error {
	for _, name := range columns {
		if column := queue.Column(name); column != nil && column.Ordinal >= len(queue.Engine.Fields) && name != "_key" {
			return errNotWritable(column)
		}
	}
	_, err := s.producers.get(s.transactionalID(queue, fmt.Sprint("node ", s.config.Cluster.Self().ID)), queue)
	return err
}
