package function

import (
	"crypto"
	_ "crypto/md5"  //nolint:gosec // One of the digests that mask_hash offers.
	_ "crypto/sha1" //nolint:gosec // Likewise.
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"strings"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

func maskGenerics() []*generic {
	var (
		text, integer = oneOf("text", cqltype.Text), oneOf("int", cqltype.Int)
		partial       = []parameter{oneOf("[text|varchar|ascii]", cqltype.Text, cqltype.ASCII), integer, integer, text}
		likeFirst     = parameter{label: "any", infer: func(call *Call, arg Argument) *cqltype.Type {
			return firstKnown(call.Args[0].PreferredType(), call.Receiver, arg.PreferredType())
		}}
	)
	constant := func(name string, t *cqltype.Type, value []byte) *Function {
		return lenient(name, t, func([][]byte) ([]byte, error) { return value, nil }, t)
	}
	return []*generic{
		overType("mask_null", anyType, func(name string, t *cqltype.Type) *Function { return constant(name, t, nil) }),
		overType("mask_default", anyType, func(name string, t *cqltype.Type) *Function { return constant(name, t, blank(t)) }),
		{name: "mask_replace", params: []parameter{anyOrReceiver, likeFirst}, build: maskReplace},
		{name: "mask_hash", params: []parameter{anyType, text}, optional: 1, build: maskHash},
		{name: "mask_inner", params: partial, optional: 1, build: maskPart},
		{name: "mask_outer", params: partial, optional: 1, build: maskPart},
	}
}

// blank returns the value that mask_default shows for a type.
func blank(t *cqltype.Type) []byte {
	switch t.Kind {
	case cqltype.KindText, cqltype.KindASCII:
		return []byte("****")
	case cqltype.KindDate:
		return cqltype.EncodeDate(0)
	case cqltype.KindTimeUUID:
		return timeUUID(0, leastNode)
	case cqltype.KindTuple, cqltype.KindUser, cqltype.KindVector:
		parts := make([][]byte, max(len(t.Elems), t.Dimension))
		for i := range parts {
			parts[i] = blank(t.PartType(i))
		}
		return t.Pack(nil, parts)
	}
	return make([]byte, blankSizes[t.Kind])
}

// blankSizes tells how many zero bytes encode a type's zero.
var blankSizes = map[cqltype.Kind]int{
	cqltype.KindBoolean: 1, cqltype.KindTinyint: 1, cqltype.KindVarint: 1, cqltype.KindSmallint: 2, cqltype.KindDuration: 3,
	cqltype.KindInt: 4, cqltype.KindFloat: 4, cqltype.KindInet: 4, cqltype.KindList: 4, cqltype.KindSet: 4, cqltype.KindMap: 4,
	cqltype.KindDecimal: 5, cqltype.KindBigint: 8, cqltype.KindCounter: 8, cqltype.KindDouble: 8, cqltype.KindTime: 8,
	cqltype.KindTimestamp: 8, cqltype.KindUUID: 16,
}

func maskReplace(name string, types []*cqltype.Type, _ *cqltype.Type) (*Function, error) {
	return lenient(name, types[1], func(args [][]byte) ([]byte, error) { return args[1], nil }, types...), nil
}

// digests is keyed by the JVM's names, without their first hyphen.
var digests = map[string]crypto.Hash{
	"MD5": crypto.MD5, "SHA": crypto.SHA1, "SHA1": crypto.SHA1,
	"SHA224": crypto.SHA224, "SHA256": crypto.SHA256, "SHA384": crypto.SHA384, "SHA512": crypto.SHA512,
	"SHA512/224": crypto.SHA512_224, "SHA512/256": crypto.SHA512_256,
	"SHA3224": crypto.SHA3_224, "SHA3256": crypto.SHA3_256, "SHA3384": crypto.SHA3_384, "SHA3512": crypto.SHA3_512,
}

func maskHash(name string, types []*cqltype.Type, _ *cqltype.Type) (*Function, error) {
	return lenient(name, cqltype.Blob, func(args [][]byte) ([]byte, error) {
		algorithm := crypto.SHA256
		if len(args) > 1 && args[1] != nil {
			if algorithm = digests[strings.Replace(strings.ToUpper(string(args[1])), "-", "", 1)]; algorithm == 0 {
				return nil, cqlerr.Invalidf("Hash algorithm not found: %s", args[1])
			}
		}
		if args[0] == nil {
			return nil, nil
		}
		digest := algorithm.New()
		digest.Write(args[0])
		return digest.Sum(nil), nil
	}, []*cqltype.Type{types[0], cqltype.Text}[:len(types)]...), nil
}

// maskPart hides a string between, or outside of, so many characters at its start and at its end.
func maskPart(name string, types []*cqltype.Type, _ *cqltype.Type) (*Function, error) {
	hidesInner := name == "mask_inner"
	return lenient(name, types[0], func(args [][]byte) ([]byte, error) {
		padding := '*'
		if len(args) > 3 && args[3] != nil {
			if count := utf8.RuneCount(args[3]); count != 1 {
				return nil, cqlerr.Invalidf("The padding argument for function %s should be single-character, but '%s' has %d characters.",
					fullName(name), args[3], count)
			}
			padding, _ = utf8.DecodeRune(args[3])
		}
		if len(args[0]) == 0 {
			return args[0], nil
		}
		characters := []rune(string(args[0]))
		first, last := countOrZero(args[1]), len(characters)-1-countOrZero(args[2])
		for i := range characters {
			if (first <= i && i <= last) == hidesInner {
				characters[i] = padding
			}
		}
		masked := []byte(string(characters))
		return masked, types[0].Validate(masked)
	}, []*cqltype.Type{types[0], cqltype.Int, cqltype.Int, cqltype.Text}[:len(types)]...), nil
}

func countOrZero(value []byte) int {
	if len(value) == 0 {
		return 0
	}
	return int(cqltype.DecodeInt(value))
}
