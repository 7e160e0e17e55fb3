package ddl

import (
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

// checkReturn applies Cassandra's rules for giving a new column the name of a dropped one. Manto's storage does not
// need them, since the column gets a new id, but a history of changes that works here should work there.
func (e *edit) checkReturn(table *schema.Table, column *schema.Column) error {
	at := slices.IndexFunc(table.Dropped, func(old schema.DroppedColumn) bool { return old.Name == column.Name })
	if at < 0 {
		return nil
	}
	// Cassandra compares a user type with the tuple that it remembers, and so never takes one back.
	old, now := table.Dropped[at], column.Type
	if !e.scope.Strict {
		now = withoutUserTypes(now)
	}
	switch {
	case !readsValuesOf(now, old.Type) || !storedAlike(now, old.Type):
		return cqlerr.Invalidf("Cannot add a column '%s' of type %s, incompatible with previously dropped column '%[1]s' of type %[3]s",
			column.Name, column.Type, old.Type)
	case old.Kind != column.Kind:
		return cqlerr.Invalidf("Cannot re-add previously dropped column '%s' of kind %s, incompatible with previous kind %s",
			column.Name, strings.ToUpper(column.Kind.String()), strings.ToUpper(old.Kind.String()))
	case table.IsCounter():
		return cqlerr.Invalidf("Cannot re-add previously dropped counter column %s", column.Name)
	}
	return nil
}

func withoutUserTypes(t *cqltype.Type) *cqltype.Type {
	return mapType(t, func(part *cqltype.Type) *cqltype.Type {
		if part.Kind == cqltype.KindUser {
			return cqltype.TupleOf(part.Elems...)
		}
		return part
	})
}

func storedAlike(now, old *cqltype.Type) bool {
	if now.Kind == old.Kind && (now.Kind == cqltype.KindList || now.Kind == cqltype.KindMap) {
		if last := len(now.Elems) - 1; !storedAlike(now.Elems[last], old.Elems[last]) {
			return false
		}
	}
	return storedSize(now) == storedSize(old) && now.IsMultiCell() == old.IsMultiCell()
}

// storedSize is the size of a value that Cassandra stores without a length, or else 0.
func storedSize(t *cqltype.Type) int {
	switch t.Kind {
	case cqltype.KindTinyint, cqltype.KindSmallint, cqltype.KindDate, cqltype.KindTime, cqltype.KindCounter:
		return 0
	case cqltype.KindVector:
		return storedSize(t.Elems[0]) * t.Dimension
	}
	return t.FixedSize()
}

// readsValuesOf reports whether each value of an old type is a value of the new one.
func readsValuesOf(now, old *cqltype.Type) bool {
	switch {
	case now.Kind == old.Kind && !now.IsScalar():
		return partsAgree(now, old, readsValuesOf)
	case now.Kind == cqltype.KindBlob:
		return true
	}
	return sortsLike(now, old) || slices.Contains(map[cqltype.Kind][]cqltype.Kind{
		cqltype.KindVarint:    {cqltype.KindInt, cqltype.KindBigint, cqltype.KindTimestamp},
		cqltype.KindBigint:    {cqltype.KindTimestamp},
		cqltype.KindTimestamp: {cqltype.KindBigint},
		cqltype.KindTime:      {cqltype.KindBigint},
		cqltype.KindDate:      {cqltype.KindInt},
		cqltype.KindUUID:      {cqltype.KindTimeUUID},
	}[now.Kind], old.Kind)
}

// sortsLike reports whether the new type also keeps the old values in order.
func sortsLike(now, old *cqltype.Type) bool {
	if now.Kind == old.Kind {
		return partsAgree(now, old, sortsLike)
	}
	return now.Kind == cqltype.KindText && old.Kind == cqltype.KindASCII || now.Kind == cqltype.KindBlob && old.IsString()
}

// partsAgree compares two types of one kind part by part. A tuple may have grown.
func partsAgree(now, old *cqltype.Type, agree func(now, old *cqltype.Type) bool) bool {
	if len(now.Elems) < len(old.Elems) || now.Dimension != old.Dimension {
		return false
	}
	for i, part := range old.Elems {
		isKey := i == 0 && (now.Kind == cqltype.KindSet || now.Kind == cqltype.KindMap)
		if isKey && !sortsLike(now.Elems[i], part) || !isKey && !agree(now.Elems[i], part) {
			return false
		}
	}
	return true
}
