package analytics

import (
	"context"
	"math/big"
	"slices"

	"github.com/mantodb/manto/internal/cql/query"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/plan"
	"github.com/mantodb/manto/internal/sql/tree"
)

// smallTableBytes is the size on disk below which CQL folds a table without a copy sooner than the worker would start.
const smallTableBytes = 1 << 20

// tableAggregates is a CQL statement that does nothing but fold all rows of a table.
type tableAggregates struct {
	*query.Select
	engine *Engine
	table  *schema.Table
	wanted []query.Aggregate
	// query returns a count and another aggregate for each that is wanted.
	query Query
}

// Accelerate returns a statement that answers as the given one does. If that one aggregates a whole table, it lets SQL do the work
// on any table that is large or has a column copy.
func (e *Engine) Accelerate(planned *query.Select, scope statement.Scope) statement.Statement {
	table, wanted := planned.TableAggregates()
	if len(wanted) == 0 || slices.ContainsFunc(wanted, meansOtherInSQL) {
		return planned
	}
	s := &tableAggregates{Select: planned, engine: e, table: table, wanted: wanted, query: Query{Session: &Session{Schema: scope.Schema}}}
	var list []tree.Node
	for _, aggregate := range wanted {
		count, other, t := tree.Call("count_star"), tree.Call("count_star"), cqltype.Bigint
		if column := aggregate.Column; column != nil {
			count, other = tree.Call("count", tree.Column(column.Name)), tree.Call(aggregate.Function, tree.Column(column.Name))
			switch kind := column.Type.Kind; {
			case aggregate.Function == "min" || aggregate.Function == "max":
				t = column.Type
			case aggregate.Function == "count":
			case kind == cqltype.KindFloat || kind == cqltype.KindDouble:
				other, t = tree.Call("kahan_sum", tree.Column(column.Name)), cqltype.Double
			default:
				other, t = tree.Call("sum", tree.Column(column.Name)), cqltype.Decimal
			}
		}
		list, s.query.ResultTypes = append(list, count, other), append(s.query.ResultTypes, cqltype.Bigint, t)
	}
	s.query.Tree = tree.Select(list, tree.Table(table.Keyspace, table.Name), nil)
	return s
}

func meansOtherInSQL(aggregate query.Aggregate) bool {
	return aggregate.Function != "count" && (!aggregate.Column.Type.IsScalar() || aggregate.Column.Type.Kind == cqltype.KindUUID ||
		aggregate.Column.Type.Kind == cqltype.KindDuration)
}

func (s *tableAggregates) isWorthwhile() bool {
	return s.engine.copies.Has(s.table) || s.engine.copies.DiskBytes(s.table) >= smallTableBytes
}

func (s *tableAggregates) Execute(ctx context.Context, req *statement.Request, out *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	} else if req.PagingState != nil || req.Consistency.IsSerial() || !s.isWorthwhile() {
		return s.Select.Execute(ctx, req, out)
	}
	rows, err := s.engine.forRequest(s.query, plan.Internal, req).run(ctx)
	if cqlerr.Is(err, cqlerr.Invalid) || cqlerr.Is(err, cqlerr.Server) || cqlerr.Is(err, cqlerr.Overloaded) {
		// CQL has no limit on digits, takes infinities, and needs no worker.
		return s.Select.Execute(ctx, req, out)
	} else if err != nil {
		return err
	}
	defer rows.Close()
	if !rows.Next() {
		return rows.Err()
	}
	values := make([][]byte, len(s.wanted))
	for i, aggregate := range s.wanted {
		if values[i] = rows.Values()[2*i+1]; aggregate.Function == "sum" || aggregate.Function == "avg" {
			values[i] = total(aggregate, values[i], cqltype.DecodeInt(rows.Values()[2*i]))
		}
	}
	out.Columns = s.Signature().Columns
	out.AddRow(values...)
	return nil
}

// total gives a sum or mean the type of its column, as Cassandra does: an integer is cut short and wraps, and null is zero.
func total(aggregate query.Aggregate, sum []byte, count int64) []byte {
	if aggregate.Function == "sum" || count == 0 {
		count = 1
	}
	t, exact := aggregate.Column.Type, cqltype.DecodeDecimal(sum)
	switch t.Kind {
	case cqltype.KindFloat:
		return cqltype.EncodeFloat(float32(cqltype.DecodeFloat(sum) / float64(count)))
	case cqltype.KindDouble:
		return cqltype.EncodeDouble(cqltype.DecodeFloat(sum) / float64(count))
	}
	quotient, rest := new(big.Int).QuoRem(exact.Unscaled, big.NewInt(count), new(big.Int))
	switch t.Kind {
	case cqltype.KindDecimal:
		// Halves go to the even neighbour.
		if rest.Abs(rest).Lsh(rest, 1).Int64()+int64(quotient.Bit(0)) > count {
			quotient.Add(quotient, big.NewInt(int64(exact.Unscaled.Sign())))
		}
		return cqltype.BigDecimal{Unscaled: quotient, Scale: exact.Scale}.Encode()
	case cqltype.KindVarint:
		return cqltype.EncodeVarint(quotient)
	}
	wide := append(cqltype.EncodeBigint(int64(quotient.Sign()>>1)), cqltype.EncodeVarint(quotient)...)
	return wide[len(wide)-t.FixedSize():]
}
