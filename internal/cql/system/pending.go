package system

import (
	"context"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/tablet"
)

// SetAside holds the writes that this node accepted without a majority and could not commit in time.
type SetAside interface {
	SetAside() []*replica.Held
	DiscardSetAside() error
}

// ShowSetAside adds system.pending_writes, with a row for each partition of such a write. Call it before the first Read.
func (t *Tables) ShowSetAside(writes SetAside) {
	t.setAside = writes
	t.Register(`CREATE TABLE system.pending_writes (sequence bigint, part int, accepted timestamp, keyspace_name text,
		table_name text, partition_key blob, mutation blob, PRIMARY KEY (sequence, part))
		WITH comment = 'writes that this node accepted without a majority and then set aside; TRUNCATE discards them'`,
		t.pendingWrites)
}

func (t *Tables) pendingWrites(_ context.Context, _ *row.Read, emit func(Row)) error {
	tables := map[schema.TableID]*schema.Table{}
	for _, keyspace := range t.cluster.Snapshot().Schema.Keyspaces {
		for _, table := range keyspace.Tables {
			tables[table.ID] = table
		}
	}
	for _, held := range t.setAside.SetAside() {
		var write row.Write
		if _, err := tablet.DecodeWrite(&write, held.Command); err != nil {
			return err
		}
		for part, mutation := range write.Mutations {
			values := Row{
				"sequence": held.Retry.Sequence, "part": part, "accepted": held.Accepted,
				"partition_key": row.PartitionKeyOf(mutation.Partition()), "mutation": []byte(mutation),
			}
			if table := tables[mutation.Table()]; table != nil {
				values["keyspace_name"], values["table_name"] = table.Keyspace, table.Name
			}
			emit(values)
		}
	}
	return nil
}

// PlanTruncate plans a TRUNCATE of system.pending_writes. It returns nil for any other table.
func (t *Tables) PlanTruncate(parsed *ast.Truncate, scope statement.Scope) statement.Statement {
	table, _ := scope.Table(parsed.Table)
	if table == nil || !table.System || table.Name != "pending_writes" {
		return nil
	}
	need := schema.Access{Permission: schema.Modify, Keyspace: table.Keyspace, Table: table.Name}
	return &discard{statement.Signature{Needs: []schema.Access{need}}, t.setAside}
}

type discard struct {
	signature statement.Signature
	writes    SetAside
}

func (d *discard) Signature() *statement.Signature { return &d.signature }

func (d *discard) Execute(_ context.Context, req *statement.Request, _ *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	return d.writes.DiscardSetAside()
}
