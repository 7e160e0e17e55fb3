package system

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const (
	optionColumns = `additional_write_policy text, allow_auto_snapshot boolean, bloom_filter_fp_chance double,
		caching frozen<map<text, text>>, cdc boolean, comment text, compaction frozen<map<text, text>>,
		compression frozen<map<text, text>>, crc_check_chance double, dclocal_read_repair_chance double, default_time_to_live int,
		extensions frozen<map<text, blob>>, gc_grace_seconds int, id uuid, incremental_backups boolean, max_index_interval int,
		memtable text, memtable_flush_period_in_ms int, min_index_interval int, read_repair text, read_repair_chance double,
		speculative_retry text`
	columnsDefinition = `columns (keyspace_name text, table_name text, column_name text, clustering_order text,
		column_name_bytes blob, kind text, position int, type text, PRIMARY KEY (keyspace_name, table_name, column_name))`
)

func (t *Tables) registerSchema() {
	register := func(definition string, source Source) { t.Register("CREATE TABLE system_schema."+definition, source) }
	register(`keyspaces (keyspace_name text PRIMARY KEY, durable_writes boolean, replication frozen<map<text, text>>)`,
		t.eachKeyspace(keyspaceRow))
	register(`types (keyspace_name text, type_name text, field_names frozen<list<text>>, field_types frozen<list<text>>,
		PRIMARY KEY (keyspace_name, type_name))`, t.eachKeyspace(typeRows))
	register(`tables (keyspace_name text, table_name text, flags frozen<set<text>>, `+optionColumns+`,
		PRIMARY KEY (keyspace_name, table_name))`, t.eachTable(tableRow))
	register(`views (keyspace_name text, view_name text, base_table_id uuid, base_table_name text, include_all_columns boolean,
		where_clause text, `+optionColumns+`, PRIMARY KEY (keyspace_name, view_name))`, t.eachTable(viewRow))
	register(columnsDefinition, t.eachTable(columnRows))
	register(`column_masks (keyspace_name text, table_name text, column_name text, function_argument_nulls frozen<list<boolean>>,
		function_argument_types frozen<list<text>>, function_argument_values frozen<list<text>>, function_keyspace text,
		function_name text, PRIMARY KEY (keyspace_name, table_name, column_name))`, t.eachTable(maskRows))
	register(`dropped_columns (keyspace_name text, table_name text, column_name text, dropped_time timestamp, kind text, type text,
		PRIMARY KEY (keyspace_name, table_name, column_name))`, t.eachTable(droppedRows))
	register(`indexes (keyspace_name text, table_name text, index_name text, kind text, options frozen<map<text, text>>,
		PRIMARY KEY (keyspace_name, table_name, index_name))`, t.eachTable(indexRows))

	// Manto has none of these, but drivers ask for their columns by name.
	register(`triggers (keyspace_name text, table_name text, trigger_name text, options frozen<map<text, text>>,
		PRIMARY KEY (keyspace_name, table_name, trigger_name))`, nil)
	register(`functions (keyspace_name text, function_name text, argument_types frozen<list<text>>,
		argument_names frozen<list<text>>, body text, called_on_null_input boolean, language text, return_type text,
		PRIMARY KEY (keyspace_name, function_name, argument_types))`, nil)
	register(`aggregates (keyspace_name text, aggregate_name text, argument_types frozen<list<text>>, final_func text,
		initcond text, return_type text, state_func text, state_type text,
		PRIMARY KEY (keyspace_name, aggregate_name, argument_types))`, nil)

	t.Register(`CREATE TABLE system_virtual_schema.keyspaces (keyspace_name text PRIMARY KEY)`, t.eachKeyspace(keyspaceRow))
	t.Register(`CREATE TABLE system_virtual_schema.tables (keyspace_name text, table_name text, comment text,
		PRIMARY KEY (keyspace_name, table_name))`, t.eachTable(tableRow))
	t.Register(`CREATE TABLE system_virtual_schema.`+columnsDefinition, t.eachTable(columnRows))
}

// eachKeyspace serves a table that is partitioned by keyspace_name, and fills that column in.
// Virtual keyspaces appear in system_virtual_schema and nowhere else.
func (t *Tables) eachKeyspace(rows func(keyspace *schema.Keyspace, read *row.Read, emit func(Row))) Source {
	return func(_ context.Context, read *row.Read, emit func(Row)) error {
		for name, keyspace := range wanted(t.Schema().Keyspaces, read.PartitionKey) {
			if keyspace.Virtual == (read.Table.Keyspace == "system_virtual_schema") {
				rows(keyspace, read, func(each Row) { emit(each.with(Row{"keyspace_name": name})) })
			}
		}
		return nil
	}
}

