package parser_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cockroachdb/datadriven"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cqlerr"
)

func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			switch d.Cmd {
			case "parse":
				for line := range strings.Lines(d.Input) {
					if statement, err := parser.Parse(strings.TrimSpace(line)); err != nil {
						fmt.Fprintln(&out, err)
					} else {
						fmt.Fprintln(&out, outline(reflect.ValueOf(statement)))
					}
				}
			case "tokenize":
				kinds := strings.Fields("end word name string integer float duration uuid hex symbol foreign unterminated")
				for token := range parser.Tokenize(d.Input) {
					fmt.Fprintln(&out, kinds[token.Kind], token.Value())
				}
			case "split":
				statements, rest := parser.Split(d.Input)
				for _, piece := range statements {
					fmt.Fprintf(&out, "%d: %q\n", piece.Line, piece.Text)
				}
				fmt.Fprintf(&out, "rest %q\n", rest.Text)
			default:
				d.Fatalf(t, "unknown command %q", d.Cmd)
			}
			return out.String()
		})
	})
}

// outline prints a tree without its zero fields.
func outline(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case *ast.Literal, *ast.Type, *ast.Column, ast.Name, ast.Operator:
		return fmt.Sprint(node)
	case *ast.Marker:
		return fmt.Sprintf("?%d%s", node.Index, node.Name)
	case *ast.Arithmetic:
		return fmt.Sprintf("(%s %c %s)", outline(reflect.ValueOf(node.Left)), node.Op, outline(reflect.ValueOf(node.Right)))
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return outline(v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, outline(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				parts = append(parts, field.Name+":"+outline(value))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

func TestNestingIsBounded(t *testing.T) {
	for _, form := range [][4]string{
		{"SELECT * FROM t WHERE k = ", "[", "1", "]"},
		{"SELECT * FROM t WHERE k = ", "(int)", "1", ""},
		{"SELECT * FROM t WHERE k = ", "f(", "1", ")"},
		{"SELECT * FROM t WHERE k = ", "1 + ", "1", ""},
		{"SELECT * FROM t WHERE ", "(", "k = 1", ")"},
		{"SELECT * FROM t GROUP BY ", "- ", "a", ""},
		{"SELECT * FROM t GROUP BY ", "", "a", ".b"},
		{"ALTER TABLE t ADD c ", "list<", "int", ">"},
	} {
		nested := func(depth int) string {
			return form[0] + strings.Repeat(form[1], depth) + form[2] + strings.Repeat(form[3], depth)
		}
		if _, err := parser.Parse(nested(parser.MaxNesting - 1)); err != nil {
			t.Errorf("%s: %v", nested(2), err)
		}
		if _, err := parser.Parse(nested(100_000)); err == nil || !strings.Contains(err.Error(), "nested too deeply") {
			t.Errorf("%s, deeply: %v", nested(2), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"queries", "schema", "errors", "tokens"} {
		script, err := os.ReadFile("testdata/scripts/" + name)
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(script)) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := parser.Split(text + "\n;")
		parsed, err := parser.Parse(text)
		if err != nil {
			if !cqlerr.Is(err, cqlerr.Syntax) || utf8.ValidString(text) && !utf8.ValidString(err.Error()) {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		if len(statements) != 1 {
			t.Fatalf("one statement was split into %v", statements)
		}
		// Views store their WHERE clause as text, so it must read back as it was.
		if query, ok := parsed.(*ast.Select); ok && query.Where != nil {
			where := ast.FormatWhere(query.Where)
			again, err := parser.Where(where)
			if err != nil || !slices.EqualFunc(query.Where, again, func(a, b ast.Relation) bool { return a.String() == b.String() }) {
				t.Fatalf("%s reads back as %v, %v", where, again, err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"select": "SELECT trip_id, started, duration FROM bikes.trips WHERE station = 42 AND started > '2018-09-30' LIMIT 10",
		"insert": "INSERT INTO bikes.trips (trip_id, started, station, station_name, duration, member) " +
			"VALUES (20983530, '2018-09-30 08:49:37', 42, 'Clark St & Lake St', 1289.0, true) USING TTL 86400",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := parser.Parse(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
