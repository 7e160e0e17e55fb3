package clickhouse

// macros spell ClickHouse's functions of one argument in DuckDB's SQL. A number of seconds since 1970 stands for a time.
var macros = map[string]string{
	"todatetime":      dateTime,
	"todate":          "CAST(" + dateTime + " AS date)",
	"tostartofminute": "date_trunc('minute', " + dateTime + ")",
	"tostartofhour":   "date_trunc('hour', " + dateTime + ")",
	"tostartofday":    "date_trunc('day', " + dateTime + ")",
	"tostartofmonth":  "CAST(date_trunc('month', " + dateTime + ") AS date)",
	"toyyyymm":        "CAST(strftime(" + dateTime + ", '%Y%m') AS int)",
	"tostring":        "CAST($1 AS text)",
	"arrayjoin":       "unnest($1)",
}

// dateTime's branches are folded away when the query is planned, since typeof is a constant.
const dateTime = `date_trunc('second', CASE
	WHEN typeof($1) IN ('DATE', 'TIMESTAMP', 'TIMESTAMP WITH TIME ZONE', 'timeuuid') THEN CAST($1 AS timestamptz)
	WHEN typeof($1) = 'VARCHAR' THEN coalesce(to_timestamp(TRY_CAST($1 AS bigint)), CAST(CASE WHEN TRY_CAST($1 AS bigint) IS NULL THEN $1 END AS timestamptz))
	ELSE to_timestamp(CAST($1 AS double)) END)`

// Macro returns the expression for one of ClickHouse's functions, or "". It suits analytics.Session.
func Macro(name string, arguments int) string {
	if arguments != 1 {
		return ""
	}
	return macros[name]
}