// eachTable serves a table that is also clustered by the name of a table or view, and fills that column in.
func (t *Tables) eachTable(rows func(keyspace *schema.Keyspace, table *schema.Table, emit func(Row))) Source {
	return t.eachKeyspace(func(keyspace *schema.Keyspace, read *row.Read, emit func(Row)) {
		for name, table := range wanted(keyspace.Tables, firstClustering(read)) {
			// A view that writes to another table has no rows to read, so drivers are not told of it.
			if table.View == nil || !table.View.HasTarget() {
				rows(keyspace, table, func(each Row) { emit(each.with(Row{read.Table.Clustering()[0].Name: name})) })
			}
		}
	})
}

func keyspaceRow(keyspace *schema.Keyspace, _ *row.Read, emit func(Row)) {
	class, replication := keyspace.Strategy()
	replication["class"] = "org.apache.cassandra.locator." + class
	emit(Row{"durable_writes": keyspace.DurableWrites, "replication": replication})
}

func typeRows(keyspace *schema.Keyspace, read *row.Read, emit func(Row)) {
	for name, userType := range wanted(keyspace.Types, firstClustering(read)) {
		emit(Row{"type_name": name, "field_names": userType.Fields, "field_types": cqltype.Names(userType.Elems)})
	}
}

func optionRow(table *schema.Table) Row {
	values := Row{"id": table.UUID, "read_repair_chance": 0.0, "dclocal_read_repair_chance": 0.0}
	for _, option := range schema.TableOptions {
		switch value := table.Option(option.Name); option.Kind {
		case cqltype.KindMap:
			values[option.Name] = value.Map
		case cqltype.KindBoolean:
			values[option.Name] = value.Text == "true"
		case cqltype.KindInt:
			values[option.Name], _ = strconv.Atoi(value.Text)
		case cqltype.KindDouble:
			values[option.Name], _ = strconv.ParseFloat(value.Text, 64)
		default:
			values[option.Name] = value.Text
		}
	}
	// Cassandra leaves these null at their defaults, and drivers then leave them out of the CQL that they export.
	for _, name := range []string{"allow_auto_snapshot", "cdc", "incremental_backups", "memtable"} {
		if _, set := table.Options[name]; !set {
			delete(values, name)
		}
	}
	return values
}

func tableRow(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	if table.View != nil {
		return
	}
	flags := []string{"compound"}
	if table.IsCounter() {
		flags = append(flags, "counter")
	}
	emit(optionRow(table).with(Row{"flags": flags}))
}

func viewRow(keyspace *schema.Keyspace, view *schema.Table, emit func(Row)) {
	if view.View == nil {
		return
	}
	base := keyspace.TableByID(view.View.Base)
	emit(optionRow(view).with(Row{
		"base_table_id": base.UUID, "base_table_name": base.Name,
		"include_all_columns": view.View.AllColumns, "where_clause": view.View.Where,
	}))
}

func columnRows(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	for _, column := range table.Columns {
		position, order := -1, "none"
		switch column.Kind {
		case schema.PartitionKey:
			position = column.Ordinal
		case schema.Clustering:
			if position, order = column.Ordinal-table.PartitionKeySize, "asc"; column.Descending {
				order = "desc"
			}
		}
		emit(Row{
			"column_name": column.Name, "column_name_bytes": column.Name, "clustering_order": order,
			"kind": column.Kind.String(), "position": position, "type": column.Type.String(),
		})
	}
}

func maskRows(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	for _, column := range table.Columns {
		mask := column.Mask
		if mask == nil {
			continue
		}
		nulls, values := make([]bool, len(mask.Args)), make([]string, len(mask.Args))
		for i, arg := range mask.Args {
			if nulls[i] = arg == nil; arg != nil {
				values[i] = mask.ArgTypes[i].Format(arg)
			}
		}
		emit(Row{
			"column_name": column.Name, "function_keyspace": "system", "function_name": mask.Function,
			"function_argument_types": cqltype.Names(mask.ArgTypes), "function_argument_values": values, "function_argument_nulls": nulls,
		})
	}
}

func droppedRows(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	for _, column := range table.Dropped {
		emit(Row{
			"column_name": column.Name, "dropped_time": time.UnixMicro(column.DroppedAtMicros),
			"kind": column.Kind.String(), "type": column.Type.String(),
		})
	}
}

func indexRows(_ *schema.Keyspace, table *schema.Table, emit func(Row)) {
	for _, index := range table.Indexes {
		kind, options := "COMPOSITES", map[string]string{"target": index.TargetCQL(table)}
		if maps.Copy(options, index.Options); index.SAI {
			kind, options["class_name"] = "CUSTOM", index.Class
		}
		emit(Row{"index_name": index.Name, "kind": kind, "options": options})
	}
}
