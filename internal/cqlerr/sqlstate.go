package cqlerr

import "strings"

// Statef refuses a statement, with the SQLSTATE that the Postgres port reports.
func Statef(state, format string, args ...any) error {
	refusal := New(Invalid, format, args...)
	refusal.SQLState = state
	return refusal
}

var states = map[Code]string{
	Protocol:        "08P01", // protocol_violation
	BadCredentials:  "28P01", // invalid_password
	Unavailable:     "58000", // system_error
	Overloaded:      "53000", // insufficient_resources
	Truncate:        "40003", // statement_completion_unknown
	WriteTimeout:    "40003",
	ReadTimeout:     "58000",
	FunctionFailure: "22000", // data_exception
	Syntax:          "42601",
	Unauthorized:    "42501",
	Invalid:         "42000", // syntax_error_or_access_rule_violation
	Config:          "22023", // invalid_parameter_value
	AlreadyExists:   "42P07", // duplicate_table
	Unprepared:      "26000", // invalid_sql_statement_name
}

// State returns the error's SQLSTATE.
func (e *Error) State() string {
	switch state, known := states[e.Code]; {
	case e.SQLState != "":
		return e.SQLState
	case e.Code == AlreadyExists && e.Name == "":
		return "42P06" // duplicate_schema
	case e.Code == Invalid && strings.HasPrefix(e.Message, "Undefined column name"):
		return "42703"
	case known:
		return state
	}
	return "XX000" // internal_error
}
