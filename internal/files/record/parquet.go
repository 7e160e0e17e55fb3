package record

import (
	"errors"
	"io"
	"os"

	"github.com/mantodb/manto/internal/files/parquet"
	"github.com/mantodb/manto/internal/files/render"
)

type parquetReader struct {
	file    *parquet.Reader
	content *stream
	// spooled is the unpacked copy of a compressed file.
	spooled string
	layout  Layout

	values [][]byte
	record Record
}

func (in *Input) openParquet(content *stream) (_ Reader, err error) {
	r, location := &parquetReader{content: content}, in.Path
	if content.unpacked {
		if r.spooled, err = Spool(in.owner.Scratch, content); err != nil {
			return nil, err
		}
		location = r.spooled
	}
	if r.file, err = parquet.Open(location, in.owner.Scratch); err != nil {
		return nil, err
	}
	r.layout.Fields = r.file.Columns
	return r, nil
}

func (r *parquetReader) Layout() *Layout { return &r.layout }

func (r *parquetReader) Raw() []byte {
	return render.Style{}.AppendObject(nil, r.layout.Fields, r.values)
}

func (r *parquetReader) Progress() float64 {
	return float64(r.record.Line) / float64(max(r.file.Count, 1))
}

func (r *parquetReader) Each(visit func(*Record) error) error {
	for {
		page, err := r.file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for r.values = range page.Rows() {
			r.record.Line, r.record.Cells = r.record.Line+1, r.record.Cells[:0]
			for i, value := range r.values {
				if value != nil {
					r.record.Cells = append(r.record.Cells, Cell{Field: i, Form: Typed, Value: value})
				}
			}
			if err := visit(&r.record); err != nil {
				return err
			}
		}
	}
}

func (r *parquetReader) Close() error {
	if r.file.Close(); r.spooled != "" {
		_ = os.Remove(r.spooled) // It goes with the scratch directory at the latest.
	}
	return r.content.Close()
}
