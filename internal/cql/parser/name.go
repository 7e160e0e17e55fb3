package parser

import "github.com/mantodb/manto/internal/cql/ast"

// TableName parses the name of a table, with or without its keyspace.
func TableName(text string) (ast.Name, error) { return parse(text, (*parser).tableName) }
