package wire

import (
	"crypto/md5"
	"net/netip"
	"slices"

	"github.com/mantodb/manto/internal/cql/statement"
)

// The kinds of RESULT.
const (
	resultVoid = iota + 1
	resultRows
	resultKeyspace
	resultPrepared
	resultSchemaChange
)

// The flags of metadata.
const (
	oneTable = 1 << iota
	morePages
	noColumns
	columnsChanged
)

// The kinds of event for which a client can register.
const (
	SchemaEvents   = "SCHEMA_CHANGE"
	StatusEvents   = "STATUS_CHANGE"
	TopologyEvents = "TOPOLOGY_CHANGE"
)

// Metadata says how much a result of rows tells about its columns.
type Metadata struct {
	// Skip leaves the columns out, because the client has them.
	Skip bool
	// NewID tells a version 5 client that the columns it holds are out of date.
	NewID []byte
}

// AppendReply appends a whole RESULT frame that answers request. traceID is nil unless the request was traced.
func AppendReply(dst []byte, request Header, result *statement.Result, metadata Metadata, traceID []byte) []byte {
	start, header := len(dst), request.Reply(OpResult)
	header.Flags = byte(flagIf(traceID != nil, int(FlagTracing)) | flagIf(len(result.Warnings) > 0, int(FlagWarnings)))
	if dst = append(header.Begin(dst), traceID...); len(result.Warnings) > 0 {
		dst = AppendStrings(dst, result.Warnings)
	}
	switch {
	case result.Columns != nil:
		dst = appendResultMetadata(appendInt(dst, resultRows), header.Version, result.Columns, result.PagingState, metadata)
		dst = append(appendInt(dst, result.RowCount), result.Cells...)
	case result.Keyspace != "":
		dst = AppendString(appendInt(dst, resultKeyspace), result.Keyspace)
	case result.Change != nil:
		dst = appendSchemaChange(appendInt(dst, resultSchemaChange), result.Change)
	default:
		dst = appendInt(dst, resultVoid)
	}
	return End(dst, start)
}

// Prepared answers PREPARE.
type Prepared struct {
	ID, ResultID []byte
	statement.Signature
}

// Append appends p as a RESULT body.
func (p *Prepared) Append(dst []byte, version Version) []byte {
	if dst = appendShortBytes(appendInt(dst, resultPrepared), p.ID); version >= V5 {
		dst = appendShortBytes(dst, p.ResultID)
	}
	flags := flagIf(shareTable(p.Params), oneTable)
	dst = appendInt(appendInt(appendInt(dst, flags), len(p.Params)), len(p.PartitionKeyParams))
	for _, marker := range p.PartitionKeyParams {
		dst = appendShort(dst, int(marker))
	}
	dst = appendColumns(dst, version, p.Params, flags)
	return appendResultMetadata(dst, version, p.Columns, nil, Metadata{Skip: p.Columns == nil})
}

// ResultID returns a digest of columns, by which a version 5 client says which metadata it holds.
func ResultID(columns []statement.Column) []byte {
	digest := md5.Sum(appendColumns(nil, V5, columns, 0))
	return digest[:]
}

func appendResultMetadata(dst []byte, version Version, columns []statement.Column, pagingState []byte, metadata Metadata) []byte {
	flags := flagIf(pagingState != nil, morePages) | flagIf(metadata.NewID != nil, columnsChanged) |
		flagIf(metadata.Skip, noColumns) | flagIf(!metadata.Skip && shareTable(columns), oneTable)
	if dst = appendInt(appendInt(dst, flags), len(columns)); pagingState != nil {
		dst = AppendBytes(dst, pagingState)
	}
	if metadata.NewID != nil {
		dst = appendShortBytes(dst, metadata.NewID)
	}
	if metadata.Skip {
		return dst
	}
	return appendColumns(dst, version, columns, flags)
}

func shareTable(columns []statement.Column) bool {
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(c statement.Column) bool {
		return c.Keyspace != columns[0].Keyspace || c.Table != columns[0].Table
	})
}

func appendColumns(dst []byte, version Version, columns []statement.Column, flags int) []byte {
	for i, column := range columns {
		if i == 0 || flags&oneTable == 0 {
			dst = AppendString(AppendString(dst, column.Keyspace), column.Table)
		}
		dst = appendType(AppendString(dst, column.Name), version, column.Type)
	}
	return dst
}

func appendSchemaChange(dst []byte, change *statement.SchemaChange) []byte {
	dst = AppendString(AppendString(AppendString(dst, change.Kind), change.Target), change.Keyspace)
	if change.Name == "" {
		return dst
	}
	return AppendString(dst, change.Name)
}

// SchemaEvent returns the body of an EVENT that announces change.
func SchemaEvent(change *statement.SchemaChange) []byte {
	return appendSchemaChange(AppendString(nil, SchemaEvents), change)
}

// NodeEvent returns the body of an EVENT about a node: UP or DOWN, or NEW_NODE, MOVED_NODE or REMOVED_NODE.
func NodeEvent(kind, change string, address netip.AddrPort) []byte {
	return appendAddress(AppendString(AppendString(nil, kind), change), address)
}
