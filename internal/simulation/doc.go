// Package simulation holds the tests that run whole clusters under faults, in one process and in virtual time.
//
// A seed fixes the faults and the requests. It does not fix the order in which goroutines run, so a failing seed is
// repeated with -count until it fails again:
//
//	go test ./internal/simulation -seeds 1000
//	go test ./internal/simulation -run TestFaults -first-seed 17 -seeds 1 -count 50 -failfast -node-logs
package simulation
