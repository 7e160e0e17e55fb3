package ddl

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

func (e *edit) createIndex(s *ast.CreateIndex) error {
	index, custom, err := e.indexOfClass(s)
	if err = cmp.Or(err, e.requireKeyspace()); err != nil {
		return err
	}
	table := e.table(s.Table.Name)
	switch {
	case table == nil:
		return cqlerr.Invalidf("Table '%s' doesn't exist%s", s.Table.Name, e.scope.TableAdvice(e.name, s.Table.Name))
	case e.hasIndex(s.Name):
		return unless(s.IfNotExists, cqlerr.Invalidf("Index '%s' already exists", s.Name))
	case table.IsCounter():
		return cqlerr.Invalidf("Secondary indexes on counter tables aren't supported")
	case table.View != nil:
		return cqlerr.Invalidf("Secondary indexes on materialized views aren't supported")
	}
	if err := e.aim(index, table, s.Targets, custom); err != nil {
		return err
	}
	if index.Name == "" {
		index.Name = e.freeIndexName(table, s.Targets)
	}
	if s.Global {
		return e.createGlobalIndex(s, table, index)
	}
	if at := slices.IndexFunc(table.Indexes, func(other *schema.Index) bool { return sameIndex(index, other) }); at >= 0 {
		return unless(s.IfNotExists, duplicateIndex(index, table.Indexes[at].Name))
	}
	if !plainName.MatchString(index.Name) {
		return cqlerr.Configf("Illegal index name %s", index.Name)
	}
	if custom {
		if err := checkStorageAttached(index, table, s.Targets); err != nil {
			return err
		}
	}
	index.ID = schema.IndexID(e.newID())
	e.setIndexes(table, append(slices.Clip(table.Indexes), index))
	return nil
}

func (e *edit) setIndexes(table *schema.Table, indexes []*schema.Index) {
	next := *table
	next.Indexes = indexes
	e.put(&next)
	e.report(updated, onTable, table.Name)
}

func sameIndex(a, b *schema.Index) bool {
	return a.Column == b.Column && a.Target == b.Target && a.Class == b.Class && maps.Equal(a.Options, b.Options)
}

func duplicateIndex(index *schema.Index, existing string) error {
	return cqlerr.Invalidf("Index %s is a duplicate of existing index %s", index.Name, existing)
}

// indexOfClass starts an index from USING and WITH OPTIONS. Any class but the legacy one makes it custom.
func (e *edit) indexOfClass(s *ast.CreateIndex) (index *schema.Index, custom bool, err error) {
	const legacy = "legacy_local_table"
	index = &schema.Index{Name: s.Name}
	if custom = s.Custom || s.Class != nil && !strings.EqualFold(*s.Class, legacy); custom {
		index.Class, index.SAI = *cmp.Or(s.Class, new(legacy)), true
	}
	if err := checkPropertyNames(s.Properties, "options"); err != nil {
		return nil, false, err
	}
	switch {
	case s.Global && e.scope.Strict:
		return nil, false, cqlerr.Syntaxf("no viable alternative at input 'GLOBAL'. Global indexes are off under --strict-cql")
	case s.Global && custom:
		return nil, false, cqlerr.Invalidf("Cannot specify index class for a global index")
	case !custom && len(s.Properties) > 0:
		return nil, false, cqlerr.Invalidf("Cannot specify options for a non-CUSTOM index")
	case index.Class == "org.apache.cassandra.index.sasi.SASIIndex":
		return nil, false, cqlerr.Invalidf("SASI indexes are disabled. Manto has storage-attached indexes instead: USING 'sai'")
	}
	index.Options, err = mapProperty(s.Properties, "options")
	for _, reserved := range []string{"class_name", "target"} {
		if _, given := index.Options[reserved]; given {
			return nil, false, cqlerr.Invalidf("Cannot specify %s as a CUSTOM option", reserved)
		}
	}
	return index, custom, err
}

// aim checks the targets and points the index at the last of them. Only a custom index may have none or several.
func (e *edit) aim(index *schema.Index, table *schema.Table, targets []ast.IndexTarget, custom bool) error {
	for _, target := range targets {
		if _, err := table.LookupColumn(target.Column); err != nil {
			return err
		}
	}
	switch name, found := repeated(targets, func(target ast.IndexTarget) string { return target.Column }); {
	case len(targets) == 0 && !custom:
		return cqlerr.Invalidf("Only CUSTOM indexes can be created without specifying a target column")
	case len(targets) > 1 && !custom:
		return cqlerr.Invalidf("Only CUSTOM indexes support multiple columns")
	case found:
		return cqlerr.Invalidf("Duplicate column '%s' in index target list", name)
	}
	for _, target := range targets {
		column := table.Column(target.Column)
		if target.Part == "" && column.Type.IsCollection() {
			target.Part = "values"
		}
		if err := cmp.Or(checkIndexedColumn(table, column, custom), checkIndexedPart(column, target.Part)); err != nil {
			return err
		}
		index.Column = column.ID
		index.Target = map[string]schema.IndexTarget{
			"keys": schema.IndexKeys, "values": schema.IndexValues, "entries": schema.IndexEntries,
		}[target.Part]
	}
	return nil
}

