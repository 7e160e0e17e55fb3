package tree

import "strconv"

// Column returns a reference to a column.
func Column(path ...string) Node {
	return Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": List(path...)}
}

func constant(kind, text string) Node {
	return Node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": Node{"kind": kind, "text": text}}
}

// String returns a string literal.
func String(text string) Node { return constant("STRING", text) }

// Integer returns an integer literal.
func Integer(value int64) Node { return constant("INTEGER", strconv.FormatInt(value, 10)) }

// Call returns a call of a function.
func Call(function string, arguments ...Node) Node {
	wrapped := make([]any, len(arguments))
	for i, argument := range arguments {
		wrapped[i] = Node{"expression": argument}
	}
	return Node{
		"class": "FUNCTION", "type": "FUNCTION", "function_name": function, "qualified_name": Node{"path": List(function)},
		"order_bys": Node{"type": "ORDER_MODIFIER"}, "arguments": wrapped,
	}
}

// Cast returns a cast to a type that has no parameters, such as BIGINT.
func Cast(value Node, typeName string) Node { return CastTo(value, TypeName(typeName)) }

// As gives a node an alias and returns it.
func (n Node) As(alias string) Node {
	n["alias"] = alias
	return n
}

// Null returns the literal NULL.
func Null() Node { return constant("NULL_LITERAL", "") }

// TypeName returns a type for CastTo, such as DECIMAL with two Integer parameters, or "list" with a TypeName.
func TypeName(name string, parameters ...Node) Node {
	return Node{
		"class": "TYPE", "type": "TYPE", "type_name": name, "qualified_name": Node{"path": List(name)}, "children": List(parameters...),
	}
}

// CastTo returns a cast.
func CastTo(value, typeName Node) Node {
	return Node{"class": "CAST", "type": "OPERATOR_CAST", "child": value, "type_expr": typeName}
}

// Infix returns an arithmetic or other operator that DuckDB treats as a function, such as + or ||.
func Infix(left Node, operator string, right Node) Node {
	call := Call(operator, left, right)
	call["is_operator"] = true
	return call
}

// Compare returns a comparison of the given type, such as COMPARE_EQUAL.
func Compare(left Node, comparison string, right Node) Node {
	return Node{"class": "COMPARISON", "type": comparison, "left": left, "right": right}
}

// Operator returns an operator of the given type, such as COMPARE_IN or OPERATOR_COALESCE.
func Operator(operator string, operands ...Node) Node {
	return Node{"class": "OPERATOR", "type": operator, "children": List(operands...)}
}

// Case returns CASE WHEN condition THEN then ELSE otherwise END.
func Case(condition, then, otherwise Node) Node {
	check := Node{"when_expr": condition, "then_expr": then}
	return Node{"class": "CASE", "type": "CASE_EXPR", "case_checks": List(check), "else_expr": otherwise}
}

// And joins conditions. Of none it makes nil.
func And(conditions ...Node) Node {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return Node{"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": List(conditions...)}
}

// Conjuncts is the inverse of And.
func (n Node) Conjuncts() (conditions []Node) {
	if n == nil {
		return nil
	} else if n.Type() != "CONJUNCTION_AND" {
		return []Node{n}
	}
	for _, child := range n.Children("children") {
		conditions = append(conditions, child.Conjuncts()...)
	}
	return conditions
}

// Table returns a reference to a table.
func Table(path ...string) Node {
	table := Node{"type": "BASE_TABLE", "table_name": path[len(path)-1], "qualified_name": Node{"path": List(path...)}}
	if len(path) > 1 {
		table["schema_name"] = path[len(path)-2]
	}
	return table
}

// TableFunction returns a reference to the rows of a Call.
func TableFunction(call Node) Node {
	return Node{"type": "TABLE_FUNCTION", "function": call, "with_ordinality": "WITHOUT_ORDINALITY"}
}

// Subquery returns a reference to the rows of a statement.
func Subquery(statement Node) Node { return Node{"type": "SUBQUERY", "subquery": statement} }

// Select returns a statement. from and where may be nil.
func Select(list []Node, from, where Node) Node {
	if from == nil {
		from = Node{"type": "EMPTY"}
	}
	query := Node{"type": "SELECT_NODE", "cte_map": Node{}, "from_table": from, "aggregate_handling": "STANDARD_HANDLING"}
	if query["select_list"] = List(list...); where != nil {
		query["where_clause"] = where
	}
	return Node{"node": query}
}
