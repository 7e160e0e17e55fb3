package columns

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/sqltype"
	"github.com/mantodb/manto/internal/token"
)

// layoutVersion changes with anything that a stored copy depends on. A copy of another version is made again.
const layoutVersion = 1

// A copy has these columns after the table's own.
const (
	// tokenColumn and hashColumn, a hash of the stored key, identify a row with 128 bits.
	tokenColumn = "row_token"
	hashColumn  = "row_hash"
	// bucketColumn is the top of the token. Rows are loaded in token order, so it is stored as runs, which are quick to search.
	bucketColumn = "row_bucket"
	// expiryColumn is the second at which a cell of the row expires, and keyColumn the stored key by which to read it again.
	// They are null if nothing expires.
	expiryColumn = "row_expiry"
	keyColumn    = "row_key"
)

// layout describes one DuckDB table. It is immutable, and is stored as the note of the table's journal.
type layout struct {
	Version int `json:"version"`
	// Name is never used twice, so a note that outlives its DuckDB table cannot be taken for another's.
	Name    string          `json:"name"`
	Columns []layoutColumn  `json:"columns"`
	Shapes  []sqltype.Shape `json:"shapes"`
	// Covered holds the tokens whose rows are right, but for the changes in the journal.
	Covered Ranges `json:"covered"`
	// Losses counts the times that Covered has shrunk.
	Losses int `json:"-"`
}

type layoutColumn struct {
	ID   schema.ColumnID `json:"id"`
	Type *cqltype.Type   `json:"type"`
}

func newLayout(table *schema.Table, shapes []sqltype.Shape) *layout {
	l := &layout{Version: layoutVersion, Name: fmt.Sprintf("copy_%d_%s", table.ID, strings.ToLower(rand.Text())), Shapes: shapes}
	for _, column := range table.Columns {
		l.Columns = append(l.Columns, layoutColumn{column.ID, column.Type})
	}
	return l
}

// decodeLayout returns nil for a note that it cannot use.
func decodeLayout(note []byte) *layout {
	if l := new(layout); json.Unmarshal(note, l) == nil && l.Version == layoutVersion {
		return l
	}
	return nil
}

// fits reports whether the layout has the columns of this version of its table.
func (l *layout) fits(table *schema.Table) bool {
	return l != nil && slices.EqualFunc(l.Columns, table.Columns, func(own layoutColumn, column *schema.Column) bool {
		return own.ID == column.ID && own.Type.Equal(column.Type)
	})
}

func (l *layout) covering(ranges Ranges) *layout {
	changed := *l
	if changed.Covered = ranges; !ranges.covers(l.Covered) {
		changed.Losses++
	}
	return &changed
}

func (l *layout) source() *plan.Copy {
	source := &plan.Copy{Table: l.Name, Shapes: l.Shapes, Token: tokenColumn, Losses: l.Losses}
	for _, column := range l.Columns {
		source.Columns = append(source.Columns, fmt.Sprint("column_", column.ID))
	}
	return source
}

func inputColumn(name string, t *cqltype.Type) ipc.InputColumn {
	return ipc.InputColumn{Column: sqltype.Column{Name: name, Type: t}}
}

var identityColumns = []ipc.InputColumn{
	inputColumn(bucketColumn, cqltype.Smallint), inputColumn(tokenColumn, cqltype.Bigint), inputColumn(hashColumn, cqltype.Bigint),
}

const (
	bucketBytes   = 2
	identityBytes = 16
)

// appendIdentity appends the values of identityColumns for a stored key, which it keeps in memory of identityBytes.
func appendIdentity(values [][]byte, memory, key []byte) [][]byte {
	binary.BigEndian.PutUint64(memory, uint64(tokenOf(key)))
	binary.BigEndian.PutUint64(memory[8:], xxhash.Sum64(key))
	return append(values, memory[:bucketBytes], memory[:8], memory[8:identityBytes])
}

func tokenOf(key []byte) token.Token { return row.DecodeToken(key[row.TableSize:]) }

func (l *layout) inputColumns() (columns []ipc.InputColumn) {
	for i, name := range l.source().Columns {
		columns = append(columns, inputColumn(name, l.Columns[i].Type))
		columns[i].Shape = l.Shapes[i]
	}
	return append(append(columns, identityColumns...), inputColumn(expiryColumn, cqltype.Bigint), inputColumn(keyColumn, cqltype.Blob))
}

// encoder turns rows into the values of inputColumns, which are valid until the next row.
type encoder struct {
	values   [][]byte
	identity [identityBytes]byte
	expiry   [8]byte
	// nextExpiry is the earliest of all rows so far.
	nextExpiry int64
}

func (e *encoder) encode(r *row.Row) [][]byte {
	e.values = append(appendIdentity(append(e.values[:0], r.Values()...), e.identity[:], r.Position()), nil, nil)
	if expiry := r.NextExpiry(); expiry != row.Never {
		binary.BigEndian.PutUint64(e.expiry[:], uint64(expiry))
		e.values[len(e.values)-2], e.values[len(e.values)-1], e.nextExpiry = e.expiry[:], r.Position(), min(e.nextExpiry, expiry)
	}
	return e.values
}
