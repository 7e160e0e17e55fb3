// Package doctest holds only a test, which runs the SQL examples of README.md and docs/. Each page gets a node of its own,
// and its blocks run in order, so a page must create what it uses.
package doctest
