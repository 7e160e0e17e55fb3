package tablet

import (
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// observedTables returns the tables whose changes rowChanged must hear of.
func observedTables([]*schema.Table) map[schema.TableID]bool { return nil }

// rowChanged hears of each change to a row of an observed table, in the batch that makes it. The rows are as stored:
// deletions apply, but a cell lasts until it is expired by a command. A row that is not live is nil.
// Static cells come as a row of their own.
func (m *machine) rowChanged(_ *table, _, _ *row.Row) {}

// applyDelivery runs a commandDelivery.
func (m *machine) applyDelivery([]byte) Result { return m.failed(errUnknownCommand) }

// schemaChanged runs after the machine has moved on from an older catalog.
func (m *machine) schemaChanged(*catalog) {}

// truncated runs after a table's rows have been removed.
func (m *machine) truncated(*table) {}

// splitting runs in the parent's batch, which may write local keys of the child.
func (m *machine) splitting(Descriptor) {}
