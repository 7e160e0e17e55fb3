package query

import (
	"strings"

	"github.com/mantodb/manto/internal/cql/restrict"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// masks decides whether a role sees a table's masked columns as they are.
type masks struct {
	// guarded is the table whose permissions count: a view's base table.
	guarded *schema.Table
	// restricted names the masked columns in the WHERE clause, through which their values could be guessed.
	restricted []string
}

// newMasks returns nil if the table has no masked column.
func newMasks(table, guarded *schema.Table, where *restrict.Where) (m *masks) {
	for _, column := range table.Columns {
		if column.Mask != nil && m == nil {
			m = &masks{guarded: guarded}
		}
		if column.Mask != nil && where.Restricts(column) {
			m.restricted = append(m.restricted, column.Name)
		}
	}
	return m
}

// apply reports whether the request's role gets masked values, or refuses it.
func (m *masks) apply(req *statement.Request) (bool, error) {
	allowed := func(permission schema.Permission) bool {
		return req.Allowed(schema.Access{Permission: permission, Keyspace: m.guarded.Keyspace, Table: m.guarded.Name})
	}
	switch {
	case m == nil || req.Allowed == nil || allowed(schema.Unmask):
		return false, nil
	case len(m.restricted) > 0 && !allowed(schema.SelectMasked):
		return true, cqlerr.New(cqlerr.Unauthorized, "User %s has no UNMASK nor SELECT_MASKED permission on table %s, "+
			"cannot query masked columns [%s]", req.Role, m.guarded, strings.Join(m.restricted, ", "))
	}
	return true, nil
}
