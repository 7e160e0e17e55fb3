// Package ast holds the syntax trees of CQL, as Cassandra 5.0 defines the language.
//
// A tree says what was written and knows nothing of the schema. Names are as the schema stores them: folded to lower
// case unless they were quoted, and without the quotes. Trees are immutable once parsed.
package ast

import "strings"

// Statement is a pointer to one of this package's statement types.
type Statement interface{ statement() }

// Name names a table, view, index, type or function. Keyspace is empty if the statement gave none.
type Name struct {
	Keyspace, Name string
}

// String returns the name without quotes, as error messages show it.
func (n Name) String() string {
	if n.Keyspace == "" {
		return n.Name
	}
	return n.Keyspace + "." + n.Name
}

// reserved holds the words that are names only in double quotes.
var reserved = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`add allow alter and apply asc authorize batch begin by columnfamily create delete
		desc describe drop entries execute from full grant if in index infinity insert into is keyspace limit materialized
		modify nan norecursive not null of on or order primary rename revoke schema select set table to token truncate
		unlogged update use using view where with`) {
		words[word] = true
	}
	return words
}()

// IsReserved reports whether a lower-case word is a name only in double quotes.
func IsReserved(word string) bool { return reserved[word] }

// QuoteName writes a name so that it parses back to itself, in double quotes only if it needs them.
func QuoteName(name string) string {
	plain := name != "" && !reserved[name] && name != "true" && name != "false"
	for i := 0; plain && i < len(name); i++ {
		c := name[i]
		plain = 'a' <= c && c <= 'z' || i > 0 && ('0' <= c && c <= '9' || c == '_')
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString writes text as a string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Use is USE keyspace.
type Use struct{ Keyspace string }

// Unsupported is a statement of Cassandra's that parses and is always refused.
type Unsupported struct {
	// Feature is "user-defined functions", "user-defined aggregates", "triggers" or "certificate identities".
	Feature string
	// DropIfExists marks DROP ... IF EXISTS, which has nothing to do and so succeeds.
	DropIfExists bool
}

func (*Use) statement()         {}
func (*Unsupported) statement() {}
