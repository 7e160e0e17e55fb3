package system

import (
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// registerBuilds adds the tables that tools poll before they use a new index or view. In Manto both give complete
// answers from the moment that they exist, so all are listed as built.
func (t *Tables) registerBuilds() {
	// In this table alone, table_name holds a keyspace's name.
	t.Register(`CREATE TABLE system."IndexInfo" (table_name text, index_name text, value blob, PRIMARY KEY (table_name, index_name))
		WITH comment = 'indexes that can be queried'`, t.eachKeyspace(usableIndexes))
	t.Register(`CREATE TABLE system.built_views (keyspace_name text, view_name text, status_replicated boolean,
		PRIMARY KEY (keyspace_name, view_name)) WITH comment = 'views that can be queried'`, t.eachTable(usableView))
	t.Register(`CREATE TABLE system_distributed.view_build_status (keyspace_name text, view_name text, host_id uuid, status text,
		PRIMARY KEY (keyspace_name, view_name, host_id)) WITH comment = 'views that can be queried, on each node'`,
		t.eachTable(t.usableViewOnNodes))
	t.Register(`CREATE TABLE system_views.sai_column_indexes (keyspace_name text, index_name text, table_name text,
		column_name text, is_building boolean, is_queryable boolean, is_string boolean, PRIMARY KEY (keyspace_name, index_name))
		WITH comment = 'storage-attached indexes'`, t.eachKeyspace(storageAttachedIndexes))
}

func usableIndexes(keyspace *schema.Keyspace, _ *row.Read, emit func(Row)) {
	for _, table := range keyspace.Tables {
		for _, index := range table.Indexes {
			emit(Row{"table_name": keyspace.Name, "index_name": index.Name})
		}
	}
}

func storageAttachedIndexes(keyspace *schema.Keyspace, _ *row.Read, emit func(Row)) {
	for _, table := range keyspace.Tables {
		for _, index := range table.Indexes {
			if column := table.ColumnByID(index.Column); index.SAI {
				emit(Row{
					"index_name": index.Name, "table_name": table.Name, "column_name": column.Name,
					"is_building": false, "is_queryable": true, "is_string": column.Type.IsString(),
				})
			}
		}
	}
}

func usableView(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	if table.View != nil {
		emit(Row{"status_replicated": true})
	}
}

func (t *Tables) usableViewOnNodes(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	if table.View == nil {
		return
	}
	for _, node := range t.cluster.Snapshot().Topology.Nodes {
		emit(Row{"host_id": node.HostID, "status": "SUCCESS"})
	}
}
