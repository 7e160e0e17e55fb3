package ddl

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// MaxColumns bounds the columns of a table and the fields of a user type.
const MaxColumns = 4096

var errStaticWithoutClustering = cqlerr.Invalidf(
	"Static columns are only useful (and thus allowed) if the table has at least one clustering column")

// DefineTable checks a definition and returns its table, which belongs to no schema yet and has no ID.
func DefineTable(s *ast.CreateTable, scope statement.Scope) (*schema.Table, error) {
	keyspace, err := scope.KeyspaceOf(s.Name)
	if err = cmp.Or(err, checkDeclarations(s)); err != nil {
		return nil, err
	}
	return (&edit{scope: scope, name: keyspace}).defineTable(s)
}

func (e *edit) createTable(s *ast.CreateTable) error {
	if err := cmp.Or(checkDeclarations(s), e.requireKeyspace()); err != nil {
		return err
	}
	if e.table(s.Name.Name) != nil {
		return unless(s.IfNotExists, e.alreadyExists(s.Name.Name))
	}
	table, err := e.defineTable(s)
	if err == nil {
		e.add(table)
	}
	return err
}

// add gives a new table or view its ids and puts it in the keyspace.
func (e *edit) add(table *schema.Table) {
	table.ID, table.KeyspaceID = schema.TableID(e.newID()), e.keyspace.ID
	e.put(table)
	e.report(created, onTable, table.Name)
}

func definedName(column ast.ColumnDefinition) string { return column.Name }
func orderedName(ordering ast.Ordering) string       { return ordering.Column }

// checkDeclarations refuses what is wrong with a statement whatever the schema holds.
func checkDeclarations(s *ast.CreateTable) error {
	if name, found := repeated(s.Columns, definedName); found {
		return cqlerr.Invalidf("Duplicate column '%s' declaration for table '%s'", name, s.Name)
	}
	if name, found := repeated(s.ClusteringOrder, orderedName); found {
		return cqlerr.Invalidf("Duplicate column '%s' in CLUSTERING ORDER BY clause for table '%s'", name, s.Name)
	}
	switch {
	case len(s.Keys) > 1:
		return cqlerr.Invalidf("Multiple PRIMARY KEY specified for table '%s' (exactly one required)", s.Name)
	case len(s.Keys) == 0:
		//nolint:misspell // Cassandra's phrase.
		return cqlerr.Invalidf("No PRIMARY KEY specifed for table '%s' (exactly one required)", s.Name)
	case s.CompactStorage:
		return cqlerr.Invalidf("Manto does not support COMPACT STORAGE. Leave the option out")
	}
	return checkColumnCount(len(s.Columns), 0)
}

func checkColumnCount(count int, lastID schema.ColumnID) error {
	switch {
	case count > MaxColumns:
		return cqlerr.Invalidf("Too many columns: the limit is %d, but got %d", MaxColumns, count)
	case int(lastID)+count > math.MaxUint16:
		return cqlerr.Invalidf("Too many columns have been added to this table and dropped again. Copy it to a new table")
	}
	return nil
}

// newTable returns a table or view that has its options, but no columns yet.
func (e *edit) newTable(name string, properties ast.Properties) (*schema.Table, error) {
	table := &schema.Table{UUID: uuid.New(), Keyspace: e.name, Name: name, GCGraceSeconds: schema.DefaultGCGraceSeconds}
	if err := cmp.Or(e.setOptions(table, properties), e.setID(table, properties)); err != nil {
		return nil, err
	}
	if _, given := properties[bloomOption]; !given && table.Option("compaction").Map["class"] == leveledCompaction {
		table.Options[bloomOption] = schema.OptionValue{Text: "0.1"}
	}
	switch {
	case !plainName.MatchString(name):
		return nil, cqlerr.Configf(`%s.%s: Table name must not be empty or not contain non-alphanumeric-underscore characters `+
			`(got "%[2]s")`, e.name, name)
	case len(name) > maxTableName:
		return nil, cqlerr.Configf(`%s.%s: Table name must not be more than %d characters long (got %d characters for "%[2]s")`,
			e.name, name, maxTableName, len(name))
	}
	return table, nil
}

