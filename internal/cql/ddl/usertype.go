package ddl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// MaxTypeParts bounds a type with its user types written out. Without it, each statement of a short script
// could double the size of a type.
const MaxTypeParts = 4 * MaxColumns

func (e *edit) resolveType(written *ast.Type) (*cqltype.Type, error) {
	resolved, err := e.scope.ResolveType(written, e.name)
	if err != nil {
		return nil, err
	}
	return resolved, checkTypeSize(resolved)
}

func checkTypeSize(t *cqltype.Type) error {
	parts := 0
	var tooLarge func(t *cqltype.Type, depth int) bool
	tooLarge = func(t *cqltype.Type, depth int) bool {
		parts++
		return parts > MaxTypeParts || depth > parser.MaxNesting ||
			slices.ContainsFunc(t.Elems, func(part *cqltype.Type) bool { return tooLarge(part, depth+1) })
	}
	if tooLarge(t, 1) {
		return cqlerr.Invalidf("Type is too large: with its user types written out, it may have %d parts and %d levels",
			MaxTypeParts, parser.MaxNesting)
	}
	return nil
}

// mapType rebuilds a type from its leaves up, and shares the parts that change returns as they are.
func mapType(t *cqltype.Type, change func(*cqltype.Type) *cqltype.Type) *cqltype.Type {
	next := t
	for i, part := range t.Elems {
		if changed := mapType(part, change); changed != part {
			if next == t {
				next = new(*t)
				next.Elems = slices.Clone(t.Elems)
			}
			next.Elems[i] = changed
		}
	}
	return change(next)
}

func uses(t *cqltype.Type, userType string) bool {
	return t.Any(func(part *cqltype.Type) bool { return part.Kind == cqltype.KindUser && part.Name == userType })
}

func typeName(t *cqltype.Type) string {
	return cqltype.QuoteName(t.Keyspace) + "." + cqltype.QuoteName(t.Name)
}

// userType returns a type of the keyspace, or else the end of a message about its absence.
func (e *edit) userType(name string) (found *cqltype.Type, advice string) {
	if e.keyspace == nil {
		return nil, e.scope.KeyspaceAdvice(e.name)
	}
	return e.keyspace.Types[name], cqlerr.Suggest(name, maps.Keys(e.keyspace.Types))
}

func (e *edit) createType(s *ast.CreateType) error {
	if err := cmp.Or(e.requireKeyspace(), checkColumnCount(len(s.Fields), 0)); err != nil {
		return err
	}
	if e.keyspace.Types[s.Name.Name] != nil {
		return unless(s.IfNotExists, cqlerr.Invalidf("A user type with name '%s' already exists", s.Name.Name))
	}
	if name, found := repeated(s.Fields, definedName); found {
		return cqlerr.Invalidf("Duplicate field name '%s' in type '%s'", name, s.Name.Name)
	}
	userType := &cqltype.Type{Kind: cqltype.KindUser, Keyspace: e.name, Name: s.Name.Name}
	for _, field := range s.Fields {
		fieldType, err := e.fieldType(field.Type)
		if err != nil {
			return err
		}
		userType.Fields, userType.Elems = append(userType.Fields, field.Name), append(userType.Elems, fieldType)
	}
	e.keyspace = e.keyspace.WithType(userType.Name, userType)
	e.report(created, onType, userType.Name)
	return checkTypeSize(userType)
}

func (e *edit) fieldType(written *ast.Type) (*cqltype.Type, error) {
	switch {
	case written.Is("counter"):
		return nil, cqlerr.Invalidf("A user type cannot contain counters")
	case written.Kind == ast.UserType && !written.Frozen:
		if found, _ := e.userType(written.Name.Name); found == nil {
			_, unknown := e.resolveType(written)
			return nil, cqlerr.Invalidf("A user type cannot contain non-frozen UDTs. %v", unknown)
		}
		return nil, cqlerr.Invalidf("A user type cannot contain non-frozen UDTs. Write frozen<%s>", written)
	}
	return e.resolveType(written)
}

func (e *edit) alterType(s *ast.Alter) (err error) {
	userType, advice := e.userType(s.Name.Name)
	if userType == nil {
		return unless(s.IfExists, cqlerr.Invalidf("Type %s.%s doesn't exist%s", e.name, s.Name.Name, advice))
	}
	next := *userType
	switch s.Action {
	case ast.AddColumns:
		err = e.addField(&next, s.Columns[0], s.Lenient)
	case ast.RenameColumns:
		err = renameFields(&next, s.Renames, s.Lenient)
	default:
		err = cqlerr.Invalidf("Altering field types is no longer supported")
	}
	if err != nil || next.Equal(userType) {
		return err
	}
	e.report(updated, onType, next.Name)
	return e.propagate(&next)
}

