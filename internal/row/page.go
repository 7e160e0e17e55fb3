package row

import (
	"bytes"
	"slices"

	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
)

// Page is a run of encoded rows, with their stamps, that can cross the network. Only live cells are in it.
type Page []byte

// PageBuilder collects visited rows into a Page. The zero PageBuilder is ready.
type PageBuilder struct {
	// Columns is that of the Read. The values of other columns are left out.
	Columns []int

	page      Page
	partition []byte
	record    []byte
}

// Reset starts an empty page in the memory of the last one.
func (b *PageBuilder) Reset() { b.page, b.partition = b.page[:0], b.partition[:0] }

// Page returns the rows added since Reset.
func (b *PageBuilder) Page() Page { return b.page }

// Add appends a row that came from stored records.
func (b *PageBuilder) Add(r *Row) {
	isNew := !bytes.Equal(b.partition, r.partition)
	b.page = codec.AppendBool(b.page, isNew)
	if isNew {
		b.partition = append(b.partition[:0], r.partition...)
		b.page = AppendPart(b.page, r.partition, b.liveRecord(r, r.head, NoTimestamp))
	}
	b.page = AppendPart(b.page, r.key[len(r.partition):], b.liveRecord(r, r.record, r.deleted))
}

func (b *PageBuilder) liveRecord(r *Row, record []byte, deleted int64) []byte {
	if len(record) == 0 {
		return nil
	}
	var cells Cells
	cells.Reset(record, deleted)
	b.record = appendHeader(b.record[:0], cells.Base)
	for cells.NextVisible() {
		if !cells.IsLive(r.now) {
			continue
		}
		// An unwanted cell stays, without its value, because it may be all that keeps the row alive.
		if b.Columns != nil && int(cells.Slot) < len(r.slots) {
			if column := r.slots[cells.Slot]; column.used && !slices.Contains(b.Columns, int(column.ordinal)) {
				cells.Value = nil
			}
		}
		b.record = appendCell(b.record, cells.Base, &cells.Cell)
	}
	return b.record
}

// PageReader visits the pages of one read, as if they were one. The zero PageReader is ready.
type PageReader struct {
	loader               Loader
	partition, head, key []byte
}

// Visit shows the rows of a page to a visitor, and reports whether it wants more.
func (p *PageReader) Visit(page Page, table *schema.Table, visit func(*Row) bool) (more bool, err error) {
	p.loader.Reset(table, 0)
	for d := codec.NewDecoder(page); d.More(); {
		if d.Bool() {
			p.enter(&d)
		}
		suffix, record := d.Bytes(), d.Bytes()
		if d.Err() != nil || len(p.partition) == 0 {
			return false, codec.ErrMalformed
		}
		if p.loader.Skipped() {
			continue
		}
		p.key = append(append(p.key[:0], p.partition...), suffix...)
		if (p.loader.Load(p.key, record, NoTimestamp) || p.loader.Row.IsStaticOnly()) && !p.loader.Visit(visit) {
			return false, p.loader.Err()
		}
	}
	return true, p.loader.Err()
}

func (p *PageReader) enter(d *codec.Decoder) {
	partition, head := d.Bytes(), d.Bytes()
	if PartitionSize(partition) != len(partition) || len(partition) == 0 {
		d.Fail()
		return
	}
	r := &p.loader.Row
	same, fresh, skipped := bytes.Equal(partition, p.partition), r.fresh, r.skipped
	p.partition, p.head = append(p.partition[:0], partition...), append(p.head[:0], head...)
	p.loader.Partition(p.partition, p.head)
	if same {
		r.fresh, r.skipped = fresh, skipped
	}
}

// Resume makes a read go on after the last row of the pages visited so far.
func (p *PageReader) Resume(read *Read) {
	if len(p.key) > 0 {
		read.After, read.AfterPartition = bytes.Clone(p.key), p.loader.Skipped()
	}
}

// Visit shows the rows of a single page to a visitor.
func (p Page) Visit(table *schema.Table, visit func(*Row) bool) error {
	_, err := new(PageReader).Visit(p, table, visit)
	return err
}