func (e *edit) setID(table *schema.Table, properties ast.Properties) error {
	value, given := properties["id"]
	if !given {
		return nil
	}
	text, err := textProperty("id", value)
	if err != nil {
		return err
	}
	if table.UUID, err = uuid.Parse(text); err != nil {
		return cqlerr.Configf("Invalid table id")
	}
	for _, keyspace := range e.scope.Schema.Keyspaces {
		for _, other := range keyspace.Tables {
			if other.UUID == table.UUID {
				return cqlerr.Configf("Table with id %s already exists: %s", table.UUID, other)
			}
		}
	}
	return nil
}

func (e *edit) defineTable(s *ast.CreateTable) (*schema.Table, error) {
	table, err := e.newTable(s.Name.Name, s.Properties)
	if err != nil {
		return nil, err
	}
	columns := map[string]*schema.Column{}
	for _, definition := range s.Columns {
		if columns[definition.Name], err = e.defineColumn(table, definition); err != nil {
			return nil, err
		}
	}
	key := s.Keys[0]
	err = cmp.Or(checkKeyColumns(key, columns, "table '"+table.Name+"'"), checkClusteringOrder(key.Clustering, s.ClusteringOrder))
	if err != nil {
		return nil, err
	}
	table = table.WithColumns(layOut(columns, key, s.ClusteringOrder))
	for _, definition := range s.Columns {
		table.Declared = append(table.Declared, table.Column(definition.Name).ID)
	}
	if table.HasStatics() && table.ClusteringSize == 0 {
		return nil, errStaticWithoutClustering
	}
	isCounter := func(column *schema.Column) bool { return column.Type.Kind == cqltype.KindCounter }
	values := table.Columns[len(table.PrimaryKey()):]
	switch others := slices.DeleteFunc(slices.Clone(values), isCounter); {
	case len(others) == len(values):
	case len(others) > 0:
		return nil, cqlerr.Invalidf("Cannot mix counter and non counter columns in the same table")
	case table.DefaultTTL > 0:
		return nil, errCounterTTL
	}
	return table, nil
}

var errCounterTTL = cqlerr.Invalidf("Cannot set default_time_to_live on a table with counters")

// defineColumn returns a regular or static column without an id.
func (e *edit) defineColumn(table *schema.Table, definition ast.ColumnDefinition) (column *schema.Column, err error) {
	column = &schema.Column{Name: definition.Name, Kind: schema.Regular}
	if definition.Static {
		column.Kind = schema.Static
	}
	if column.Type, err = e.resolveType(definition.Type); err != nil {
		return nil, err
	}
	if err := checkFieldsAreCells(column); err != nil {
		return nil, err
	}
	column.Mask, err = e.mask(table, column, definition.Mask)
	return column, err
}

// checkFieldsAreCells refuses a user type that is not frozen and has a field that is not frozen either.
func checkFieldsAreCells(column *schema.Column) error {
	if column.Type.IsMultiCell() && slices.ContainsFunc(column.Type.Elems, (*cqltype.Type).IsMultiCell) {
		return cqlerr.Invalidf("Non-frozen UDTs with nested non-frozen collections are not supported for column %s. "+
			"Freeze the column, or the collections in %s", column.Name, column.Type)
	}
	return nil
}

