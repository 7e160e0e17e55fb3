package sqltext

import (
	"slices"
	"testing"
)

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`MixedCase`: "mixedcase", `"Mixed ""Case"""`: `Mixed "Case"`, `'it''s \n'`: `it's \n`, `$a$ $$ ' $a$`: ` $$ ' `,
		`E'\t\101\x41\u00e9\ud83d\ude00\'''\q'`: "\tAAé😀''q", `/* a /* nested */ comment */ 1.5e-3 -- another`: "1.5e-3",
	} {
		if tokens, err := Read(text); err != nil || len(tokens) != 1 || tokens[0].Value() != want {
			t.Errorf("%s: got %v, %v; want %q", text, tokens, err, want)
		}
	}
}

func TestSplit(t *testing.T) {
	for script, want := range map[string][]string{
		"SELECT ';'; ; -- done": {"SELECT ';'", ""},
		"a; b $$ ; ":            {"a", "b $$ ;"},
		"a; /* open ;":          {"a", "/* open ;"},
		"BEGIN; BEGIN BATCH a; b; APPLY BATCH; f(x); g": {"BEGIN", "BEGIN BATCH a; b; APPLY BATCH", "f(x)", "g"},
	} {
		if complete, rest := Split(script); !slices.Equal(append(complete, rest), want) {
			t.Errorf("%s: got %q and %q, want %q", script, complete, rest, want)
		}
	}
}

// FuzzRead checks that writing tokens back keeps their meaning.
func FuzzRead(f *testing.F) {
	f.Add(`SELECT a.b::int[], E'\'', $1, $x$y$x$ /**/ FROM "t" WHERE c>=-1.5e3 AND d = {1: 0xff}; -- end`)
	f.Add("BEGIN BATCH a; -/**/- APPLY BATCH")
	f.Fuzz(func(t *testing.T, text string) {
		Split(text)
		tokens, err := Read(text)
		if err != nil {
			return
		}
		tokens.Statements()
		if again, err := Read(tokens.String()); err != nil || !slices.Equal(flatten(tokens), flatten(again)) {
			t.Errorf("%q was written as %q: %v", text, tokens, err)
		}
	})
}

func flatten(tokens Tokens) (values []string) {
	for _, token := range tokens {
		values = append(append(values, token.Value()), flatten(token.Inner)...)
	}
	return values
}
