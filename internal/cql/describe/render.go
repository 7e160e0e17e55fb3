package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	indent = "\n    "
	and    = indent + "AND "
)

// virtualCQL puts the definition of something that cannot be created in a comment.
func virtualCQL(noun, name, structure string) string {
	return fmt.Sprintf("/*\nWarning: %s %s is a virtual %s and cannot be recreated with CQL.\n"+
		"Structure, for reference:\nVIRTUAL %s\n*/", noun, name, strings.ToLower(noun), structure)
}

func keyspaceCQL(keyspace *schema.Keyspace) string {
	name := cqltype.QuoteName(keyspace.Name)
	if keyspace.Virtual {
		return virtualCQL("Keyspace", name, "KEYSPACE "+name+";")
	}
	class, options := keyspace.Strategy()
	replication := append([]string{"'class': '" + class + "'"}, entries(options)...)
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {%s}  AND durable_writes = %t;",
		name, strings.Join(replication, ", "), keyspace.DurableWrites)
}

func entries(options map[string]string) []string {
	var written []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		written = append(written, cqltype.QuoteString(name)+": "+cqltype.QuoteString(options[name]))
	}
	return written
}

func mapCQL(options map[string]string) string {
	return "{" + strings.Join(entries(options), ", ") + "}"
}

func typeCQL(t *cqltype.Type) string {
	fields := make([]string, len(t.Fields))
	for i, name := range t.Fields {
		fields[i] = cqltype.QuoteName(name) + " " + t.Elems[i].String()
	}
	return fmt.Sprintf("CREATE TYPE %s.%s %s;", cqltype.QuoteName(t.Keyspace), cqltype.QuoteName(t.Name), body(fields))
}

func body(lines []string) string { return "(" + indent + strings.Join(lines, ","+indent) + "\n)" }

// tableCQL with internals also replays the drops of columns: it creates them as they were, and drops them again.
func tableCQL(table *schema.Table, internals bool) string {
	if table.Engine != nil {
		return engineTableCQL(table)
	}
	var dropped []schema.DroppedColumn
	if internals {
		dropped = table.Dropped
	}
	var lines []string
	for _, column := range declarationOrder(table) {
		if !slices.ContainsFunc(dropped, func(old schema.DroppedColumn) bool { return old.Name == column.Name && !column.IsKey() }) {
			lines = append(lines, columnCQL(column))
		}
	}
	var replay strings.Builder
	for _, old := range dropped {
		returned := table.Column(old.Name)
		if returned != nil && returned.IsKey() {
			continue
		}
		lines = append(lines, columnCQL(&schema.Column{Name: old.Name, Type: old.Type, Kind: old.Kind}))
		fmt.Fprintf(&replay, "\nALTER TABLE %s DROP %s USING TIMESTAMP %d;", table, cqltype.QuoteName(old.Name), old.DroppedAtMicros)
		if returned != nil {
			fmt.Fprintf(&replay, "\nALTER TABLE %s ADD %s;", table, columnCQL(returned))
		}
	}
	if len(table.PrimaryKey()) == 1 {
		lines[0] += " PRIMARY KEY"
	} else {
		lines = append(lines, primaryKeyCQL(table))
	}
	definition := fmt.Sprintf("TABLE %s %s WITH %s;", table, body(lines), optionsCQL(table, internals))
	if table.Virtual {
		return virtualCQL("Table", table.String(), definition)
	}
	return "CREATE " + definition + replay.String()
}

// declarationOrder differs from that of SELECT * in that multi-cell columns follow the others of their kind.
func declarationOrder(table *schema.Table) []*schema.Column {
	rank := func(column *schema.Column) int {
		if column.Type.IsMultiCell() {
			return 2*int(column.Kind) + 1
		}
		return 2 * int(column.Kind)
	}
	return slices.SortedStableFunc(slices.Values(table.Columns), func(a, b *schema.Column) int { return cmp.Compare(rank(a), rank(b)) })
}

func columnCQL(column *schema.Column) string {
	text := cqltype.QuoteName(column.Name) + " " + column.Type.String()
	if column.Kind == schema.Static {
		text += " static"
	}
	if mask := column.Mask; mask != nil {
		args := make([]string, len(mask.Args))
		for i, arg := range mask.Args {
			args[i] = mask.ArgTypes[i].Literal(arg)
		}
		text += " MASKED WITH system." + mask.Function + "(" + strings.Join(args, ", ") + ")"
	}
	return text
}

func names(columns []*schema.Column) string {
	quoted := schema.ColumnNames(columns)
	for i, name := range quoted {
		quoted[i] = cqltype.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}

func primaryKeyCQL(table *schema.Table) string {
	key := names(table.PartitionKey())
	if table.PartitionKeySize > 1 {
		key = "(" + key + ")"
	}
	if table.ClusteringSize > 0 {
		key += ", " + names(table.Clustering())
	}
	return "PRIMARY KEY (" + key + ")"
}

func optionsCQL(table *schema.Table, internals bool) string {
	var options, order []string
	if internals {
		options = append(options, "ID = "+table.UUID.String())
	}
	for _, column := range table.Clustering() {
		direction := " ASC"
		if column.Descending {
			direction = " DESC"
		}
		order = append(order, cqltype.QuoteName(column.Name)+direction)
	}
	if len(order) > 0 {
		options = append(options, "CLUSTERING ORDER BY ("+strings.Join(order, ", ")+")")
	}
	for _, option := range schema.TableOptions {
		if table.Virtual && option.Name != "comment" || table.View != nil && option.Name == "default_time_to_live" {
			continue
		}
		value := table.Option(option.Name)
		switch option.Kind {
		case cqltype.KindMap:
			value.Text = mapCQL(value.Map)
		case cqltype.KindText:
			value.Text = cqltype.QuoteString(value.Text)
		}
		options = append(options, option.Name+" = "+value.Text)
	}
	return strings.Join(options, and)
}

func indexCQL(table *schema.Table, index *schema.Index) string {
	text := fmt.Sprintf("INDEX %s ON %s (%s)", cqltype.QuoteName(index.Name), table, index.TargetCQL(table))
	if index.SAI {
		text = "CUSTOM " + text + " USING " + cqltype.QuoteString(index.Class)
	}
	if len(index.Options) > 0 {
		text += " WITH OPTIONS = " + mapCQL(index.Options)
	}
	return "CREATE " + text + ";"
}

func viewCQL(all *schema.Schema, base, view *schema.Table, internals bool) string {
	switch definition := view.View; {
	case definition.GlobalIndex:
		target := names(view.PartitionKey())
		if view.Columns[0].Type.IsCollection() {
			target = "full(" + target + ")"
		}
		return fmt.Sprintf("CREATE GLOBAL INDEX %s ON %s (%s);", cqltype.QuoteName(view.Name), base, target)
	case definition.HasTarget():
		return fmt.Sprintf("CREATE MATERIALIZED VIEW %s TO %s AS %s;", view, all.Resolve(*definition.Query.Target), definition.Query.Text)
	case definition.Query != nil:
		return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s;", view, definition.Query.Text)
	}
	selected := "*"
	if !view.View.AllColumns {
		selected = names(view.Columns)
	}
	clauses := []string{"CREATE MATERIALIZED VIEW " + view.String() + " AS", "SELECT " + selected, "FROM " + base.String(),
		"WHERE " + view.View.Where, primaryKeyCQL(view)}
	return strings.Join(clauses, indent) + "\n WITH " + optionsCQL(view, internals) + ";"
}
