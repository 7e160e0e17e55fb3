package clickhouse

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// scalars gives each of ClickHouse's plain types the smallest CQL type that holds all its values.
var scalars = map[string]string{
	"Int8": "tinyint", "Int16": "smallint", "Int32": "int", "Int64": "bigint",
	"UInt8": "smallint", "UInt16": "int", "UInt32": "bigint", "UInt64": "varint",
	"Float32": "float", "Float64": "double", "Bool": "boolean",
	"Decimal": "decimal", "Decimal32": "decimal", "Decimal64": "decimal", "Decimal128": "decimal",
	"String": "text", "FixedString": "text", "Enum": "text", "Enum8": "text", "Enum16": "text",
	"Date": "date", "Date32": "date", "DateTime": "timestamp", "DateTime64": "timestamp",
	"UUID": "uuid", "IPv4": "inet", "IPv6": "inet",
}

// containers are written with their parts in parentheses.
var containers = map[string]string{"Array": "list", "Map": "map", "Tuple": "tuple"}

const defaultPrecision = 3

// translateType returns a type in CQL, and notes in field what that leaves out. A type that is not spelled exactly as
// ClickHouse spells it is taken for CQL's.
func translateType(tokens sqltext.Tokens, field *schema.Field) (string, error) {
	name, arguments := tokens.At(0).Text, tokens.At(1).Inner.Split(",")
	if len(tokens) > 2 || len(tokens) == 2 && !tokens[1].Is("(") {
		name = ""
	}
	switch {
	case (name == "Nullable" || name == "LowCardinality") && len(arguments) == 1:
		inner, err := translateType(arguments[0], field)
		field.NotNull = field.NotNull && name != "Nullable"
		return inner, err
	case containers[name] != "" && len(arguments) > 0:
		field.NotNull = name != "Tuple"
		return translateContainer(containers[name], arguments, field)
	case scalars[name] == "" && len(arguments) > 0:
		return "", unsupported("Manto has no counterpart of the type %s", tokens)
	case scalars[name] == "":
		return tokens.String(), nil
	}
	field.NotNull = true
	if bits, unsigned := strings.CutPrefix(name, "UInt"); unsigned {
		field.UnsignedBits, _ = strconv.Atoi(bits) // the name is one of those above
	}
	if strings.HasPrefix(name, "DateTime") {
		return scalars[name], readTimeArguments(name, arguments, field)
	}
	return scalars[name], nil
}

func translateContainer(kind string, arguments []sqltext.Tokens, field *schema.Field) (string, error) {
	parts := make([]string, len(arguments))
	for i, argument := range arguments {
		var part schema.Field
		var err error
		if parts[i], err = translateType(argument, &part); err != nil {
			return "", err
		}
		if part.TicksPerSecond != 0 {
			field.TicksPerSecond, field.Zone = part.TicksPerSecond, part.Zone
		}
	}
	return "frozen<" + kind + "<" + strings.Join(parts, ", ") + ">>", nil
}

func readTimeArguments(name string, arguments []sqltext.Tokens, field *schema.Field) error {
	precision := 0
	if name == "DateTime64" {
		precision = defaultPrecision
	}
	for _, argument := range arguments {
		var err error
		if argument.At(0).Kind == sqltext.String {
			field.Zone = argument[0].Value()
			_, err = time.LoadLocation(field.Zone)
		} else {
			precision, err = strconv.Atoi(argument.String())
		}
		if err != nil || precision < 0 || precision > 9 {
			return cqlerr.Invalidf("%s takes a precision from 0 to 9 and the name of a time zone, not %s", name, argument)
		}
	}
	field.TicksPerSecond = int64(math.Pow10(precision))
	return nil
}
