package load

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

const (
	maxKeyBytes = math.MaxUint16
	// maxRowBytes leaves room in a request for what surrounds the values.
	maxRowBytes = 16<<20 - 64<<10
)

// table is the target of an import.
type table struct {
	keyspace, name string
	// columns is in the order of SELECT *: the partition key, the clustering columns, the static ones and the rest.
	columns                              []sqltype.Column
	partitionKeySize, keySize, staticEnd int
	isCounter                            bool
	// definition creates the table, if it does not exist yet.
	definition string

	seeds [2]maphash.Seed
	key   []byte
}

func (t *table) String() string {
	return cqltype.QuoteName(t.keyspace) + "." + cqltype.QuoteName(t.name)
}

func findTable(ctx context.Context, config *Config) (*table, error) {
	name, err := parser.TableName(config.Table)
	if err != nil || name.Keyspace == "" {
		return nil, fmt.Errorf("name the table as KEYSPACE.TABLE, not %q", config.Table)
	}
	t := &table{keyspace: name.Keyspace, name: name.Name, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	kinds, err := t.schemaRows(ctx, config.Conn, "SELECT kind FROM system_schema.columns")
	if err != nil {
		return nil, err
	} else if len(kinds) == 0 && config.CreateKey != "" {
		return t, t.design(ctx, config)
	}
	all, err := config.Conn.Prepare(ctx, "SELECT * FROM "+t.String())
	if err != nil && len(kinds) == 0 {
		return nil, fmt.Errorf("%w\nTo make the table from the file, add --create --key COLUMNS", err)
	} else if err != nil {
		return nil, err
	}
	for _, column := range all.Columns {
		t.columns = append(t.columns, sqltype.Column{Name: column.Name, Type: column.Type})
		t.isCounter = t.isCounter || column.Type.Kind == cqltype.KindCounter
	}
	counts := map[string]int{}
	for _, kind := range kinds {
		counts[kind]++
	}
	t.partitionKeySize = counts["partition_key"]
	t.keySize = t.partitionKeySize + counts["clustering"]
	if t.staticEnd = t.keySize + counts["static"]; config.CreateKey != "" {
		config.Note(fmt.Sprintf("%s exists and keeps its key (%s)", t, strings.Join(t.names(t.keySize), ", ")))
	}
	return t, nil
}

// schemaRows returns the one column that a query selects of the table's rows in a schema table.
func (t *table) schemaRows(ctx context.Context, conn *client.Conn, query string) (values []string, err error) {
	reply, err := conn.Exec(ctx, query+" WHERE keyspace_name = ? AND table_name = ?", []byte(t.keyspace), []byte(t.name))
	if err != nil {
		return nil, err
	}
	for row := range reply.Rows() {
		values = append(values, string(row[0]))
	}
	return values, nil
}

// names returns the quoted names of the first columns.
func (t *table) names(count int) (names []string) {
	for _, column := range t.columns[:count] {
		names = append(names, cqltype.QuoteName(column.Name))
	}
	return names
}

// requiredClustering is 0 for a table with static columns, since a file may hold only those.
func (t *table) requiredClustering() int {
	if t.staticEnd > t.keySize {
		return 0
	}
	return t.keySize - t.partitionKeySize
}

func hasValue(values [][]byte) bool {
	return slices.ContainsFunc(values, func(value []byte) bool { return value != nil })
}

// isStaticOnly reports whether the values stand for a partition that has static cells and no row.
func (t *table) isStaticOnly(values [][]byte) bool {
	return hasValue(values[t.keySize:t.staticEnd]) && !hasValue(values[t.partitionKeySize:t.keySize]) && !hasValue(values[t.staticEnd:])
}

// check refuses a row that the node would refuse, along with the rest of its batch.
func (t *table) check(row *dataset.Row) {
	if row.Fault != nil {
		return
	}
	size, key := 0, row.Values[:t.keySize]
	if t.isStaticOnly(row.Values) {
		key = key[:t.partitionKeySize]
	}
	for i, value := range key {
		if size += len(value) + 3; value == nil || len(value) == 0 && i == 0 && t.partitionKeySize == 1 {
			row.Refuse(t.columns[i].Name, "", errors.New("a key column needs a value"))
		} else if size > maxKeyBytes {
			row.Refuse(t.columns[i].Name, t.columns[i].Type.Format(value), fmt.Errorf("a key may have %d bytes at most", maxKeyBytes))
		}
	}
	for _, value := range row.Values[len(key):] {
		size += len(value)
	}
	if size > maxRowBytes {
		row.Refuse("", "", fmt.Errorf("the row has %d bytes, and the limit is %d", size, maxRowBytes))
	}
}

func (t *table) sighting(row *dataset.Row, number int64) sighting {
	t.key = t.key[:0]
	for i, value := range row.Values[:t.keySize] {
		// Clustering values are the same if they sort the same, as 1.0 and 1.00 do.
		if kind := t.columns[i].Type.Kind; i >= t.partitionKeySize && value != nil && kind == cqltype.KindDecimal {
			value = t.columns[i].Type.AppendKey(nil, value, false)
		}
		t.key = cqltype.AppendElement(t.key, value)
	}
	s := sighting{key: fingerprint{maphash.Bytes(t.seeds[0], t.key), maphash.Bytes(t.seeds[1], t.key)}, row: number}
	for i := t.staticEnd; i < len(row.Values); i++ {
		if row.Values[i] != nil {
			s.filled |= 1 << min(i-t.staticEnd, lastFilledBit)
		} else if i-t.staticEnd >= lastFilledBit {
			s.filled |= wideGap
		}
	}
	return s
}

// statement returns what writes the given columns, which its markers follow in order. Counters are added to; any other write
// has a last marker for its time.
func (t *table) statement(columns []int) string {
	var names, additions, keys []string
	for _, i := range columns {
		name := cqltype.QuoteName(t.columns[i].Name)
		if names = append(names, name); i < t.keySize {
			keys = append(keys, name+" = ?")
		} else {
			additions = append(additions, name+" = "+name+" + ?")
		}
	}
	if t.isCounter {
		return fmt.Sprintf("UPDATE %s SET %s WHERE %s", t, strings.Join(additions, ", "), strings.Join(keys, " AND "))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s) USING TIMESTAMP ?", t, strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1))
}

// written lists the columns of a row, or of a partition's static cells, with the key last.
func (t *table) written(staticOnly bool) (columns []int) {
	end, keyEnd := len(t.columns), t.keySize
	if staticOnly {
		end, keyEnd = t.staticEnd, t.partitionKeySize
	}
	for i := t.keySize; i < end; i++ {
		columns = append(columns, i)
	}
	for i := range keyEnd {
		columns = append(columns, i)
	}
	return columns
}
