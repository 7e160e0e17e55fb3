// Package row is the data model: what a write says, what a read asks for, and how stored cells merge.
//
// Planners build a Write with its Builder and hand it to a Writer; they describe a Read and get each Row from a Reader.
// Below them, a row is a key and a record of cells. Records merge by Cassandra's rules, in any order with the same
// result, and with no clock or schema. docs/storage-format.md gives the bytes.
//
// The package does no I/O. Its types reuse their buffers, so none may be shared between goroutines.
package row
