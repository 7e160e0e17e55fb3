package modify

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

// condition is one part of an IF clause. IF EXISTS and IF NOT EXISTS have only the operator.
type condition struct {
	operator row.Operator
	written  ast.Operator
	column   *schema.Column
	// element, if set, gives a map's key or the index of an element or field.
	element *term.Term
	// operands has one term, unless the operator is In.
	operands *term.List
}

var operators = map[ast.Operator]row.Operator{
	ast.Equal: row.Equal, ast.NotEqual: row.NotEqual, ast.In: row.In, ast.Contains: row.Contains, ast.ContainsKey: row.ContainsKey,
	ast.Less: row.Less, ast.LessOrEqual: row.LessOrEqual, ast.Greater: row.Greater, ast.GreaterOrEqual: row.GreaterOrEqual,
}

func (c *condition) isSlice() bool { return c.operator >= row.Less && c.operator <= row.GreaterOrEqual }

func (s *Statement) bindConditions(parsed []ast.Condition, ifExists bool, terms *term.Binder) error {
	if ifExists {
		s.conditions = []condition{{operator: row.Exists}}
	}
	if len(parsed) > 0 && s.using.timestamp != nil {
		return cqlerr.Invalidf("Cannot provide custom timestamp for conditional updates")
	}
	for _, each := range parsed {
		column, err := s.table.LookupColumn(each.Column)
		if err != nil {
			return err
		}
		bound := condition{operator: operators[each.Op], written: each.Op, column: column}
		if err := bound.bind(each, terms); err != nil {
			return err
		}
		if column.IsKey() {
			return cqlerr.Invalidf("PRIMARY KEY column '%s' cannot have IF conditions", column.Name)
		}
		s.conditions = append(s.conditions, bound)
	}
	return nil
}

func (c *condition) bind(parsed ast.Condition, terms *term.Binder) error {
	to, err := c.bindTarget(parsed.Target, terms)
	switch {
	case err != nil:
		return err
	case c.isSlice() && to.Type.Contains(cqltype.KindDuration):
		return c.refuseDurations(to.Type)
	case c.operator == row.In:
		c.operands, err = terms.BindList(parsed.Value, parsed.Values, to)
		return err
	case c.operator == row.ContainsKey && to.Type.Kind != cqltype.KindMap:
		return cqlerr.Invalidf("Cannot use CONTAINS KEY on non-map column %s", to.Name)
	case c.operator == row.Contains && !to.Type.IsCollection():
		return cqlerr.Invalidf("Cannot use CONTAINS on non-collection column %s", to.Name)
	case c.operator == row.ContainsKey:
		to = to.Key()
	case c.operator == row.Contains:
		to = to.Value()
	}
	c.operands, err = terms.BindList(nil, []ast.Expr{parsed.Value}, to)
	return err
}

// bindTarget returns the receiver of what the condition compares with.
func (c *condition) bindTarget(target ast.Target, terms *term.Binder) (to term.Receiver, err error) {
	t, name := c.column.Type, c.column.Name
	to = term.For(c.column)
	switch field := t.FieldIndex(target.Field); {
	case t.Kind == cqltype.KindCounter:
		err = cqlerr.Invalidf("Conditions on counters are not supported")
	case target.Key != nil && !t.IsCollection():
		err = cqlerr.Invalidf("Invalid element access syntax for non-collection column %s", name)
	case target.Key != nil && t.Kind == cqltype.KindSet:
		err = cqlerr.Invalidf("Invalid element access syntax for set column %s", name)
	case target.Key != nil:
		c.element, err = terms.Bind(target.Key, selectorOf(c.column))
		to = to.Value()
	case target.Field != "" && field < 0:
		err = cqlerr.Invalidf("Unknown field %s for column %s", target.Field, name)
	case target.Field != "":
		c.element, to = term.Constant(cqltype.Int, cqltype.EncodeInt(int32(field))), to.Part(field)
	}
	return to, err
}

func (c *condition) refuseDurations(t *cqltype.Type) error {
	switch {
	case t.IsCollection():
		return cqlerr.Invalidf("Slice conditions are not supported on collections containing durations")
	case t.Kind == cqltype.KindTuple:
		return cqlerr.Invalidf("Slice conditions are not supported on tuples containing durations")
	case t.Kind == cqltype.KindUser:
		return cqlerr.Invalidf("Slice conditions are not supported on UDTs containing durations")
	}
	return cqlerr.Invalidf("Slice conditions ( %s ) are not supported on durations", c.written)
}

func (s *Statement) checkSingleRow() error {
	what := "deletions"
	if s.verb == update {
		what = "updates"
	}
	if s.where.KeyHasIN() {
		return cqlerr.Invalidf("IN on the partition key is not supported with conditional %s", what)
	}
	if s.where.ClusteringHasIN() {
		return cqlerr.Invalidf("IN on the clustering key columns is not supported with conditional %s", what)
	}
	return nil
}

func (s *Statement) addConditions(w *row.Write, req *statement.Request, rows pickedRows) error {
	var clustering [][]byte
	for _, picked := range rows.clusterings {
		for _, value := range picked {
			clustering = append(clustering, bytes.Clone(value))
		}
	}
	for _, each := range s.conditions {
		bound, err := each.eval(req)
		if err != nil {
			return err
		}
		if each.column == nil || each.column.Kind != schema.Static {
			bound.Clustering = clustering
		}
		w.Conditions = append(w.Conditions, bound)
	}
	return nil
}

