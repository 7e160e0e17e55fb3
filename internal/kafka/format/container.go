package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

var errTooManyBytes = fmt.Errorf("the Avro file holds more than %d bytes", maxAvroBytes)

// decodeContainer reads a message that is a whole Avro file, with its schema in front.
// ocf.Decoder will not do: it allocates whatever a block claims, which can end the process.
func (d *Decoder) decodeContainer(rows [][][]byte, message []byte) ([][][]byte, error) {
	var header ocf.Header
	file := readerOf(message)
	if file.ReadVal(ocf.HeaderSchema, &header); file.Error != nil || string(header.Magic[:]) != "Obj\x01" {
		return nil, errors.New("the message does not start with the header of an Avro file")
	}
	written, err := avro.ParseBytesWithCache(header.Meta["avro.schema"], "", &avro.SchemaCache{})
	if err != nil {
		return nil, err
	}
	s, room := &survey{left: maxAvroItems}, maxAvroBytes
	for file.Peek(); file.Error == nil; file.Peek() {
		var marker [16]byte
		count, block := file.ReadLong(), file.ReadBytes()
		if file.Read(marker[:]); file.Error != nil || count < 0 || marker != header.Sync {
			return nil, errors.New("a block of the Avro file is damaged or cut short")
		}
		if block, err = decompress(ocf.CodecName(header.Meta["avro.codec"]), block); err != nil {
			return nil, err
		}
		if room -= len(block); room < 0 {
			return nil, errTooManyBytes
		}
		if rows, err = d.decodeData(rows, written, block, count, s); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// decompress stops one byte past maxAvroBytes.
func decompress(codec ocf.CodecName, block []byte) ([]byte, error) {
	switch codec {
	case "", ocf.Null:
		return block, nil
	case ocf.Deflate:
		return io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(block)), maxAvroBytes+1))
	case ocf.ZStandard:
		reader, err := zstd.NewReader(bytes.NewReader(block), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxAvroBytes))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return io.ReadAll(io.LimitReader(reader, maxAvroBytes+1))
	case ocf.Snappy:
		end := max(len(block)-crc32.Size, 0)
		if size, _ := snappy.DecodedLen(block[:end]); size > maxAvroBytes {
			return nil, errTooManyBytes
		}
		data, err := snappy.Decode(nil, block[:end])
		if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(block[end:]) {
			err = errors.New("a block of the Avro file has the wrong checksum")
		}
		return data, err
	}
	return nil, fmt.Errorf("unknown Avro codec %.40q", codec)
}
