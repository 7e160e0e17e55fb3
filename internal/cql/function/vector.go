package function

import (
	"math"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

// ArrayLiteral is an Argument in square brackets, which is a list unless a vector is wanted.
type ArrayLiteral interface{ ArrayLength() int }

// Similarity scores two float vectors of one length: the higher, the nearer.
type Similarity func(a, b []byte) (float32, error)

var similarities = map[string]Similarity{"cosine": cosine, "euclidean": euclidean, "dot_product": dotProduct}

// SimilarityNamed returns the measure that a vector index names in its options. The default is cosine.
func SimilarityNamed(name string) Similarity {
	if measure := similarities[strings.ToLower(name)]; measure != nil {
		return measure
	}
	return cosine
}

// IsFloatVector reports whether similarities apply to t.
func IsFloatVector(t *cqltype.Type) bool {
	return t.Kind == cqltype.KindVector && t.Elems[0].Kind == cqltype.KindFloat
}

func vectorGenerics() []*generic {
	var functions []*generic
	for name, measure := range similarities {
		functions = append(functions, &generic{
			name: "similarity_" + name, params: []parameter{vectorLike(1), vectorLike(0)},
			build: func(name string, types []*cqltype.Type, _ *cqltype.Type) (*Function, error) {
				if types[0].Dimension != types[1].Dimension {
					return nil, cqlerr.Invalidf("All arguments must have the same vector dimensions")
				}
				return strict(name, cqltype.Float, func(args [][]byte) ([]byte, error) {
					score, err := measure(args[0], args[1])
					return encodeFloat(cqltype.Float, float64(score)), err
				}, types...), nil
			}})
	}
	return functions
}

// vectorLike takes a float vector, and gives an untyped argument the type of another.
func vectorLike(other int) parameter {
	own := func(arg Argument) *cqltype.Type {
		if literal, ok := arg.(ArrayLiteral); ok && literal.ArrayLength() > 0 {
			return cqltype.VectorOf(cqltype.Float, literal.ArrayLength())
		}
		return arg.PreferredType()
	}
	return parameter{label: "vector<float, n>", requirement: "a float vector argument", accepts: IsFloatVector,
		infer: func(call *Call, arg Argument) *cqltype.Type { return firstKnown(own(arg), own(call.Args[other])) }}
}

// sumOver adds a term for each pair of components. The conversions keep the compiler from fusing operations.
func sumOver(a, b []byte, term func(x, y float32) float32) (sum float32) {
	for i := 0; i+4 <= len(a); i += 4 {
		sum += float32(term(float32(cqltype.DecodeFloat(a[i:i+4])), float32(cqltype.DecodeFloat(b[i:i+4]))))
	}
	return sum
}

func dot(a, b []byte) float32 { return sumOver(a, b, func(x, y float32) float32 { return x * y }) }

func dotProduct(a, b []byte) (float32, error) { return (1 + dot(a, b)) / 2, nil }

func euclidean(a, b []byte) (float32, error) {
	return 1 / (1 + sumOver(a, b, func(x, y float32) float32 { return (x - y) * (x - y) })), nil
}

func cosine(a, b []byte) (float32, error) {
	lengths := float64(dot(a, a)) * float64(dot(b, b))
	if lengths == 0 {
		return 0, cqlerr.Invalidf("Function system.similarity_cosine doesn't support all-zero vectors.")
	}
	return (1 + float32(float64(dot(a, b))/math.Sqrt(lengths))) / 2, nil
}
