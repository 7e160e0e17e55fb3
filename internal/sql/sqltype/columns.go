package sqltype

import "github.com/mantodb/manto/internal/schema"

// ColumnsOf describes columns of a table.
func ColumnsOf(columns []*schema.Column) []Column {
	described := make([]Column, len(columns))
	for i, column := range columns {
		described[i] = Column{Name: column.Name, Type: column.Type}
	}
	return described
}
