package row

import "github.com/mantodb/manto/internal/schema"

// Slots is a set of slots that may hold more than was put in: the columns of a wide table share its bits.
type Slots uint64

// WholeRow is the set of the slots that belong to no column. A change to one of them may change any column.
const WholeRow Slots = 1<<firstColumnSlot - 1

const columnBits = 64 - firstColumnSlot

func (s Slot) bit() Slots {
	if s >= firstColumnSlot {
		s = firstColumnSlot + (s-firstColumnSlot)%columnBits
	}
	return 1 << s
}

// SlotsOf returns the set of one column's slot.
func SlotsOf(id schema.ColumnID) Slots { return SlotOf(id).bit() }

// ChangedBy returns the slots that merging a record may change. It stops at one of WholeRow.
func ChangedBy(record []byte) (slots Slots) {
	var cells Cells
	for cells.Reset(record, NoTimestamp); slots&WholeRow == 0 && cells.Next(); {
		slots |= cells.Slot.bit()
	}
	if slots == 0 || cells.Err() != nil {
		return WholeRow
	}
	return slots
}
