package columns

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/topology"
)

// Policy is what users have asked for a table. It holds for the whole cluster.
type Policy string

// The policies. The values are stored, and one that is not known acts as Automatic.
const (
	// Automatic makes a copy on each node that scans all its rows of the table.
	Automatic Policy = ""
	Always    Policy = "always"
	Never     Policy = "never"
)

const (
	// policyKind names the records of policies, which go by the id of the table.
	policyKind meta.Kind = "column_copy"
	// obeyService takes the index of the metadata and the id of a table, and returns when the node's copy is as its policy says.
	obeyService = "sql.obey"
)

func recordName(table schema.TableID) string { return strconv.FormatUint(uint64(table), 10) }

func policyOf(snapshot *meta.Snapshot, table schema.TableID) Policy {
	return Policy(snapshot.Record(policyKind, recordName(table)))
}

// Policy returns a table's policy.
func (m *Manager) Policy(table *schema.Table) Policy {
	return policyOf(m.config.Cluster.Snapshot(), table.ID)
}

// SetPolicy returns when every node that is up has built its copy, or dropped it. The others do so when they come back.
func (m *Manager) SetPolicy(ctx context.Context, table *schema.Table, policy Policy) error {
	if table.System || table.IsStream() {
		return cqlerr.Statef("42809", "%s stores no rows, so it has no column copy", table)
	}
	c := m.config.Cluster
	if err := c.UpdateRecord(ctx, policyKind, recordName(table.ID), func([]byte) ([]byte, error) { return []byte(policy), nil }); err != nil {
		return err
	}
	snapshot := c.Snapshot()
	group, ctx := errgroup.WithContext(ctx)
	for node := range snapshot.Topology.Nodes {
		if c.IsUp(node) {
			group.Go(func() error {
				_, err := c.Transport.Call(ctx, node, obeyService, fmt.Append(nil, snapshot.Index, table.ID))
				if !c.IsUp(node) {
					return nil
				}
				return err
			})
		}
	}
	return group.Wait()
}

func (m *Manager) obey(ctx context.Context, _ topology.NodeID, request []byte) (_ []byte, err error) {
	var index uint64
	var id schema.TableID
	if _, err := fmt.Sscan(string(request), &index, &id); err != nil {
		return nil, err
	}
	for more := true; more && err == nil; {
		changed, snapshot := m.config.Cluster.Changed(), m.config.Cluster.Snapshot()
		switch table := tablesByID(snapshot.Schema)[id]; {
		case snapshot.Index < index:
			select {
			case <-changed:
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		case table == nil:
			return nil, row.ErrUnknownTable
		case policyOf(snapshot, id) != Always:
			return nil, m.drop(ctx, id)
		case len(m.replicas.held(table.KeyspaceID)) == 0:
			return nil, nil
		default:
			if more, err = m.add(id).advance(ctx, table); errors.Is(err, errDropped) {
				more, err = true, nil
			}
		}
	}
	return nil, err
}

// forgetDroppedTables removes the policies of tables that are gone.
func (m *Manager) forgetDroppedTables(snapshot *meta.Snapshot, tables map[schema.TableID]*schema.Table) (err error) {
	for name := range snapshot.Records(policyKind) {
		if id, _ := strconv.ParseUint(name, 10, 32); tables[schema.TableID(id)] == nil && m.config.Cluster.IsMetaLeader() {
			err = errors.Join(err, m.config.Cluster.UpdateRecord(m.ctx, policyKind, name, func([]byte) ([]byte, error) { return nil, nil }))
		}
	}
	return err
}
