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
func Cast(value Node, typeName string) Node {
	target := Node{"class": "TYPE", "type": "TYPE", "type_name": typeName, "qualified_name": Node{"path": List(typeName)}}
	return Node{"class": "CAST", "type": "OPERATOR_CAST", "child": value, "type_expr": target}
}

// As gives a node an alias and returns it.
func (n Node) As(alias string) Node {
	n["alias"] = alias
	return n
}
