package pgserver

import (
	"bytes"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/session"
)

// extended serves a message of the extended protocol.
func (c *connection) extended(message pgproto3.FrontendMessage) error {
	switch message := message.(type) {
	case *pgproto3.Parse:
		return c.parse(message)
	case *pgproto3.Bind:
		return c.bind(message)
	case *pgproto3.Describe:
		return c.describe(message)
	case *pgproto3.Execute:
		portal, err := c.session.Portal(message.Portal)
		if err != nil {
			return err
		}
		return c.run(portal, max(0, int64(int32(message.MaxRows))))
	case *pgproto3.Close:
		if message.ObjectType == 'S' {
			c.session.CloseStatement(message.Name)
		} else {
			c.session.ClosePortal(message.Name)
		}
		c.stream.send(&pgproto3.CloseComplete{})
		return nil
	}
	return violation("unexpected message %T", message)
}

func (c *connection) parse(message *pgproto3.Parse) error {
	texts, err := session.Split(message.Query)
	if err != nil {
		return err
	}
	if len(texts) > 1 {
		return cqlerr.Syntaxf("cannot insert multiple commands into a prepared statement")
	}
	c.stream.watch()
	if _, err := c.session.Prepare(message.Name, append(texts, session.Text{})[0], slices.Clone(message.ParameterOIDs)); err != nil {
		return err
	}
	c.stream.send(&pgproto3.ParseComplete{})
	return nil
}

// binaryFormats spreads format codes over count values: none means text, and one applies to all.
func binaryFormats(codes []int16, count int) ([]bool, error) {
	if len(codes) == 0 {
		return nil, nil
	}
	if len(codes) != 1 && len(codes) != count {
		return nil, violation("bind message has %d formats for %d values", len(codes), count)
	}
	formats := make([]bool, count)
	for i := range formats {
		code := codes[i%len(codes)]
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return nil, violation("unsupported format code: %d", code)
		}
		formats[i] = code == pgproto3.BinaryFormat
	}
	return formats, nil
}

func (c *connection) bind(message *pgproto3.Bind) error {
	statement, err := c.session.Statement(message.PreparedStatement)
	if err != nil {
		return err
	}
	inBinary, err := binaryFormats(message.ParameterFormatCodes, len(message.Parameters))
	if err != nil {
		return err
	}
	arguments := make([]session.Argument, len(message.Parameters))
	for i, data := range message.Parameters {
		if arguments[i].Data = bytes.Clone(data); inBinary != nil && inBinary[i] {
			arguments[i].Format = session.BinaryFormat
		}
	}
	portal, err := c.session.Bind(message.DestinationPortal, statement, arguments)
	if err != nil {
		return err
	}
	if portal.Columns != nil {
		if portal.Binary, err = binaryFormats(message.ResultFormatCodes, len(portal.Columns)); err != nil {
			return err
		}
	}
	c.stream.send(&pgproto3.BindComplete{})
	return nil
}

func (c *connection) describe(message *pgproto3.Describe) error {
	if message.ObjectType != 'S' {
		portal, err := c.session.Portal(message.Name)
		if err == nil {
			c.output.describe(portal.Columns, portal.Binary)
		}
		return err
	}
	statement, err := c.session.Statement(message.Name)
	if err == nil {
		c.stream.send(&pgproto3.ParameterDescription{ParameterOIDs: statement.ParameterOIDs})
		c.output.describe(statement.Columns, nil)
	}
	return err
}
