package modify

import (
	"math"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// MaxTTL is twenty years, in seconds.
const MaxTTL = 20 * 365 * 24 * 60 * 60

// using is a USING clause. A part that was not written is nil.
type using struct {
	timestamp, ttl *term.Term
}

func bindUsing(clause ast.Using, terms *term.Binder) (bound using, err error) {
	if clause.Timestamp != nil {
		bound.timestamp, err = terms.Bind(clause.Timestamp, term.Receiver{Name: "[timestamp]", Type: cqltype.Bigint})
	}
	if clause.TTL != nil && err == nil {
		bound.ttl, err = terms.Bind(clause.TTL, term.Receiver{Name: "[ttl]", Type: cqltype.Int})
	}
	return bound, err
}

// eval returns the timestamp and TTL, which are the given ones where the clause leaves them out or unset.
func (u using) eval(req *statement.Request, timestamp int64, ttl int32) (int64, int32, error) {
	if u.timestamp != nil {
		switch value, unset, err := u.timestamp.Eval(req); {
		case err != nil:
			return 0, 0, err
		case unset:
		case len(value) == 0:
			return 0, 0, cqlerr.Invalidf("Invalid null value of timestamp")
		default:
			timestamp = cqltype.DecodeInt(value)
		}
	}
	if u.ttl != nil {
		value, unset, err := u.ttl.Eval(req)
		if err != nil {
			return 0, 0, err
		}
		if !unset {
			ttl = int32(cqltype.DecodeInt(value))
		}
	}
	switch {
	case timestamp == math.MinInt64:
		return 0, 0, cqlerr.Invalidf("Out of bound timestamp, must be in [%d, %d]", math.MinInt64+1, math.MaxInt64)
	case ttl < 0:
		return 0, 0, cqlerr.Invalidf("A TTL must be greater or equal to 0, but was %d", ttl)
	case ttl > MaxTTL:
		return 0, 0, cqlerr.Invalidf("ttl is too large. requested (%d) maximum (%d)", ttl, MaxTTL)
	}
	return timestamp, ttl, nil
}

func checkLevels(req *statement.Request, conditional bool, table *schema.Table) error {
	switch level := req.Consistency; {
	case conditional && level.IsSerial():
		return cqlerr.Invalidf(`%s is not supported as conditional update commit consistency. Use ANY if you mean `+
			`"make sure it is accepted but I don't care how many replicas commit it for non-SERIAL reads"`, level)
	case conditional && req.SerialConsistency != consistency.Any && !req.SerialConsistency.IsSerial():
		return cqlerr.Invalidf("Invalid consistency for conditional update. Must be one of SERIAL or LOCAL_SERIAL")
	case level == consistency.Any && table.IsCounter():
		return cqlerr.Invalidf("Consistency level ANY is not yet supported for counter table %s", table.Name)
	case level.IsSerial() && table.IsCounter():
		return cqlerr.Invalidf("Counter operations are inherently non-serializable")
	case level.IsSerial():
		return cqlerr.Invalidf("You must use conditional updates for serializable writes")
	}
	return nil
}