// checkKeyColumns checks the key of a table or view, which owner describes.
func checkKeyColumns(key ast.PrimaryKey, columns map[string]*schema.Column, owner string) error {
	seen := map[string]bool{}
	for _, name := range slices.Concat(key.Partition, key.Clustering) {
		switch column := columns[name]; {
		case column == nil:
			return cqlerr.Invalidf("Unknown column '%s' referenced in PRIMARY KEY for %s%s",
				name, owner, cqlerr.Suggest(name, maps.Keys(columns)))
		case seen[name]:
			return cqlerr.Invalidf("Duplicate column '%s' in PRIMARY KEY clause for %s", name, owner)
		case column.Type.IsMultiCell() && column.Type.IsCollection():
			return cqlerr.Invalidf("Invalid non-frozen collection type %s for PRIMARY KEY column '%s'", column.Type, name)
		case column.Type.IsMultiCell():
			return cqlerr.Invalidf("Invalid non-frozen user-defined type %q for PRIMARY KEY column '%s'", typeName(column.Type), name)
		case column.Type.Kind == cqltype.KindCounter:
			return cqlerr.Invalidf("counter type is not supported for PRIMARY KEY column '%s'", name)
		case column.Type.Contains(cqltype.KindDuration):
			return cqlerr.Invalidf("duration type is not supported for PRIMARY KEY column '%s'", name)
		case column.Kind == schema.Static:
			return cqlerr.Invalidf("Static column '%s' cannot be part of the PRIMARY KEY", name)
		}
		seen[name] = true
	}
	return nil
}

func checkClusteringOrder(clustering []string, order []ast.Ordering) error {
	var ordered, strangers []string
	for _, ordering := range order {
		if ordered = append(ordered, ordering.Column); !slices.Contains(clustering, ordering.Column) {
			strangers = append(strangers, ordering.Column)
		}
	}
	if len(strangers) > 0 {
		return cqlerr.Invalidf("Only clustering key columns can be defined in CLUSTERING ORDER directive: "+
			"[%s] are not clustering columns", strings.Join(strangers, ", "))
	}
	for i, name := range ordered {
		switch due := clustering[i]; {
		case name == due:
		case slices.Contains(ordered, due):
			return cqlerr.Invalidf("The order of columns in the CLUSTERING ORDER directive must match that of the "+
				"clustering columns (%s must appear before %s)", due, name)
		default:
			return cqlerr.Invalidf("Missing CLUSTERING ORDER for column %s", due)
		}
	}
	return nil
}

// layOut gives the key's columns their kinds and directions, and lists them before the others.
func layOut(columns map[string]*schema.Column, key ast.PrimaryKey, order []ast.Ordering) []*schema.Column {
	for _, ordering := range order {
		columns[ordering.Column].Descending = ordering.Descending
	}
	var listed []*schema.Column
	for kind, names := range [][]string{schema.PartitionKey: key.Partition, schema.Clustering: key.Clustering} {
		for _, name := range names {
			columns[name].Kind = schema.ColumnKind(kind)
			listed = append(listed, columns[name])
		}
	}
	for _, column := range columns {
		if column.Descending = column.Descending && column.Kind == schema.Clustering; !column.IsKey() {
			listed = append(listed, column)
		}
	}
	return listed
}

func (e *edit) dropTable(s *ast.Drop) error {
	table := e.table(s.Name.Name)
	if table == nil {
		return e.missingTable("Table", s.Name.Name, s.IfExists)
	}
	if table.View != nil {
		return cqlerr.Invalidf("Cannot use DROP TABLE on a materialized view. Please use DROP MATERIALIZED VIEW instead.")
	}
	var dependents []string
	for _, view := range slices.Concat(e.keyspace.ViewsOf(table.ID), e.viewsInto(table)) {
		if view.View.GlobalIndex {
			e.keyspace = e.keyspace.WithTable(view.Name, nil)
		} else {
			dependents = append(dependents, view.String())
		}
	}
	if len(dependents) > 0 {
		return cqlerr.Invalidf("Cannot drop a table when materialized views still depend on it (%s). Drop %s first",
			e.name, strings.Join(dependents, ", "))
	}
	e.keyspace = e.keyspace.WithTable(table.Name, nil)
	e.report(dropped, onTable, table.Name)
	return nil
}
