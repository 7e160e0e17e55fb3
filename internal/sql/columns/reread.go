package columns

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/scan"
	"github.com/mantodb/manto/internal/sql/supervisor"
	"github.com/mantodb/manto/internal/storage"
	"github.com/mantodb/manto/internal/token"
)

const (
	// keysPerPiece lets several cores share the reading of changed rows.
	keysPerPiece = 250
	// Rows are found by their buckets if no more than maxPerBucket are wanted from one: each is compared with all of its bucket.
	maxPerBucket = 4
)

// The inputs of the transaction that rereads.
const (
	replacementsInput = iota
	oldRowsInput
	oldPartitionsInput
	patchInput
)

// changes is what some changed keys ask to be read again. Both lists are in order.
type changes struct {
	// rows holds stored keys. With static columns it also has the key of each one's partition, which is that of the
	// stand-in for a partition without rows.
	rows [][]byte
	// partitions holds a key for each token of which a partition changed as a whole.
	partitions [][]byte
}

func compareTokens(a, b []byte) int { return bytes.Compare(a[:row.TokenEnd], b[:row.TokenEnd]) }

func sortChanges(table *schema.Table, writes []storage.Change, covered Ranges) (ch changes) {
	hasStatics := table.HasStatics()
	for _, write := range writes {
		switch key, size := write.Key, row.PartitionSize(write.Key); {
		case size == 0 || !covered.contains(tokenOf(key)):
		case table.ClusteringSize > 0 && (size == len(key) || key[size] != row.TagRow):
			ch.partitions = append(ch.partitions, key)
		case hasStatics:
			ch.rows = append(ch.rows, key, key[:size])
		default:
			ch.rows = append(ch.rows, key)
		}
	}
	slices.SortFunc(ch.partitions, compareTokens)
	slices.SortFunc(ch.rows, bytes.Compare)
	ch.partitions = slices.CompactFunc(ch.partitions, func(a, b []byte) bool { return compareTokens(a, b) == 0 })
	ch.rows = slices.DeleteFunc(slices.CompactFunc(ch.rows, bytes.Equal), func(key []byte) bool {
		_, whole := slices.BinarySearchFunc(ch.partitions, key, compareTokens)
		return whole
	})
	return ch
}

// reread gives the copy what the row store has now for some written keys, in one transaction.
// A row is patched if it can be, and otherwise deleted and inserted.
func (c *tableCopy) reread(table *schema.Table, writes []storage.Change, now time.Time) error {
	l := c.layout.Load()
	ch := sortChanges(table, writes, l.Covered)
	if len(ch.rows)+len(ch.partitions) == 0 {
		return nil
	}
	patch, err := c.readPatch(table, ch.rows, writes, now)
	if err != nil {
		return err
	}
	ch.rows = patch.left
	var readers []*reader
	var pieces []scan.Piece
	add := func(read func(*reader) error) {
		r := c.newReader(table, now)
		readers, pieces = append(readers, r), append(pieces, r.piece(read))
	}
	for keys := range slices.Chunk(ch.rows, keysPerPiece) {
		add(func(r *reader) error { return r.readKeys(keys) })
	}
	for _, key := range ch.partitions {
		add(func(r *reader) error {
			return r.read(row.Read{Range: token.Range{Start: tokenOf(key) - 1, End: tokenOf(key)}, StaticRows: true}, nil)
		})
	}
	sql := patch.statement(l) + deletion(l, oldRowsInput, ch.rows, tokenColumn, hashColumn) +
		deletion(l, oldPartitionsInput, ch.partitions, tokenColumn)
	if len(pieces) > 0 {
		sql += insertion(l, replacementsInput)
	}
	inputs := []*supervisor.Input{
		replacementsInput: streamedInput(l, pieces...), oldRowsInput: identities(ch.rows),
		oldPartitionsInput: identities(ch.partitions), patchInput: inputOf(l.inputColumns(), patch.rows),
	}
	err = c.update("BEGIN;"+sql+"COMMIT", inputs...)
	c.unsurveyed += int64(len(patch.rows)) + inputs[replacementsInput].RowsRead()
	for _, r := range readers {
		c.nextExpiry = min(c.nextExpiry, r.nextExpiry)
	}
	if err == nil && c.unsurveyed > c.rows.Load()/2+fewRows/2 {
		return c.survey() // Only DuckDB knows which of the rows were new.
	}
	return c.widen(table, err, inputs[replacementsInput], inputs[patchInput])
}

func insertion(l *layout, input int) string {
	return fmt.Sprintf("INSERT INTO %s FROM %s(%d);", l.Name, ipc.ScanFunction, input)
}

func deletion(l *layout, input int, keys [][]byte, columns ...string) string {
	if len(keys) == 0 {
		return ""
	}
	return fmt.Sprintf("DELETE FROM %s stored USING %s(%d) fresh WHERE %s;", l.Name, ipc.ScanFunction, input, matching(keys, columns...))
}

// matching returns the condition that the rows named stored and fresh agree in some columns, where the fresh ones have the given keys.
//
// DuckDB searches the runs of the bucket column only if that is the join's one equality, so the others are written as none.
func matching(keys [][]byte, columns ...string) string {
	const bucketEnd = row.TableSize + bucketBytes
	first, format := fmt.Sprintf("stored.%s = fresh.%[1]s", bucketColumn), " AND xor(stored.%s, fresh.%[1]s) = 0"
	for i := maxPerBucket; i < len(keys); i++ {
		if bytes.Equal(keys[i][:bucketEnd], keys[i-maxPerBucket][:bucketEnd]) {
			first, format = "true", " AND stored.%s = fresh.%[1]s"
			break
		}
	}
	var condition strings.Builder
	for _, column := range columns {
		fmt.Fprintf(&condition, format, column)
	}
	return first + condition.String()
}

// streamedInput returns an input whose pieces emit all the columns of a layout, as an insertion asks.
func streamedInput(l *layout, pieces ...scan.Piece) *supervisor.Input {
	columns := l.inputColumns()
	return &supervisor.Input{
		Input: ipc.Input{Columns: columns},
		Scan: func(_ context.Context, wanted []int) ([]scan.Piece, error) {
			if len(wanted) != len(columns) || !slices.IsSorted(wanted) {
				return nil, fmt.Errorf("DuckDB asked for columns %v of %d", wanted, len(columns))
			}
			return pieces, nil
		},
	}
}

func inputOf(columns []ipc.InputColumn, rows [][][]byte) *supervisor.Input {
	return &supervisor.Input{
		Input: ipc.Input{Columns: columns, EstimatedRows: uint64(len(rows))},
		Scan: func(ctx context.Context, wanted []int) ([]scan.Piece, error) {
			return (&scan.Values{Rows: rows}).Scan(ctx, wanted, nil)
		},
	}
}

func identities(keys [][]byte) *supervisor.Input {
	rows, memory := make([][][]byte, len(keys)), make([]byte, len(keys)*identityBytes)
	for i, key := range keys {
		rows[i] = appendIdentity(nil, memory[i*identityBytes:], key)
	}
	return inputOf(identityColumns, rows)
}
