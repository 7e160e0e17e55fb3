package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// design infers the table from the files. It is created later, when they are known to be readable.
func (t *table) design(ctx context.Context, config *Config) error {
	key, err := dataset.ParseKey(config.CreateKey)
	if err != nil {
		return err
	}
	config.Step("Inferring")
	inferred, err := config.Data.Infer(ctx, key.Names)
	if err != nil {
		return err
	}
	if t.columns, err = key.Arrange(inferred); err != nil {
		return err
	}
	t.partitionKeySize, t.keySize, t.staticEnd = key.PartitionSize, len(key.Names), len(key.Names)

	var text strings.Builder
	fmt.Fprintf(&text, "CREATE TABLE %s (\n", t)
	for _, column := range inferred {
		i := slices.IndexFunc(t.columns, func(c sqltype.Column) bool { return c.Name == column.Name })
		fmt.Fprintf(&text, "    %s %s,\n", cqltype.QuoteName(column.Name), t.columns[i].Type)
	}
	names := t.names(t.keySize)
	if key.PartitionSize > 1 {
		names = slices.Replace(names, 0, key.PartitionSize, "("+strings.Join(names[:key.PartitionSize], ", ")+")")
	}
	t.definition = fmt.Sprintf("%s    PRIMARY KEY (%s)\n);", &text, strings.Join(names, ", "))
	return nil
}

// create makes the table and its keyspace, if the table has only been designed.
func (t *table) create(ctx context.Context, config *Config) error {
	if t.definition == "" {
		return nil
	}
	statements := []string{t.definition}
	found, err := config.Conn.Exec(ctx, "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?", []byte(t.keyspace))
	if err != nil {
		return err
	} else if found.RowCount == 0 {
		statements = slices.Insert(statements, 0, "CREATE KEYSPACE "+cqltype.QuoteName(t.keyspace)+schema.UsualReplication+";")
	}
	for _, statement := range statements {
		config.Created(statement)
		// Another import may have made the keyspace meanwhile.
		if _, err := config.Conn.Exec(ctx, statement); err != nil && (statement == t.definition || !cqlerr.Is(err, cqlerr.AlreadyExists)) {
			return err
		}
	}
	return nil
}