func checkIndexedColumn(table *schema.Table, column *schema.Column, custom bool) error {
	const durations = "Secondary indexes are not supported on %s"
	switch hasDuration := column.Type.Contains(cqltype.KindDuration); {
	case custom && !plainName.MatchString(column.Name):
		return cqlerr.Invalidf("Column '%s' contains non-alphanumeric-underscore characters", column.Name)
	case custom && len(column.Name) > maxKeyspaceName:
		return cqlerr.Invalidf("Column '%s' is longer than the permissible name length of %d characters", column.Name, maxKeyspaceName)
	case hasDuration && column.Type.IsCollection():
		return cqlerr.Invalidf(durations, "collections containing durations")
	case hasDuration && column.Type.Kind == cqltype.KindTuple:
		return cqlerr.Invalidf(durations, "tuples containing durations")
	case hasDuration && column.Type.Kind == cqltype.KindUser:
		return cqlerr.Invalidf(durations, "UDTs containing durations")
	case hasDuration:
		return cqlerr.Invalidf(durations, "duration columns")
	case column.Kind == schema.PartitionKey && table.PartitionKeySize == 1:
		return cqlerr.Invalidf("Cannot create secondary index on the only partition key column %s", column.Name)
	}
	return nil
}

func checkIndexedPart(column *schema.Column, part string) error {
	t := column.Type
	switch frozenCollection := t.IsCollection() && !t.IsMultiCell(); {
	case frozenCollection && part != "full":
		return cqlerr.Invalidf("Cannot create %s() index on frozen column %s. Frozen collections are immutable and must be fully "+
			"indexed by using the 'full(%s)' modifier", part, column.Name, cqltype.QuoteName(column.Name))
	case !frozenCollection && part == "full":
		return cqlerr.Invalidf("full() indexes can only be created on frozen collections")
	case !t.IsCollection() && part != "":
		return cqlerr.Invalidf("Cannot create %s() index on %s. Non-collection columns only support simple indexes", part, column.Name)
	case t.Kind != cqltype.KindMap && (part == "keys" || part == "entries"):
		return cqlerr.Invalidf("Cannot create index on %s of column %s with non-map type", part, column.Name)
	case t.Kind == cqltype.KindUser && t.IsMultiCell():
		return cqlerr.Invalidf("Cannot create index on non-frozen UDT column %s", column.Name)
	}
	return nil
}

var nonWord = regexp.MustCompile(`\W`)

func (e *edit) freeIndexName(table *schema.Table, targets []ast.IndexTarget) string {
	stem := table.Name + "_idx"
	if len(targets) == 1 {
		stem = nonWord.ReplaceAllString(table.Name+"_"+targets[0].Column+"_idx", "")
	}
	name := stem
	for i := 1; e.hasIndex(name); i++ {
		name = stem + "_" + strconv.Itoa(i)
	}
	return name
}

func (e *edit) hasIndex(name string) bool {
	_, index := e.keyspace.Index(name)
	return index != nil || e.globalIndex(name) != nil
}

func (e *edit) globalIndex(name string) *schema.Table {
	if view := e.table(name); view != nil && view.View != nil && view.View.GlobalIndex {
		return view
	}
	return nil
}

// createGlobalIndex creates a view of all of a table's rows, partitioned by the indexed column.
func (e *edit) createGlobalIndex(s *ast.CreateIndex, base *schema.Table, index *schema.Index) error {
	column := base.ColumnByID(index.Column)
	for _, view := range e.rekeyedViews(base) {
		if view.View.GlobalIndex && view.Columns[0].Name == column.Name {
			return unless(s.IfNotExists, duplicateIndex(index, view.Name))
		}
	}
	switch {
	case e.table(index.Name) != nil:
		return cqlerr.Invalidf("Cannot create global index '%s' - a table with the same name already exists", index.Name)
	case base.HasStatics():
		return cqlerr.Invalidf("Global indexes are not supported on tables with static columns. Leave out GLOBAL")
	case column.Type.IsMultiCell():
		return cqlerr.Invalidf("Global indexes are not supported on non-frozen collections. Leave out GLOBAL")
	}
	key := ast.PrimaryKey{Partition: []string{column.Name}}
	view, err := e.defineView(&ast.CreateView{Name: ast.Name{Name: index.Name}, Layout: ast.Layout{Keys: []ast.PrimaryKey{key}}}, base)
	if err == nil {
		view.View.GlobalIndex = true
		e.add(view)
	}
	return err
}

func (e *edit) dropIndex(s *ast.Drop) error {
	name := s.Name.Name
	if e.globalIndex(name) != nil {
		return e.dropView(s)
	}
	var known []string
	for _, table := range cmp.Or(e.keyspace, &schema.Keyspace{}).Tables {
		for i, index := range table.Indexes {
			if known = append(known, index.Name); index.Name == name {
				e.setIndexes(table, slices.Concat(table.Indexes[:i], table.Indexes[i+1:]))
				return nil
			}
		}
	}
	return unless(s.IfExists, cqlerr.Invalidf("Index '%s.%s' doesn't exist'%s", e.name, name, cqlerr.Suggest(name, slices.Values(known))))
}
