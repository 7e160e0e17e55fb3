package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

func (e *edit) alterTable(s *ast.Alter) error {
	table := e.table(s.Name.Name)
	if table == nil {
		return e.missingTable("Table", s.Name.Name, s.IfExists)
	}
	if table.View != nil {
		return cqlerr.Invalidf("Cannot use ALTER TABLE on a materialized view; use ALTER MATERIALIZED VIEW instead")
	}
	e.report(updated, onTable, table.Name)
	switch s.Action {
	case ast.SetProperties:
		return e.alterTableOptions(table, s.Properties)
	case ast.ChangeType:
		return cqlerr.Invalidf("Altering column types is no longer supported")
	case ast.DropCompactStorage:
		return cqlerr.Invalidf("DROP COMPACT STORAGE is disabled. No table in Manto has COMPACT STORAGE")
	case ast.ChangeMask:
		return e.changeMask(table, s.Columns[0], s.Lenient)
	}
	if err := checkColumnCount(len(s.Columns)+len(s.Renames), 0); err != nil {
		return err
	}
	return e.alterColumns(s)
}

// alterColumns takes one column at a time, so each sees the table as the last one left it.
func (e *edit) alterColumns(s *ast.Alter) (err error) {
	for _, rename := range s.Renames {
		if err := e.renameColumn(e.table(s.Name.Name), rename, s.Lenient); err != nil {
			return err
		}
	}
	dropped := map[string]bool{}
	for _, column := range s.Columns {
		if table := e.table(s.Name.Name); s.Action == ast.AddColumns {
			err = e.addColumn(table, column, s.Lenient)
		} else {
			err = e.dropColumn(table, column.Name, s.Lenient || dropped[column.Name], s.Timestamp)
			dropped[column.Name] = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) alterTableOptions(table *schema.Table, properties ast.Properties) error {
	next, err := e.withOptions(table, properties)
	switch {
	case err != nil:
		return err
	case next.IsCounter() && next.DefaultTTL > 0:
		return errCounterTTL
	case e.scope.Strict && next.GCGraceSeconds == 0 && len(e.keyspace.ViewsOf(table.ID)) > 0:
		return cqlerr.Invalidf("Cannot alter gc_grace_seconds of the base table of a materialized view to 0, %s", gcGraceReason)
	}
	e.put(next)
	return nil
}

func (e *edit) addColumn(table *schema.Table, definition ast.ColumnDefinition, ifNotExists bool) error {
	column, err := e.defineColumn(table, definition)
	switch {
	case err != nil:
		return err
	case table.Column(column.Name) != nil:
		return unless(ifNotExists, cqlerr.Invalidf("Column with name '%s' already exists", column.Name))
	case column.Kind == schema.Static && table.ClusteringSize == 0:
		return errStaticWithoutClustering
	}
	err = cmp.Or(e.checkReturn(table, column), checkCounterKind(table, column),
		checkColumnCount(len(table.Columns)+1, table.LastColumnID))
	if err != nil {
		return err
	}
	e.put(table.WithColumns(append(slices.Clip(table.Columns), column)))
	for _, view := range e.rekeyedViews(table) {
		if view.View.AllColumns && column.Kind == schema.Regular {
			e.put(view.WithColumns(append(slices.Clip(view.Columns), column)))
		}
	}
	return nil
}

func checkCounterKind(table *schema.Table, column *schema.Column) error {
	switch isCounter := column.Type.Kind == cqltype.KindCounter; {
	case isCounter == table.IsCounter():
		return nil
	case isCounter:
		return cqlerr.Configf(`%s.%s: Cannot have a counter column ("%s") in a non counter table`, table.Keyspace, table.Name, column.Name)
	}
	return cqlerr.Configf(`%s.%s: Cannot have a non counter column ("%s") in a counter table`, table.Keyspace, table.Name, column.Name)
}

func (e *edit) dropColumn(table *schema.Table, name string, ifExists bool, timestamp *int64) error {
	column := table.Column(name)
	switch {
	case column == nil:
		return unless(ifExists, cqlerr.Invalidf("Column %s was not found in table '%s'%s", name, table, table.SuggestColumn(name)))
	case column.IsKey():
		return cqlerr.Invalidf("Cannot drop PRIMARY KEY column %s", name)
	case column.Type.Kind == cqltype.KindUser && column.Type.IsMultiCell():
		return cqlerr.Invalidf("Cannot drop non-frozen column %s of user type %s", name, column.Type)
	}
	if indexes := e.indexesOn(table, column); indexes != "" {
		return cqlerr.Invalidf("Cannot drop column %s because it has dependent secondary indexes (%s)", name, indexes)
	}
	isView := func(view *schema.Table) bool { return !view.View.GlobalIndex }
	if slices.ContainsFunc(e.rekeyedViews(table), isView) || e.queriedBy(table, column) != nil {
		return cqlerr.Invalidf("Cannot drop column %s on base table %s with materialized views", name, table.Name)
	}
	for _, index := range e.rekeyedViews(table) {
		e.put(withoutColumn(index, name))
	}
	record := schema.DroppedColumn{Name: name, Type: withoutUserTypes(column.Type), Kind: column.Kind, DroppedAtMicros: e.now.UnixMicro()}
	if timestamp != nil {
		record.DroppedAtMicros = *timestamp
	}
	next := withoutColumn(table, name)
	next.Dropped = slices.DeleteFunc(slices.Clone(table.Dropped), func(old schema.DroppedColumn) bool { return old.Name == name })
	next.Dropped = append(next.Dropped, record)
	e.put(next)
	return nil
}

func withoutColumn(table *schema.Table, name string) *schema.Table {
	return table.WithColumns(slices.DeleteFunc(slices.Clone(table.Columns), func(c *schema.Column) bool { return c.Name == name }))
}

// withColumn returns the table with a change to one column, or the same table if it has no such column.
func withColumn(table *schema.Table, name string, change func(*schema.Column)) *schema.Table {
	if table.Column(name) == nil {
		return table
	}
	next := table.WithColumns(table.Columns)
	change(next.Column(name))
	return next
}

// indexesOn lists the local and global indexes on a column.
func (e *edit) indexesOn(table *schema.Table, column *schema.Column) string {
	var names []string
	for _, index := range table.Indexes {
		if index.Column == column.ID {
			names = append(names, index.Name)
		}
	}
	for _, view := range e.rekeyedViews(table) {
		if view.View.GlobalIndex && view.Columns[0].Name == column.Name {
			names = append(names, view.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (e *edit) renameColumn(table *schema.Table, rename ast.Rename, ifExists bool) error {
	column, err := table.LookupColumn(rename.From)
	switch {
	case err != nil:
		return unless(ifExists, err)
	case !column.IsKey():
		return cqlerr.Invalidf("Cannot rename non PRIMARY KEY column %s", rename.From)
	case table.Column(rename.To) != nil:
		return cqlerr.Invalidf("Cannot rename column %s to %s in table '%s'; another column with that name already exists",
			rename.From, rename.To, table)
	}
	if indexes := e.indexesOn(table, column); indexes != "" {
		return cqlerr.Invalidf("Can't rename column %s because it has dependent secondary indexes (%s)", rename.From, indexes)
	}
	if view := e.queriedBy(table, column); view != nil {
		return cqlerr.Invalidf("Can't rename column %s because materialized view %s uses it", rename.From, view)
	}
	setName := func(column *schema.Column) { column.Name = rename.To }
	e.put(withColumn(table, rename.From, setName))
	for _, view := range e.rekeyedViews(table) {
		next, definition := withColumn(view, rename.From, setName), *view.View
		if definition.Where, err = renameInWhere(definition.Where, rename); err != nil {
			return err
		}
		next.View = &definition
		e.put(next)
	}
	return nil
}

func (e *edit) changeMask(table *schema.Table, definition ast.ColumnDefinition, ifExists bool) error {
	column := table.Column(definition.Name)
	if column == nil {
		return unless(ifExists, cqlerr.Invalidf("Column with name '%s' doesn't exist on table '%s'%s",
			definition.Name, table.Name, table.SuggestColumn(definition.Name)))
	}
	mask, err := e.mask(table, column, definition.Mask)
	if err != nil {
		return err
	}
	if view := e.queriedBy(table, column); view != nil && mask != nil {
		return cqlerr.Invalidf("Cannot mask column %s because materialized view %s would still reveal it", column.Name, view)
	}
	for _, holder := range append(e.rekeyedViews(table), table) {
		e.put(withColumn(holder, column.Name, func(column *schema.Column) { column.Mask = mask }))
	}
	return nil
}
