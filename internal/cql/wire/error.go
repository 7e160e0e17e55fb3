package wire

import (
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

// AppendError appends a whole ERROR frame that answers request.
func AppendError(dst []byte, request Header, e *cqlerr.Error) []byte {
	start := len(dst)
	dst = appendInt(request.Reply(OpError).Begin(dst), int(e.Code))
	// A message may quote a client's bytes, and drivers fail on a string that is not UTF-8.
	dst = AppendString(dst, strings.ToValidUTF8(e.Message, "\uFFFD"))
	switch e.Code {
	case cqlerr.Unavailable:
		dst = appendInt(appendInt(appendShort(dst, int(e.Level)), e.Required), e.Available)
	case cqlerr.WriteTimeout:
		dst = AppendString(appendShortfall(dst, e), e.WriteType)
		if e.WriteType == "CAS" && request.Version >= V5 {
			dst = appendShort(dst, 0) // contentions: conditions take one round and never contend
		}
	case cqlerr.ReadTimeout:
		dst = append(appendShortfall(dst, e), 0) // no data was present
	case cqlerr.FunctionFailure:
		dst = AppendStrings(AppendString(AppendString(dst, e.Keyspace), e.Name), e.ArgumentTypes)
	case cqlerr.AlreadyExists:
		dst = AppendString(AppendString(dst, e.Keyspace), e.Name)
	case cqlerr.Unprepared:
		dst = appendShortBytes(dst, e.StatementID)
	}
	return End(dst, start)
}

func appendShortfall(dst []byte, e *cqlerr.Error) []byte {
	return appendInt(appendInt(appendShort(dst, int(e.Level)), e.Available), e.Required)
}

func decodeError(d *Decoder) error {
	e := &cqlerr.Error{Code: cqlerr.Code(d.int()), Message: string(d.shortBytes())}
	switch e.Code {
	case cqlerr.Unavailable:
		e.Level, e.Required, e.Available = d.level(), int(d.int()), int(d.int())
	case cqlerr.WriteTimeout:
		e.Level, e.Available, e.Required, e.WriteType = d.level(), int(d.int()), int(d.int()), d.string()
	case cqlerr.ReadTimeout:
		e.Level, e.Available, e.Required = d.level(), int(d.int()), int(d.int())
	case cqlerr.FunctionFailure:
		e.Keyspace, e.Name, e.ArgumentTypes = d.string(), d.string(), d.Strings()
	case cqlerr.AlreadyExists:
		e.Keyspace, e.Name = d.string(), d.string()
	case cqlerr.Unprepared:
		e.StatementID = append(e.StatementID, d.shortBytes()...)
	}
	if d.err != nil {
		return d.err
	}
	return e
}
