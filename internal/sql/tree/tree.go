// Package tree reads and rewrites the syntax trees of SELECT statements.
//
// A tree is DuckDB's own, as `SELECT json_serialize_sql('...', skip_null := true, skip_empty := true)` prints it. The root
// is a statement, whose "node" is a SELECT_NODE, SET_OPERATION_NODE or the like. An expression has a "class"; a table
// reference has only a "type". Trees are plain maps: whoever changes one must own it, or Clone it first.
package tree

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Node is an object of the tree. Its values are Nodes, []any, strings, bools and json.Numbers.
type Node map[string]any

// Decode reads a tree from JSON.
func Decode(data []byte) (Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var root map[string]any
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	return Node(root).Clone(), nil
}

// Clone returns a deep copy.
func (n Node) Clone() Node {
	if n == nil {
		return nil
	}
	copied := make(Node, len(n))
	for key, value := range n {
		copied[key] = clone(value)
	}
	return copied
}

func clone(value any) any {
	switch value := value.(type) {
	case Node:
		return value.Clone()
	case map[string]any:
		return Node(value).Clone()
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = clone(item)
		}
		return copied
	}
	return value
}

// Class returns an expression's class, such as COLUMN_REF, FUNCTION or CAST. Other nodes have none.
func (n Node) Class() string { return n.Text("class") }

// Type returns a node's type, such as SELECT_NODE, BASE_TABLE or COMPARE_EQUAL.
func (n Node) Type() string { return n.Text("type") }

// Text returns a string field, or "".
func (n Node) Text(key string) string {
	text, _ := n[key].(string)
	return text
}

// Flag returns a boolean field, or false.
func (n Node) Flag(key string) bool {
	flag, _ := n[key].(bool)
	return flag
}

// Child returns an object field, or nil, on which all reading methods work.
func (n Node) Child(key string) Node {
	child, _ := n[key].(Node)
	return child
}

// Children returns the objects in a list field.
func (n Node) Children(key string) []Node { return items[Node](n, key) }

// Texts returns the strings in a list field.
func (n Node) Texts(key string) []string { return items[string](n, key) }

func items[T any](n Node, key string) []T {
	list, _ := n[key].([]any)
	found := make([]T, 0, len(list))
	for _, item := range list {
		if typed, ok := item.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// List converts a slice to the form in which a field holds it.
func List[T Node | string](values ...T) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = value
	}
	return list
}

// Replace turns n into other, in place. It keeps n's alias, if it has one. other may contain a Shallow copy of n.
func (n Node) Replace(other Node) {
	alias, fields := n.Text("alias"), other.Shallow()
	clear(n)
	maps.Copy(n, fields)
	if alias != "" {
		n["alias"] = alias
	}
}

// Shallow returns a copy that shares n's children and has no alias: what a replacement of n wraps.
func (n Node) Shallow() Node {
	copied := maps.Clone(n)
	if n.Class() != "" {
		delete(copied, "alias")
	}
	return copied
}

// Each calls visit on the nodes directly under n, in a fixed order.
func (n Node) Each(visit func(Node)) {
	keys := make([]string, 0, 8)
	for key, value := range n {
		switch value.(type) {
		case Node, []any:
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		each(n[key], visit)
	}
}

func each(value any, visit func(Node)) {
	switch value := value.(type) {
	case Node:
		visit(value)
	case []any:
		for _, item := range value {
			each(item, visit)
		}
	}
}

// Walk visits n and then, if visit returns true, what is under it by then.
func (n Node) Walk(visit func(Node) bool) {
	if n != nil && visit(n) {
		n.Each(func(child Node) { child.Walk(visit) })
	}
}

// Any reports whether n, or a node under it, matches.
func (n Node) Any(match func(Node) bool) (found bool) {
	n.Walk(func(node Node) bool {
		found = found || match(node)
		return !found
	})
	return found
}

// Literal returns the kind (STRING, INTEGER, NUMERIC, BOOLEAN...) and the text of a constant. Other nodes have neither.
func (n Node) Literal() (kind, text string) {
	return n.Child("literal").Text("kind"), n.Child("literal").Text("text")
}

// Rewrite visits the nodes bottom-up, so it never sees what visit puts in a node's place. It stops at the first error.
func (n Node) Rewrite(visit func(Node) error) (err error) {
	n.Each(func(child Node) {
		if err == nil {
			err = child.Rewrite(visit)
		}
	})
	if err != nil {
		return err
	}
	return visit(n)
}

// Path returns the parts of the name of a column, function, type or table, as they were written.
func (n Node) Path() []string {
	if n.Class() == "COLUMN_REF" {
		return n.Texts("column_names")
	}
	return n.Child("qualified_name").Texts("path")
}

// Name returns the last part of Path in lower case, or "".
func (n Node) Name() string {
	path := n.Path()
	if len(path) == 0 {
		return ""
	}
	return strings.ToLower(path[len(path)-1])
}

// Arguments returns the arguments of a function call.
func (n Node) Arguments() []Node {
	arguments := n.Children("arguments")
	for i, argument := range arguments {
		arguments[i] = argument.Child("expression")
	}
	return arguments
}
