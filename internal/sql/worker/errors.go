package worker

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/vector"
)

const (
	internalError = "XX000"
	// scanFailure opens the message of a scan that could not get its rows.
	scanFailure = "receiving rows from the node: "
)

var errNotUTF8 = cqlerr.Statef("22021", "the statement is not valid UTF-8")

// states gives the SQLSTATE of DuckDB's errors. The first entry whose kind and phrase both match applies.
var states = []struct{ kind, phrase, state string }{
	{"Binder", "Referenced column", "42703"},
	{"Binder", "does not have a column named", "42703"},
	{"Binder", "Referenced table", "42P01"},
	{"Binder", "Ambiguous reference", "42702"},
	{"Binder", "GROUP BY clause", "42803"},
	{"Binder", "No function matches", "42883"},
	{"Binder", "Cannot compare", "42883"},
	{"Binder", "", "42000"},
	{"Catalog", "Table with name", "42P01"},
	{"Catalog", "Function with name", "42883"},
	{"Catalog", "", "42704"},
	{"Parser", "", "42601"},
	{"Conversion", "out of range", "22003"},
	{"Conversion", "", "22P02"},
	{"Out of Range", "", "22003"},
	{"Invalid Input", "Division by zero", "22012"},
	{"Invalid Input", "More than one row", "21000"},
	{"Invalid Input", vector.ErrOutOfMemory.Error(), "53200"},
	{"Invalid Input", scanFailure, "58000"},
	{"Out of Memory", "", "53200"},
	{"IO", "", "58030"},
	{"Permission", "", "42501"},
	{"Not implemented", "", "0A000"},
	{"INTERRUPT", "", "57014"},
	{"INTERNAL", "", internalError},
	// What is not listed counts as a fault of the data, for which a view sets a row aside. These say nothing about the data.
	{"TransactionContext", "", "40001"},
	{"Connection", "", "58000"},
	{"Executor", "", "58000"},
	{"Scheduler", "", "58000"},
	{"Serialization", "", "58000"},
}

// unhelpful matches what a client cannot use: the rewritten statement, stack traces, and advice to change locked settings.
var unhelpful = regexp.MustCompile(`(?s)(\s*\nLINE \d+:|\s*Stack Trace:|\s*Possible solutions:|, or SET \w+).*`)

// aliasOfItself matches what DuckDB says of x::int, to which the planner has added AS x, if there is no column x.
var aliasOfItself = regexp.MustCompile(`^Column (".*") referenced that exists in the SELECT clause`)

// translate turns one of DuckDB's messages into an error for a client. If DuckDB has given up, so does the worker.
func translate(message string) error {
	kind, detail, found := strings.Cut(message, " Error: ")
	if kind == "FATAL" {
		exit(errors.New(message))
	} else if !found {
		return cqlerr.Statef(internalError, "DuckDB failed: %q", message)
	}
	state := "22000"
	for _, known := range states {
		if known.kind == kind && strings.Contains(detail, known.phrase) {
			state = known.state
			break
		}
	}
	detail = unhelpful.ReplaceAllString(detail, "")
	if name := aliasOfItself.FindStringSubmatch(detail); name != nil {
		return cqlerr.Statef("42703", "column %s does not exist", name[1])
	} else if state == "22012" {
		detail = "division by zero"
	}
	return cqlerr.Statef(state, "%s", strings.TrimSpace(detail))
}

func syntaxError(sql, message string, offset int) error {
	before := sql[:min(offset, len(sql))]
	line, column := strings.Count(before, "\n")+1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return cqlerr.New(cqlerr.Syntax, "line %d:%d %s", line, column, message)
}
