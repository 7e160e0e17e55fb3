package migrate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/source"
)

var textMap = cqltype.MapOf(cqltype.Text, cqltype.Text)

// copySchema creates what is missing, and returns the tables whose rows are to be copied.
func (m *migration) copySchema(ctx context.Context) ([]*schema.Table, error) {
	create, err := m.keyspaceStatement(ctx)
	if err != nil {
		return nil, err
	}
	keyspace, types, err := m.from.Keyspace(ctx, m.From.Keyspace)
	if err != nil {
		return nil, err
	}
	statements := []string{create}
	for _, userType := range types {
		statements = append(statements, typeStatement(userType))
	}
	tables, creates, err := m.tableStatements(ctx, keyspace)
	if err != nil {
		return nil, err
	}
	for _, statement := range append(statements, creates...) {
		if err := m.to.Exec(ctx, statement); err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	if err := m.checkTarget(ctx, tables); err != nil {
		return nil, err
	}
	return tables, m.copyDerived(ctx, keyspace)
}

// catalog reads the keyspace's rows of a table in system_schema.
func (m *migration) catalog(ctx context.Context, table, columns string) ([][][]byte, error) {
	return m.from.All(ctx, "SELECT "+columns+" FROM system_schema."+table+" WHERE keyspace_name = ?", []byte(m.From.Keyspace))
}

// keyspaceStatement keeps the highest replication factor. The datacenters have other names here.
func (m *migration) keyspaceStatement(ctx context.Context) (string, error) {
	rows, err := m.catalog(ctx, "keyspaces", "replication")
	if err != nil {
		return "", err
	} else if len(rows) == 0 {
		return "", fmt.Errorf("the source has no keyspace %q", m.From.Keyspace)
	}
	factor := 1
	for _, value := range textMap.Entries(rows[0][0]) {
		if number, err := strconv.Atoi(string(value)); err == nil {
			factor = max(factor, number)
		}
	}
	return fmt.Sprintf("CREATE KEYSPACE IF NOT EXISTS %s WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': %d}",
		cqltype.QuoteName(m.From.Keyspace), factor), nil
}

func typeStatement(t *cqltype.Type) string {
	fields := make([]string, len(t.Fields))
	for i, name := range t.Fields {
		fields[i] = cqltype.QuoteName(name) + " " + t.Elems[i].String()
	}
	return fmt.Sprintf("CREATE TYPE IF NOT EXISTS %s.%s (%s)",
		cqltype.QuoteName(t.Keyspace), cqltype.QuoteName(t.Name), strings.Join(fields, ", "))
}

func (m *migration) tableStatements(ctx context.Context, keyspace *schema.Keyspace) ([]*schema.Table, []string, error) {
	var tables []*schema.Table
	var statements []string
	rows, err := m.catalog(ctx, "tables", "table_name, comment, default_time_to_live, gc_grace_seconds")
	if err != nil {
		return nil, nil, err
	}
	for _, row := range rows {
		table := keyspace.Tables[string(row[0])]
		if table == nil || !m.wants(table.Name) {
			continue
		}
		var definitions strings.Builder
		for _, column := range table.Columns {
			fmt.Fprintf(&definitions, "%s %s", cqltype.QuoteName(column.Name), column.Type)
			if column.Kind == schema.Static {
				definitions.WriteString(" STATIC")
			}
			definitions.WriteString(", ")
		}
		table.DefaultTTL, tables = int32(cqltype.DecodeInt(row[2])), append(tables, table)
		statements = append(statements, fmt.Sprintf(
			"CREATE TABLE IF NOT EXISTS %s (%s%s) WITH %scomment = %s AND default_time_to_live = %d AND gc_grace_seconds = %d",
			table, &definitions,
			primaryKey(table), clusteringOrder(table), cqltype.QuoteString(string(row[1])), table.DefaultTTL, cqltype.DecodeInt(row[3])))
	}
	for _, name := range m.Tables {
		if !slices.ContainsFunc(tables, func(table *schema.Table) bool { return table.Name == name }) {
			return nil, nil, fmt.Errorf("the source has no table %s.%s", keyspace.Name, name)
		}
	}
	return tables, statements, nil
}

func primaryKey(table *schema.Table) string {
	key := "(" + source.ColumnList(table.PartitionKey(), ", ") + ")"
	if table.ClusteringSize > 0 {
		key += ", " + source.ColumnList(table.Clustering(), ", ")
	}
	return "PRIMARY KEY (" + key + ")"
}

// clusteringOrder ends in AND, unless it is empty.
func clusteringOrder(table *schema.Table) string {
	var orders []string
	for _, column := range table.Clustering() {
		orders = append(orders, cqltype.QuoteName(column.Name)+map[bool]string{false: " ASC", true: " DESC"}[column.Descending])
	}
	if orders == nil {
		return ""
	}
	return "CLUSTERING ORDER BY (" + strings.Join(orders, ", ") + ") AND "
}

// checkTarget refuses a table that existed before with another shape, since values are copied as bytes.
func (m *migration) checkTarget(ctx context.Context, tables []*schema.Table) error {
	target, _, err := m.to.Keyspace(ctx, m.From.Keyspace)
	if err != nil {
		return err
	}
	for _, table := range tables {
		made := target.Tables[table.Name]
		if made == nil || primaryKey(made) != primaryKey(table) || clusteringOrder(made) != clusteringOrder(table) {
			return fmt.Errorf("%s exists in the target with another primary key", table)
		}
		for _, column := range table.Columns {
			if other := made.Column(column.Name); other == nil || other.Kind != column.Kind || !other.Type.Equal(column.Type) {
				return fmt.Errorf("%s exists in the target without the column %s of type %s", table, column.Name, column.Type)
			}
		}
	}
	return nil
}

// copyDerived creates indexes and materialized views, which fill themselves. One that Manto refuses is reported and left out.
func (m *migration) copyDerived(ctx context.Context, keyspace *schema.Keyspace) error {
	indexes, err := m.catalog(ctx, "indexes", "table_name, index_name, options")
	if err != nil {
		return err
	}
	views, err := m.catalog(ctx, "views", "base_table_name, view_name, where_clause")
	if err != nil {
		return err
	}
	for i, row := range slices.Concat(indexes, views) {
		base, view := keyspace.Tables[string(row[0])], keyspace.Tables[string(row[1])]
		var statement string
		switch {
		case base == nil || !m.wants(base.Name):
			continue
		case i < len(indexes):
			statement = indexStatement(base, string(row[1]), row[2])
		case view != nil:
			statement = fmt.Sprintf("CREATE MATERIALIZED VIEW IF NOT EXISTS %s AS SELECT %s FROM %s WHERE %s %s WITH %scomment = ''",
				view, source.ColumnList(view.Columns, ", "), base, row[2], primaryKey(view), clusteringOrder(view))
		}
		if err := m.to.Exec(ctx, statement); err != nil {
			fmt.Fprintf(m.Out, "left out %s.%s: %v\n", keyspace.Name, row[1], err)
		}
	}
	return ctx.Err()
}

func indexStatement(table *schema.Table, name string, storedOptions []byte) string {
	var target, class string
	var options []string
	for key, value := range textMap.Entries(storedOptions) {
		switch string(key) {
		case "target":
			target = string(value)
		case "class_name":
			class = string(value)
		default:
			options = append(options, cqltype.QuoteString(string(key))+": "+cqltype.QuoteString(string(value)))
		}
	}
	subject := fmt.Sprintf("INDEX IF NOT EXISTS %s ON %s (%s)", cqltype.QuoteName(name), table, target)
	if class == "" {
		return "CREATE " + subject
	}
	return fmt.Sprintf("CREATE CUSTOM %s USING %s WITH OPTIONS = {%s}", subject, cqltype.QuoteString(class), strings.Join(options, ", "))
}
