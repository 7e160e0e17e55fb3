package query

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/term"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/row"
)

const (
	// MaxPageSize ends a page early, once its rows take this many bytes.
	MaxPageSize = 8 << 20
	// MaxResultSize bounds the bytes of a result that is not paged. A reply cannot be larger.
	MaxResultSize = 250 << 20

	noLimit = math.MaxInt32
)

var errTooLarge = cqlerr.Invalidf("The result is larger than %d MiB. Turn on paging, or add a LIMIT", MaxResultSize>>20)

// page is how far a statement has come. What the next page needs of it is the paging state.
type page struct {
	// remaining and remainingInPartition are what is left of LIMIT and PER PARTITION LIMIT.
	remaining, remainingInPartition int
	// after is the position of the last row that was returned, or nil.
	after []byte
}

// A paging state is: version (1 byte), remaining (4), remainingInPartition (4), after, and a CRC-32 of all that (4).
// The checksum catches accidents. A forged state can only move the start of a read that its sender may make anyway.
const (
	stateVersion    = 1
	stateHeaderSize = 9
)

func (p *page) encode() []byte {
	state := append(make([]byte, 0, stateHeaderSize+len(p.after)+crc32.Size), stateVersion)
	state = binary.BigEndian.AppendUint32(state, uint32(p.remaining))
	state = append(binary.BigEndian.AppendUint32(state, uint32(p.remainingInPartition)), p.after...)
	return binary.BigEndian.AppendUint32(state, crc32.ChecksumIEEE(state))
}

func decodePage(state []byte) (page, error) {
	end := len(state) - crc32.Size
	if end <= stateHeaderSize || state[0] != stateVersion || crc32.ChecksumIEEE(state[:end]) != binary.BigEndian.Uint32(state[end:]) {
		return page{}, row.ErrBadPosition
	}
	p := page{
		remaining:            int(int32(binary.BigEndian.Uint32(state[1:]))),
		remainingInPartition: int(int32(binary.BigEndian.Uint32(state[5:]))),
		after:                state[stateHeaderSize:end],
	}
	if p.remaining <= 0 || p.remainingInPartition < 0 {
		return page{}, row.ErrBadPosition
	}
	return p, nil
}

// evalLimit returns noLimit if there is none, or if it is left unset.
func evalLimit(limit *term.Term, req *statement.Request) (int, error) {
	if limit == nil {
		return noLimit, nil
	}
	switch value, unset, err := limit.Eval(req); {
	case err != nil:
		return 0, err
	case unset:
		return noLimit, nil
	case value == nil:
		return 0, cqlerr.Invalidf("Invalid null value of limit")
	case len(value) == 0 || cqltype.DecodeInt(value) <= 0:
		return 0, cqlerr.Invalidf("LIMIT must be strictly positive")
	default:
		return int(cqltype.DecodeInt(value)), nil
	}
}
