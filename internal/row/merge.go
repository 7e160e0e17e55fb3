package row

import (
	"cmp"
	"math"
)

// Merge appends the record that holds the winning cells of two others. It is commutative, associative and idempotent.
func Merge(dst, first, second []byte) ([]byte, error) {
	var a, b, survivors Cells
	a.Reset(first, NoTimestamp)
	b.Reset(second, NoTimestamp)
	survivors.Reset(nil, NoTimestamp)
	base := a.Base
	if cmp.Or(cmp.Compare(b.Base.Timestamp, base.Timestamp), cmp.Compare(b.Base.Expiry, base.Expiry),
		cmp.Compare(b.Base.TTL, base.TTL)) > 0 {
		base = b.Base
	}
	dst = appendHeader(dst, base)
	for moreA, moreB := a.Next(), b.Next(); moreA || moreB; {
		order := -1
		if !moreA {
			order = 1
		} else if moreB {
			order = comparePlace(&a.Cell, &b.Cell)
		}
		winner := &a.Cell
		if order > 0 || order == 0 && b.supersedes(winner) {
			winner = &b.Cell
		}
		if survivors.admit(winner) {
			dst = appendCell(dst, base, winner)
		}
		if order <= 0 {
			moreA = a.Next()
		}
		if order >= 0 {
			moreB = b.Next()
		}
	}
	return dst, cmp.Or(a.Err(), b.Err())
}

// Never is the time at which a record with no TTL and no tombstone needs cleaning.
const Never = math.MaxInt64

// Cleaning says what Clean may remove from a record.
type Cleaning struct {
	// Deleted is the timestamp of the latest partition or range tombstone over the record, or NoTimestamp.
	Deleted int64
	// Now, in seconds, turns cells that have expired into tombstones.
	Now int64
	// PurgeBefore removes the tombstones that were made before this second.
	PurgeBefore int64
	// Keep, if set, reports whether a slot is still in use.
	Keep func(Slot) bool
}

// Clean appends a record without what has been deleted, has expired or may be purged. If no cell is left it appends nothing.
func Clean(dst, record []byte, how Cleaning) ([]byte, error) {
	var cells Cells
	cells.Reset(record, how.Deleted)
	start, needed := len(dst), false
	dst = appendHeader(dst, cells.Base)
	for cells.NextVisible() {
		cell := &cells.Cell
		if cell.Kind == Live && !cell.IsLive(how.Now) {
			cell.Kind, cell.Value, cell.Expiry, cell.TTL = Tombstone, nil, cell.Expiry-int64(cell.TTL), 0
		}
		if cell.Kind == Tombstone && cell.Expiry < how.PurgeBefore || how.Keep != nil && !how.Keep(cell.Slot) {
			continue
		}
		dst = appendCell(dst, cells.Base, cell)
		needed = needed || cell.Slot != SlotClustering
	}
	if !needed {
		dst = dst[:start]
	}
	return dst, cells.Err()
}

// Summary is what one pass over a record tells.
type Summary struct {
	// Newest is the greatest timestamp, or NoTimestamp.
	Newest int64
	// FirstExpiry is when the first cell expires and FirstDeletion when the oldest tombstone was made, or Never.
	FirstExpiry, FirstDeletion int64
	// HasValues reports whether any cell is not a tombstone.
	HasValues bool
}

// Summarize walks a record.
func Summarize(record []byte) (Summary, error) {
	summary := Summary{Newest: NoTimestamp, FirstExpiry: Never, FirstDeletion: Never}
	var cells Cells
	for cells.Reset(record, NoTimestamp); cells.NextVisible(); {
		summary.Newest = max(summary.Newest, cells.Timestamp)
		if cells.Kind == Tombstone {
			summary.FirstDeletion = min(summary.FirstDeletion, cells.Expiry)
			continue
		}
		summary.HasValues = true
		if cells.TTL != 0 {
			summary.FirstExpiry = min(summary.FirstExpiry, cells.Expiry)
		}
	}
	return summary, cells.Err()
}

// Head is what the head of a partition with clustering columns says about its rows.
type Head struct {
	// Deleted is the timestamp of the partition's tombstone, or NoTimestamp.
	Deleted int64
	// HasRanges is false if no range tombstone is newer than that.
	HasRanges bool
}

// DecodeHead reads the first cells of a head, which may be empty.
func DecodeHead(record []byte) Head {
	head := Head{Deleted: NoTimestamp}
	var cells Cells
	for cells.Reset(record, NoTimestamp); cells.NextVisible() && cells.Slot <= SlotMarker; {
		if cells.Slot == SlotDeletion {
			head.Deleted = cells.Timestamp
		} else {
			head.HasRanges = true
		}
	}
	return head
}
