package describe

import (
	"fmt"
	"slices"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// engineTableCQL prints a table that was created with an ENGINE clause, and the columns that it has gained since.
func engineTableCQL(table *schema.Table) string {
	var lines []string
	for _, field := range table.Engine.Fields {
		if column := table.ColumnByID(field.Column); column != nil {
			lines = append(lines, cqltype.QuoteName(column.Name)+" "+field.Declared)
		}
	}
	for _, column := range table.Columns {
		declared := slices.ContainsFunc(table.Engine.Fields, func(field schema.Field) bool { return field.Column == column.ID })
		if !declared && !column.IsKey() && !table.IsStream() {
			lines = append(lines, columnCQL(column))
		}
	}
	return fmt.Sprintf("CREATE TABLE %s %s %s;", table, body(lines), table.Engine.Clause)
}
