package tablet

import (
	"encoding/binary"

	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/token"
)

// commandVersion opens every command. A replica that meets another version stops rather than diverge.
const commandVersion = 1

// commandKind follows the version. The numbers are stored.
type commandKind byte

const (
	commandWrite commandKind = iota + 1
	commandTruncate
	commandSchema
	commandSplit
	commandMaintain
	commandDelivery
	commandChore
	commandBatch
	commandTrial
)

// appendCommand appends all of a command but its body.
func appendCommand(dst []byte, kind commandKind, id RetryID) []byte {
	dst = binary.AppendUvarint(append(dst, commandVersion, byte(kind)), id.Origin)
	if id.Origin != 0 {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, id.Sequence), id.Floor)
	}
	return dst
}

func decodeCommand(command []byte) (kind commandKind, id RetryID, body []byte, err error) {
	d := codec.NewDecoder(command)
	if d.Byte() != commandVersion {
		return 0, id, nil, errUnknownCommand
	}
	kind = commandKind(d.Byte())
	if id.Origin = d.Uvarint(); id.Origin != 0 {
		id.Sequence, id.Floor = d.Uvarint(), d.Uvarint()
	}
	return kind, id, d.Rest(), d.Err()
}

// AppendWrite appends the command that applies mutations, all or none, if the conditions hold.
// An idempotent write needs no retry id.
func AppendWrite(dst []byte, id RetryID, mutations []row.Mutation, conditions []row.Condition) []byte {
	return row.AppendWrite(appendCommand(dst, commandWrite, id), mutations, conditions)
}

// DecodeWrite is the inverse of AppendWrite. The mutations and conditions that it puts in w point into command.
func DecodeWrite(w *row.Write, command []byte) (RetryID, error) {
	kind, id, body, err := decodeCommand(command)
	if err != nil || kind != commandWrite {
		return id, errUnknownCommand
	}
	return id, row.DecodeWrite(w, body)
}

// TruncateCommand returns the command that removes a tablet's rows of a table.
func TruncateCommand(id RetryID, table schema.TableID) []byte {
	return binary.AppendUvarint(appendCommand(nil, commandTruncate, id), uint64(table))
}

// SplitCommand returns the command that gives the tokens above at to a new tablet.
func SplitCommand(at token.Token, right ID) []byte {
	return binary.AppendUvarint(binary.AppendVarint(appendCommand(nil, commandSplit, RetryID{}), int64(at)), uint64(right))
}
