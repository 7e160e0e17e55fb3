package shell

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestHistoryKeepsAStatementsMeaning(t *testing.T) {
	for statement, want := range map[string][]string{
		"SELECT '--'\nFROM t":                         {"SELECT '--' FROM t;"},
		"DELETE FROM t WHERE k = 1 -- one\nAND c = 2": {"DELETE FROM t WHERE k = 1 -- one", "AND c = 2;"},
		"SELECT 1 -- one":                             {"SELECT 1 -- one", ";"},
		"SELECT 'a\nb'\nFROM t":                       {"SELECT 'a", "b'", "FROM t;"},
		"ALTER ROLE a WITH PASSWORD = 'b'":            nil,
	} {
		if got := historyEntries(statement); !slices.Equal(got, want) {
			t.Errorf("%q is kept as %q, want %q", statement, got, want)
		}
	}
}

// readOnly is SQL with no node behind it, which refuses all but SELECT.
type readOnly struct{ sqlSession }

func (readOnly) run(_ context.Context, statement string, _ printer) error {
	if strings.HasPrefix(statement, "SELECT") {
		return nil
	}
	return errors.New("refused")
}

func TestScriptErrors(t *testing.T) {
	s := &Shell{language: readOnly{}, options: Options{Out: io.Discard}}
	for script, want := range map[string]string{
		"DROP": "refused",
		"SELECT 'DROP';\r\n\r\nSELECT\n2;\nDROP;\nSELECT 3": "stopped at the statement on line 5: refused",
		"/* a load */ copy t FROM STDIN;":                   "this shell has no COPY",
	} {
		if err := s.Script(t.Context(), script); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", script, err, want)
		}
	}
}
