package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/files/fit"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

// Key is a primary key, in the user's spelling of the names.
type Key struct {
	Names []string
	// PartitionSize is how many of the names make the partition key.
	PartitionSize int
}

var keyForms = []*regexp.Regexp{
	regexp.MustCompile(`^\(\s*\(([^()]+)\)\s*(?:,([^()]+))?\)$`),
	regexp.MustCompile(`^\(([^()]+)\)\s*(?:,([^()]+))?$`),
	regexp.MustCompile(`^([^(),]+)(?:,([^()]+))?$`),
}

// ParseKey reads what stands inside PRIMARY KEY (...), such as "a, b" or "(a, b), c". A header's names may be used as they are.
func ParseKey(text string) (key Key, err error) {
	for _, form := range keyForms {
		if match := form.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
			key.Names = strings.Split(match[1], ",")
			if key.PartitionSize = len(key.Names); match[2] != "" {
				key.Names = append(key.Names, strings.Split(match[2], ",")...)
			}
			break
		}
	}
	for i, name := range key.Names {
		key.Names[i] = strings.Trim(name, ` "`)
	}
	if len(key.Names) == 0 || slices.Contains(key.Names, "") {
		return key, fmt.Errorf("--key is written as inside PRIMARY KEY (...), such as 'id' or '(a, b), c', not %q", text)
	}
	return key, nil
}

// Arrange returns the columns with the key's first, in its order and frozen.
func (k Key) Arrange(columns []sqltype.Column) (arranged []sqltype.Column, err error) {
	rest := slices.Clone(columns)
	for _, name := range k.Names {
		var names []string
		for _, column := range rest {
			names = append(names, column.Name)
		}
		i := fit.Match(names, columnName(name, 0))
		if i < 0 {
			return nil, fmt.Errorf("--key names %s, which is not among the columns %.1000s%s",
				name, strings.Join(names, ", "), cqlerr.Suggest(name, slices.Values(names)))
		}
		arranged, rest = append(arranged, sqltype.Column{Name: rest[i].Name, Type: rest[i].Type.Freeze()}), slices.Delete(rest, i, i+1)
	}
	return append(arranged, rest...), nil
}
