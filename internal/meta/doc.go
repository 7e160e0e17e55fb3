// Package meta keeps what the whole cluster must agree on: the schema, the topology and small named records.
//
// It is the state machine of one Raft group, which every node follows, so reading is a pointer load and never waits.
// A change is computed from a snapshot and proposed together with what it assumed; if another change got there first,
// it is computed again. Any node may propose.
package meta
