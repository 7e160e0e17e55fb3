package source

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// All returns every row of a SELECT.
func (c *Cluster) All(ctx context.Context, text string, values ...[]byte) (all [][][]byte, err error) {
	for row, err := range c.Rows(ctx, text, values...) {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// Keyspace reads the user types of a keyspace, and the columns of its tables and views, from system_schema. Unlike
// DESCRIBE, that is the same from Cassandra 3 on, and in ScyllaDB. The types come each after those that it uses.
func (c *Cluster) Keyspace(ctx context.Context, name string) (*schema.Keyspace, []*cqltype.Type, error) {
	local, err := c.All(ctx, "SELECT partitioner FROM system.local")
	if err != nil {
		return nil, nil, err
	} else if len(local) != 1 || !strings.HasSuffix(string(local[0][0]), "Murmur3Partitioner") {
		return nil, nil, cqlerr.Statef("0A000", "cluster %s does not use the Murmur3 partitioner", c.name)
	}
	keyspace := &schema.Keyspace{Name: name, Tables: map[string]*schema.Table{}, Types: map[string]*cqltype.Type{}}
	types, err := c.readTypes(ctx, keyspace)
	if err != nil {
		return nil, nil, err
	}
	return keyspace, types, c.readTables(ctx, keyspace)
}

func resolveType(keyspace *schema.Keyspace, text []byte) (*cqltype.Type, error) {
	written, err := parser.Type(string(text))
	if err != nil {
		return nil, err
	}
	scope := statement.Scope{Schema: &schema.Schema{Keyspaces: map[string]*schema.Keyspace{keyspace.Name: keyspace}}}
	return scope.ResolveType(written, keyspace.Name)
}

func (c *Cluster) readTypes(ctx context.Context, keyspace *schema.Keyspace) (ordered []*cqltype.Type, err error) {
	pending, err := c.All(ctx, "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?",
		[]byte(keyspace.Name))
	// Each round settles the types whose parts are known.
	for err == nil && len(pending) > 0 {
		before := len(pending)
		pending = slices.DeleteFunc(pending, func(row [][]byte) bool {
			userType, unresolved := readType(keyspace, row)
			if err = cmp.Or(err, unresolved); unresolved == nil {
				keyspace.Types[userType.Name], ordered = userType, append(ordered, userType)
			}
			return unresolved == nil
		})
		if len(pending) < before {
			err = nil
		}
	}
	return ordered, err
}

func readType(keyspace *schema.Keyspace, row [][]byte) (*cqltype.Type, error) {
	texts := cqltype.ListOf(cqltype.Text)
	userType := &cqltype.Type{Kind: cqltype.KindUser, Keyspace: keyspace.Name, Name: string(row[0])}
	for field := range texts.Elements(row[1]) {
		userType.Fields = append(userType.Fields, string(field))
	}
	for text := range texts.Elements(row[2]) {
		fieldType, err := resolveType(keyspace, text)
		if err != nil {
			return nil, err
		}
		userType.Elems = append(userType.Elems, fieldType)
	}
	return userType, nil
}

var columnKinds = map[string]schema.ColumnKind{
	"partition_key": schema.PartitionKey, "clustering": schema.Clustering, "static": schema.Static, "regular": schema.Regular,
}

func (c *Cluster) readTables(ctx context.Context, keyspace *schema.Keyspace) error {
	rows, err := c.All(ctx, "SELECT table_name, column_name, kind, position, clustering_order, type FROM system_schema.columns WHERE keyspace_name = ?",
		[]byte(keyspace.Name))
	if err != nil {
		return err
	}
	slices.SortStableFunc(rows, func(a, b [][]byte) int { return cmp.Compare(cqltype.DecodeInt(a[3]), cqltype.DecodeInt(b[3])) })
	byTable := map[string][]*schema.Column{}
	for _, row := range rows {
		column := &schema.Column{
			Name: string(row[1]), Kind: columnKinds[string(row[2])], Descending: strings.EqualFold(string(row[4]), "desc"),
		}
		if column.Type, err = resolveType(keyspace, row[5]); err != nil {
			return cqlerr.Statef("0A000", "column %s of %s.%s in cluster %s: %v", row[1], keyspace.Name, row[0], c.name, err)
		}
		byTable[string(row[0])] = append(byTable[string(row[0])], column)
	}
	for name, columns := range byTable {
		keyspace.Tables[name] = (&schema.Table{Keyspace: keyspace.Name, Name: name}).WithColumns(columns)
	}
	return nil
}
