package cqlerr

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestedLength keeps the quadratic comparison away from text that cannot be a mistyped name.
const maxSuggestedLength = 256

// Suggest returns ". Did you mean x?" for the known name nearest to an unknown one, or "" if none is near.
func Suggest(unknown string, known iter.Seq[string]) string {
	if len(unknown) > maxSuggestedLength {
		return ""
	}
	unknown = strings.ToLower(unknown)
	best, bestDistance := "", (len(unknown)+2)/3
	for name := range known {
		distance := levenshtein.ComputeDistance(unknown, strings.ToLower(name))
		if distance < min(len(unknown), bestDistance) || distance == bestDistance && distance < len(unknown) && (best == "" || name < best) {
			best, bestDistance = name, distance
		}
	}
	if best == "" {
		return ""
	}
	if best != strings.ToLower(best) {
		best = `"` + best + `"`
	}
	return ". Did you mean " + best + "?"
}
