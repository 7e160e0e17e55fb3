package format

import (
	"fmt"

	"github.com/hamba/avro/v2"
)

// survey passes over Avro values before they are decoded, and sets Error if they are past the limits. The library has
// none on nesting, and a stack that overflows would end the process each time that the message is read.
type survey struct {
	*avro.Reader
	// left is how many more values the message may hold.
	left int
}

func (s *survey) pass(written avro.Schema, depth int) {
	if s.left--; s.Error != nil {
		return
	} else if s.left < 0 || depth > maxAvroDepth {
		s.Error = fmt.Errorf("it holds more than %d values, or nests them more than %d deep", maxAvroItems, maxAvroDepth)
		return
	}
	switch written := written.(type) {
	case *avro.RefSchema:
		s.pass(written.Schema(), depth)
	case *avro.RecordSchema:
		for _, field := range written.Fields() {
			s.pass(field.Type(), depth+1)
		}
	case *avro.UnionSchema:
		if chosen := s.ReadLong(); chosen >= 0 && chosen < int64(len(written.Types())) {
			s.pass(written.Types()[chosen], depth)
		} else {
			s.Error = fmt.Errorf("a union has no member %d", chosen)
		}
	case *avro.ArraySchema:
		s.passBlocks(func() { s.pass(written.Items(), depth+1) })
	case *avro.MapSchema:
		s.passBlocks(func() {
			s.SkipString()
			s.pass(written.Values(), depth+1)
		})
	case *avro.FixedSchema:
		s.SkipNBytes(written.Size())
	default:
		s.passScalar(written.Type())
	}
}

func (s *survey) passBlocks(item func()) {
	for count, _ := s.ReadBlockHeader(); count > 0 && s.Error == nil; count, _ = s.ReadBlockHeader() {
		for ; count > 0 && s.Error == nil; count-- {
			item()
		}
	}
}

func (s *survey) passScalar(kind avro.Type) {
	switch kind {
	case avro.Null:
	case avro.Boolean:
		s.SkipBool()
	case avro.Float:
		s.SkipFloat()
	case avro.Double:
		s.SkipDouble()
	case avro.String, avro.Bytes:
		s.SkipBytes()
	default:
		s.SkipLong()
	}
}
