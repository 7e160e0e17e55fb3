// Package restrict plans WHERE clauses, for SELECT, UPDATE, DELETE and views.
//
// Plan accepts and refuses what Cassandra does. It splits a clause into what a read can seek to (partition keys or a
// token range, and slices of clustering keys), what an index can find, and a filter for the rest. A Where is immutable;
// what it works out for one request lives in the caller's Scratch.
package restrict

import (
	"cmp"
	"slices"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// Use is the kind of statement that a clause belongs to.
type Use uint8

// The uses.
const (
	ForSelect Use = iota
	ForUpdate
	ForDelete
	ForView
)

func (u Use) String() string { return [...]string{"SELECT", "UPDATE", "DELETE", "SELECT"}[u] }

func (u Use) modifies() bool { return u == ForUpdate || u == ForDelete }

// Options describes the statement around a clause.
type Options struct {
	Use Use
	// OnlyStatics is set if the statement reads or changes static columns and no others.
	OnlyStatics    bool
	AllowFiltering bool
	// Nearest is the ordering of ORDER BY ... ANN OF, or nil.
	Nearest *Nearest
}

// Nearest orders rows by how near a column is to a vector.
type Nearest struct {
	Column *schema.Column
	Vector *term.Term
}

// Where is a planned WHERE clause.
type Where struct {
	table   *schema.Table
	options Options
	// indexes is empty unless the statement may use them.
	indexes []*schema.Index

	partition, clustering, cells restrictions
	token                        *restriction
	notNull                      []*schema.Column

	keyRange, usesIndex bool
	// unsought lists the sets that a seek does not settle, and filtered their restrictions that each row is tested against.
	unsought []restrictions
	filtered restrictions
	// prefix holds the equalities and INs on the first clustering columns, and sliced the interval after them, or nil.
	prefix restrictions
	sliced *restriction
}

// Plan checks a clause against a table and binds its terms.
func Plan(table *schema.Table, relations []ast.Relation, binder *term.Binder, options Options) (*Where, error) {
	w := &Where{table: table, options: options}
	if options.Use == ForSelect {
		w.indexes = table.Indexes
	}
	w.options.AllowFiltering = options.AllowFiltering || options.Use == ForView
	var expressions []*ast.Relation
	for i := range relations {
		if relations[i].Kind == ast.IndexExpression {
			expressions = append(expressions, &relations[i])
		} else if err := w.addRelation(&relations[i], binder); err != nil {
			return nil, err
		}
	}
	if nearest := options.Nearest; nearest != nil {
		r := &restriction{form: nearness, columns: []*schema.Column{nearest.Column}}
		cells, err := w.cells.with(r)
		if err != nil {
			return nil, err
		}
		w.cells = cells
	}
	if err := cmp.Or(w.refuseIndexExpressions(expressions), w.check()); err != nil {
		return nil, err
	}
	w.divide()
	return w, nil
}

func (w *Where) addRelation(relation *ast.Relation, binder *term.Binder) error {
	switch op := relation.Op; {
	case (op == ast.Contains || op == ast.ContainsKey) && w.options.Use.modifies():
		return cqlerr.Invalidf("Cannot use %s with %s", w.options.Use, op)
	case op == ast.IsNot && w.options.Use != ForView:
		return beyondCQL("Unsupported restriction: %s", relation)
	case op == ast.IsNot:
		column, err := w.table.LookupColumn(relation.Columns[0])
		w.notNull = append(w.notNull, column)
		return err
	}
	r, err := bindRelation(relation, binder)
	switch {
	case err != nil:
	case relation.Op == ast.Like:
		err = beyondCQL("LIKE restriction is only supported on properly indexed columns. %s is not valid.", relation)
	case relation.Kind == ast.TokenRelation:
		err = w.addToken(r)
	case r.first().Kind == schema.PartitionKey:
		w.partition, err = w.partition.with(r)
	case r.first().Kind == schema.Clustering:
		err = w.addClustering(r)
	default:
		w.cells, err = w.cells.with(r)
	}
	return err
}

func (w *Where) addToken(r *restriction) (err error) {
	if w.token != nil && w.token.form == interval && r.form != interval {
		return cqlerr.Invalidf(`Columns "%s" cannot be restricted by both an equality and an inequality relation`, joinNames(r.columns))
	}
	if w.token != nil {
		r, err = w.token.merge(r)
	}
	w.token = r
	return err
}

func (w *Where) addClustering(r *restriction) error {
	before := w.clustering
	after, err := before.with(r)
	if w.clustering = after; err != nil || len(before) == 0 || w.options.AllowFiltering || w.isIndexed(r) {
		return err
	}
	const reason = `%s column "%s" cannot be restricted (preceding column "%s" is restricted by a non-EQ relation)`
	added, last := r.first(), before[len(before)-1]
	switch {
	case last.form == interval && added.Ordinal > last.first().Ordinal:
		return cqlerr.Invalidf(reason, "Clustering", added.Name, last.first().Name)
	case r.form == interval && added.Ordinal < last.first().Ordinal:
		columns := before.columns()
		next := columns[slices.IndexFunc(columns, func(column *schema.Column) bool { return column.Ordinal > added.Ordinal })]
		return cqlerr.Invalidf(reason, "PRIMARY KEY", next.Name, added.Name)
	}
	return nil
}

// divide decides which restrictions are sought and which are tested row by row.
func (w *Where) divide() {
	next := w.table.PartitionKeySize
	for _, r := range w.clustering {
		if r.form == membership || r.first().Ordinal != next {
			break
		} else if r.form == interval {
			w.sliced = r
			break
		}
		w.prefix, next = append(w.prefix, r), next+len(r.columns)
	}
	if w.options.Use == ForView {
		w.filtered = slices.Concat(w.partition, w.clustering, w.cells)
		return
	}
	if w.keyRange {
		w.filtered = slices.Concat(w.partition, w.filtered)
	}
	w.filtered = append(w.filtered, w.cells...)
}

// IsKeyRange reports whether the clause leaves the partitions open, rather than listing them.
func (w *Where) IsKeyRange() bool { return w.keyRange }

// UsesIndex reports whether Cassandra would answer from a secondary index, which rules out ORDER BY.
func (w *Where) UsesIndex() bool { return w.usesIndex }

// HasPartitionKey reports whether anything restricts the partition key or its token.
func (w *Where) HasPartitionKey() bool { return len(w.partition) > 0 || w.token != nil }

// KeyHasIN reports whether IN gives several partitions.
func (w *Where) KeyHasIN() bool { return w.partition.has(inList) && !w.isOnToken() }

// ClusteringHasIN reports whether IN gives several values of a clustering column.
func (w *Where) ClusteringHasIN() bool { return w.clustering.has(inList) }

// HasClustering reports whether any clustering column is restricted.
func (w *Where) HasClustering() bool { return len(w.clustering) > 0 }

// HasRegular reports whether any column is restricted that is neither key nor static.
func (w *Where) HasRegular() bool {
	return slices.ContainsFunc(w.cells, func(r *restriction) bool { return r.first().Kind == schema.Regular })
}

// IsColumnRange reports whether the clause selects slices of a partition, rather than rows by name.
func (w *Where) IsColumnRange() bool { return len(w.prefix.columns()) < w.table.ClusteringSize }

// HasWholePrimaryKey reports whether equalities and INs give every column of the primary key.
func (w *Where) HasWholePrimaryKey() bool { return !w.keyRange && !w.IsColumnRange() }

// Restricts reports whether any relation is about the column, IS NOT NULL included.
func (w *Where) Restricts(column *schema.Column) bool {
	return w.NotNull(column) || w.on(column) != nil || w.token != nil && len(w.partition) == 0 && column.Kind == schema.PartitionKey
}

// NotNull reports whether the clause says that the column IS NOT NULL.
func (w *Where) NotNull(column *schema.Column) bool { return slices.Contains(w.notNull, column) }

// IsEQ reports whether the column is restricted to a single value.
func (w *Where) IsEQ(column *schema.Column) bool {
	r := w.on(column)
	return r != nil && r.form == equality
}

func (w *Where) on(column *schema.Column) *restriction {
	return cmp.Or(w.partition.on(column), w.clustering.on(column), w.cells.on(column))
}

// FilteredColumns returns the columns that a Filter reads.
func (w *Where) FilteredColumns() []*schema.Column { return append(w.filtered.columns(), w.notNull...) }
