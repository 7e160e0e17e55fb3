// Package cqltest holds golden CQL scripts, under testdata, and runs each against a real node through its CQL port.
//
// A script starts in an empty keyspace named ks; keyspaces that it creates are dropped after it. Its commands are:
//
//	cql [ARGUMENT...]   run the statements that follow and print their results or errors
//	restart             stop the node, which flushes its rows, and start it again
//
// Each SELECT is also run prepared with pages of one and of two rows and must give the same answer, unless the command
// has once, page or bind. The arguments are:
//
//	at=SECONDS               set the request's clock that many seconds after the start of the script, to test expiry
//	timestamp=MICROS         set the request's default timestamp
//	page=ROWS                set the page size; 0 turns paging off
//	bind=(0x01,null,unset)   prepare each statement and bind these values
//	once                     run each SELECT only as it is
//	differs                  mark a difference from Cassandra, which docs/cql-differences.md lists
//
// suites/differential replays the scripts under testdata/cassandra on Cassandra too, which vouches for their output.
// Scripts under testdata/sql run with SQL enabled on the CQL port, and all others with --strict-cql.
// `go test ./internal/cqltest -rewrite` regenerates the expected output; read the diff. With -server HOST:PORT the
// scripts run against another server, such as Cassandra, which must hold nothing of value: its keyspaces are dropped.
package cqltest