func (c *condition) eval(req *statement.Request) (row.Condition, error) {
	bound := row.Condition{Operator: c.operator}
	if c.column == nil {
		return bound, nil
	}
	values, missing, err := c.operands.Eval(nil, req)
	switch {
	case err != nil:
		return bound, err
	case missing == term.NullList:
		return bound, cqlerr.Invalidf("Invalid null list in IN condition")
	case missing == term.UnsetList || missing == term.UnsetItem && c.operator != row.In:
		return bound, errUnsetCondition
	}
	bound.Column, bound.Values = c.column.ID, values
	if c.element != nil {
		if bound.Element, err = c.evalElement(req); err != nil {
			return bound, err
		}
	}
	if c.operator == row.Equal || c.operator == row.NotEqual || c.operator == row.In {
		return bound, nil
	}
	if values[0] == nil {
		return bound, cqlerr.Invalidf(`Invalid comparison with null for operator "%s"`, c.written)
	}
	if t := c.column.Type; c.isSlice() && c.element == nil && t.IsCollection() && t.IsMultiCell() && t.Len(values[0]) == 0 {
		return bound, cqlerr.Invalidf(`Invalid comparison with an empty %s for operator "%s"`, t.Kind, c.written)
	}
	return bound, nil
}

var errUnsetCondition = cqlerr.Invalidf("Invalid 'unset' value in condition")

func (c *condition) evalElement(req *statement.Request) ([]byte, error) {
	element, unset, err := c.element.Eval(req)
	switch {
	case err != nil:
	case unset:
		err = errUnsetCondition
	case element == nil:
		err = cqlerr.Invalidf("Invalid null value for %s element access", c.column.Type.Kind)
	}
	return element, err
}

// checkMixture refuses a batch that tests one row in two different manners.
func checkMixture(conditions []row.Condition, table *schema.Table) error {
	manners := map[string]row.Operator{}
	for _, each := range conditions {
		key, manner := string(row.AppendClustering(nil, table, each.Clustering)), min(each.Operator, row.Equal)
		switch earlier, seen := manners[key]; {
		case !seen || earlier == manner:
			manners[key] = manner
		case earlier != row.Equal && manner != row.Equal:
			return cqlerr.Invalidf("Cannot mix IF EXISTS and IF NOT EXISTS conditions for the same row")
		case manner == row.Exists:
			return cqlerr.Invalidf("Cannot mix IF conditions and IF EXISTS for the same row")
		default:
			return cqlerr.Invalidf("Cannot mix IF conditions and IF NOT EXISTS for the same row")
		}
	}
	return nil
}

// shownColumns returns the columns that the answer has when a condition fails.
func shownColumns(statements []*Statement, withKey bool) []*schema.Column {
	table := statements[0].table
	var columns []*schema.Column
	if withKey {
		columns = slices.Clone(table.PrimaryKey())
	}
	for _, s := range statements {
		// As in Cassandra, conditions on static columns come last.
		for _, kind := range []schema.ColumnKind{schema.Regular, schema.Static} {
			for _, each := range s.conditions {
				if each.column == nil {
					return table.Columns
				}
				// The statements of a batch may have been planned with different versions of the table.
				if column := table.ColumnByID(each.column.ID); column != nil && column.Kind == kind && !slices.Contains(columns, column) {
					columns = append(columns, column)
				}
			}
		}
	}
	return columns
}

// shows reports whether a failed condition reveals the column. Cassandra reads only the kinds of row that a statement
// writes, and the columns that it tests; others come back null.
func (s *Statement) shows(column *schema.Column) bool {
	return column.IsKey() || column.Kind == schema.Static && s.IsConditional() && s.changes(schema.Static) ||
		column.Kind == schema.Regular && (s.table.ClusteringSize == 0 || s.where.HasClustering()) ||
		slices.ContainsFunc(s.conditions, func(c condition) bool { return c.column != nil && c.column.ID == column.ID })
}

func answerConditional(outcome row.Outcome, statements []*Statement, withKey bool, out *statement.Result) error {
	table, applied := statements[0].table, cqltype.EncodeBool(outcome.Applied)
	out.Columns = []statement.Column{{Keyspace: table.Keyspace, Table: table.Name, Name: "[applied]", Type: cqltype.Boolean}}
	if len(outcome.Current) > 0 {
		if err := showCurrentRows(outcome.Current, statements, shownColumns(statements, withKey), out); err != nil {
			return err
		}
	}
	if out.RowCount == 0 {
		out.Columns = out.Columns[:1]
		out.AddRow(applied)
	}
	return nil
}

func showCurrentRows(rows row.Page, statements []*Statement, columns []*schema.Column, out *statement.Result) error {
	table := statements[0].table
	for _, column := range columns {
		out.Columns = append(out.Columns,
			statement.Column{Keyspace: table.Keyspace, Table: table.Name, Name: column.Name, Type: column.Type})
	}
	return rows.Visit(table, func(current *row.Row) bool {
		value := func(column *schema.Column) []byte {
			if !slices.ContainsFunc(statements, func(s *Statement) bool { return s.shows(column) }) {
				return nil
			}
			return current.Value(column.Ordinal)
		}
		hasStatic := slices.ContainsFunc(table.Columns, func(c *schema.Column) bool { return c.Kind == schema.Static && value(c) != nil })
		if hasStatic || !current.IsStaticOnly() {
			out.AddCell(cqltype.EncodeBool(false))
			for _, column := range columns {
				out.AddCell(value(column))
			}
			out.RowCount++
		}
		return true
	})
}