func (e *edit) addField(userType *cqltype.Type, field ast.ColumnDefinition, ifNotExists bool) error {
	if userType.FieldIndex(field.Name) >= 0 && !field.Type.Is("counter") {
		return unless(ifNotExists, cqlerr.Invalidf("Cannot add field %s to type %s: a field with name %[1]s already exists",
			field.Name, typeName(userType)))
	}
	fieldType, err := e.fieldType(field.Type)
	if err != nil {
		return err
	}
	refusal := "Cannot add new field " + field.Name + " of type " + field.Type.In(e.name).String() + " to user type " + typeName(userType)
	if uses(fieldType, userType.Name) {
		return cqlerr.Invalidf("%s as it would create a circular reference", refusal)
	}
	// The same value with one more field would have another token.
	if tables := e.tablesUsing(userType.Name, (*schema.Table).PartitionKey); len(tables) > 0 {
		return cqlerr.Invalidf("%s as the type is being used in partition key by the following tables: %s.%s",
			refusal, e.name, strings.Join(tables, ", "+e.name+"."))
	}
	if tables := e.tablesUsing(userType.Name, (*schema.Table).Clustering); len(tables) > 0 && fieldType.Contains(cqltype.KindDuration) {
		return cqlerr.Invalidf("%s: duration type is not supported for the PRIMARY KEY of %s", refusal, strings.Join(tables, ", "))
	}
	userType.Fields = append(slices.Clip(userType.Fields), field.Name)
	userType.Elems = append(slices.Clip(userType.Elems), fieldType)
	return checkColumnCount(len(userType.Fields), 0)
}

// renameFields renames all at once, so that two fields can swap names.
func renameFields(userType *cqltype.Type, renames []ast.Rename, ifExists bool) error {
	names := slices.Clone(userType.Fields)
	for _, rename := range renames {
		if at := userType.FieldIndex(rename.From); at >= 0 {
			names[at] = rename.To
		} else if !ifExists {
			return cqlerr.Invalidf("Unkown field %s in user type %s%s", //nolint:misspell // Cassandra's phrase.
				rename.From, typeName(userType), cqlerr.Suggest(rename.From, slices.Values(userType.Fields)))
		}
	}
	if name, found := repeated(names, func(name string) string { return name }); found {
		return cqlerr.Invalidf("Duplicate field name %s in type %s", name, typeName(userType))
	}
	userType.Fields = names
	return nil
}

// propagate puts a changed user type into all the types and tables that embed it.
func (e *edit) propagate(changed *cqltype.Type) (err error) {
	frozen := changed.Freeze()
	replace := func(t *cqltype.Type) *cqltype.Type {
		next := mapType(t, func(part *cqltype.Type) *cqltype.Type {
			switch {
			case part.Kind != cqltype.KindUser || part.Name != changed.Name:
				return part
			case part.Frozen:
				return frozen
			}
			return changed
		})
		err = cmp.Or(err, checkTypeSize(next))
		return next
	}
	next := *e.keyspace
	next.Types, next.Tables = maps.Clone(next.Types), maps.Clone(next.Tables)
	for name, userType := range next.Types {
		next.Types[name] = replace(userType)
	}
	affected := e.tablesUsing(changed.Name, allColumns)
	for _, name := range affected {
		table := next.Tables[name].WithColumns(next.Tables[name].Columns)
		for _, column := range table.Columns {
			if column.Type = replace(column.Type); column.Mask != nil && len(column.Mask.ArgTypes) == 1 {
				column.Mask = new(*column.Mask)
				column.Mask.ArgTypes = []*cqltype.Type{replace(column.Mask.ArgTypes[0])}
			}
		}
		next.Tables[name] = table
	}
	e.keyspace = &next
	for _, name := range affected {
		err = cmp.Or(err, e.checkViewsSurvive(next.Tables[name], changed))
	}
	return err
}

func allColumns(table *schema.Table) []*schema.Column { return table.Columns }

// tablesUsing returns the names of the tables and views that have the user type in some of their columns.
func (e *edit) tablesUsing(userType string, columns func(*schema.Table) []*schema.Column) []string {
	var names []string
	for _, table := range schema.ByName(e.keyspace.Tables) {
		if slices.ContainsFunc(columns(table), func(column *schema.Column) bool { return uses(column.Type, userType) }) {
			names = append(names, table.Name)
		}
	}
	return names
}

func (e *edit) dropType(s *ast.Drop) error {
	name := s.Name.Name
	if userType, advice := e.userType(name); userType == nil {
		return unless(s.IfExists, cqlerr.Invalidf("Type '%s.%s' doesn't exist%s", e.name, name, advice))
	}
	kind, users := "user types", slices.DeleteFunc(sortedKeys(e.keyspace.Types), func(other string) bool {
		return other == name || !uses(e.keyspace.Types[other], name)
	})
	if len(users) == 0 {
		kind, users = "tables", e.tablesUsing(name, allColumns)
	}
	if len(users) > 0 {
		return cqlerr.Invalidf("Cannot drop user type '%s.%s' as it is still used by %s %s", e.name, name, kind, strings.Join(users, ", "))
	}
	e.keyspace = e.keyspace.WithType(name, nil)
	e.report(dropped, onType, name)
	return nil
}
