package plan

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/tree"
)

var (
	queryNodes = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
	// tableFunctions make rows of their arguments alone. Others read files, DuckDB's catalog, or tables named in strings.
	tableFunctions = []string{
		"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree", "pg_timezone_names", "duckdb_keywords",
	}
	// forbiddenFunctions see or change the worker's own state.
	forbiddenFunctions = []string{
		"current_setting", "getvariable", "json_serialize_plan", "current_query", "stats", "write_log", "nextval", "currval", "setval",
		"get_block_size", "pg_get_viewdef", "pg_get_constraintdef", "format_type",
	}
)

// permit refuses a node that would do more than compute on the tables that the query names.
func permit(n tree.Node) error {
	switch kind := n.Type(); {
	case strings.HasSuffix(kind, "_NODE") && !slices.Contains(queryNodes, kind):
		return cqlerr.Statef("0A000", "a query cannot hold a statement that writes")
	case kind == "SHOW_REF" && n.Child("query") == nil:
		return cqlerr.Statef("0A000", "SHOW cannot be used as a query")
	case kind == "TABLE_FUNCTION" && !slices.Contains(tableFunctions, n.Child("function").Name()):
		return refuseFunction(n.Child("function").Name(), "Those that can stand in FROM are "+strings.Join(tableFunctions, ", "))
	case n.Class() == "FUNCTION" && slices.Contains(forbiddenFunctions, n.Name()):
		return refuseFunction(n.Name(), "SQL cannot reach the settings or the catalog of its worker")
	}
	return nil
}

func refuseFunction(name, advice string) error {
	return cqlerr.New(cqlerr.Unauthorized, "The function %s is not available. %s", name, advice)
}
