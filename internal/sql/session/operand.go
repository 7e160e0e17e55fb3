package session

import (
	"bytes"
	"strings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Format is how an argument is encoded.
type Format uint8

// Postgres's two formats, and CQL's.
const (
	TextFormat Format = iota
	BinaryFormat
	nativeFormat
)

// Argument is the value of a parameter. Its Data is nil for null.
type Argument struct {
	Data   []byte
	Format Format
	// native is the type of Data in nativeFormat.
	native *cqltype.Type
}

// argument returns a parameter's value in the given type.
func (c *call) argument(parameter int, t *cqltype.Type) ([]byte, error) {
	switch given, codec := c.arguments[parameter], c.session.Codec(); {
	case given.Data == nil:
		return nil, nil
	case given.Format == BinaryFormat:
		return codec.ParseBinary(t, c.oids[parameter], given.Data)
	case given.Format == nativeFormat:
		return codec.Convert(given.native, t, given.Data)
	default:
		return codec.ParseText(t, string(given.Data))
	}
}

// operand is a value that needs no SQL engine: a literal or a parameter, perhaps with a cast.
type operand struct {
	// parameter is -1 for a literal.
	parameter int
	literal   string
	null      bool
	// own is the type of a cast or of an unquoted literal. Without one, the text is read as whatever type is wanted.
	own *cqltype.Type
	// compared marks an operand that picks rows, where others are stored.
	compared bool
}

// readOperand reads an operand if one comes next, and returns the number of its tokens.
func readOperand(tokens sqltext.Tokens) (o operand, length int) {
	c := tokens.Cursor()
	var cast string
	if c.Peek().Is("date", "time", "timestamp", "timestamptz", "interval", "uuid") {
		if cast = c.TypeName(); c.Peek().Kind != sqltext.String {
			return o, 0
		}
	}
	sign := ""
	if c.Peek().Is("-", "+") && c.Rest.At(1).Kind == sqltext.Number {
		sign = c.Next().Text
	}
	o.parameter = -1
	switch value := c.Next(); {
	case value.Kind == sqltext.Parameter:
		o.parameter = parameterIndex(value)
	case value.Kind == sqltext.String:
		o.literal = value.Value()
	case value.Kind == sqltext.Number && strings.Trim(value.Text, "0123456789.eE+-") == "":
		o.literal, o.own = sign+value.Text, cqltype.Decimal
	case value.Is("true", "false"):
		o.literal, o.own = value.Text, cqltype.Boolean
	case value.Is("null", "default"):
		o.null = true
	default:
		return o, 0
	}
	if cast == "" && c.Accept("::") {
		// A modifier, as in numeric(4, 2), would round.
		if typeTokens := c.Rest; typeTokens.At(1).Is("(") && !typeTokens[0].Is("varchar") {
			return o, 0
		}
		cast = c.TypeName()
	}
	if cast != "" {
		if o.own = pgvalue.Natural(pgvalue.Lookup(cast)); o.own == nil {
			return o, 0
		}
	}
	return o, len(tokens) - len(c.Rest)
}

// wholeOperand reads tokens that are an operand and nothing more.
func wholeOperand(tokens sqltext.Tokens) (operand, bool) {
	o, length := readOperand(tokens)
	return o, length > 0 && length == len(tokens)
}

// expect records the type that an operand is used as.
func (p *planner) expect(o operand, t *cqltype.Type) {
	if o.own != nil {
		t = o.own
	}
	if o.parameter >= 0 {
		p.want(o.parameter, t)
	}
}

// evaluate returns an operand's value in the given type.
func (c *call) evaluate(o operand, t *cqltype.Type) (value []byte, err error) {
	codec, own := c.session.Codec(), o.own
	if own == nil || own == cqltype.Decimal && !t.IsInteger() && t.Kind != cqltype.KindBoolean && t.Kind != cqltype.KindBlob {
		own = t
	}
	switch {
	case o.null:
		return nil, nil
	case o.parameter >= 0:
		value, err = c.argument(o.parameter, own)
	case own == cqltype.Decimal && t.IsInteger() && !strings.ContainsAny(o.literal, ".eE"):
		return codec.ParseText(t, o.literal)
	default:
		value, err = codec.ParseText(own, o.literal)
	}
	if err != nil || own == t {
		return value, err
	}
	return codec.Convert(own, t, value)
}

// isRounded reports whether value, which is the operand in type t, has lost a fraction of a number or of a day.
func (c *call) isRounded(o operand, t *cqltype.Type, value []byte) bool {
	given := o.own
	if given == nil && o.parameter >= 0 && o.parameter < len(c.oids) {
		given = pgvalue.Natural(c.oids[o.parameter])
	}
	finer := cqltype.Double
	switch {
	case value == nil || given == nil || given.IsString() || given.IsInteger() || given.Kind == t.Kind:
		return false
	case t.Kind == cqltype.KindDate:
		finer = sqltype.TimestampTZ
	case !t.IsInteger() || o.parameter < 0 && !strings.ContainsAny(o.literal, ".eE"):
		return false
	}
	before, err := c.evaluate(o, finer)
	if err != nil {
		return false
	}
	after, err := c.session.Codec().Convert(t, finer, value)
	return err == nil && !bytes.Equal(before, after)
}
