package cqltest

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/mantotest"
)

var server = flag.String("server", "", "run the scripts against this HOST:PORT, dropping its keyspaces, instead of a new node")

func TestScripts(t *testing.T) {
	directories, err := filepath.Glob("testdata/*")
	if err != nil || len(directories) == 0 {
		t.Fatal("no scripts found:", err)
	}
	for _, directory := range directories {
		t.Run(filepath.Base(directory), func(t *testing.T) {
			s := &script{address: *server}
			if s.address == "" {
				s.node = mantotest.Start(t, fmt.Sprint("--strict-cql=", filepath.Base(directory) != "sql"))
				s.address = s.node.CQLAddress()
			}
			datadriven.Walk(t, directory, s.runFile)
		})
	}
}

type script struct {
	node    *mantotest.Node
	address string
	conn    *client.Conn
	began   time.Time
}

func (s *script) runFile(t *testing.T, path string) {
	s.connect(t)
	defer func() { _ = s.conn.Close() }()
	for row := range s.exec(t, "SELECT keyspace_name FROM system_schema.keyspaces").Rows() {
		if name := string(row[0]); !strings.HasPrefix(name, "system") {
			s.exec(t, "DROP KEYSPACE "+cqltype.QuoteName(name))
		}
	}
	s.exec(t, "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	s.exec(t, "USE ks")
	s.began = time.Now()
	datadriven.RunTest(t, path, s.command)
}

func (s *script) connect(t *testing.T) {
	var err error
	if s.conn, err = client.Dial(t.Context(), s.address, client.Options{}); err != nil {
		t.Fatal(err)
	}
}

func (s *script) exec(t *testing.T, cql string) *wire.Reply {
	reply, err := s.conn.Exec(t.Context(), cql)
	if err != nil {
		t.Fatal(cql, ": ", err)
	}
	return reply
}

func (s *script) command(t *testing.T, d *datadriven.TestData) string {
	switch d.Cmd {
	case "cql":
		statements, last := parser.Split(d.Input)
		if last.Text != "" {
			statements = append(statements, last)
		}
		var out strings.Builder
		for _, statement := range statements {
			out.WriteString(s.statement(t, d, statement.Text))
		}
		return out.String()
	case "restart":
		if s.node != nil {
			_ = s.conn.Close()
			s.node.Restart()
			s.connect(t)
			s.exec(t, "USE ks")
		}
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return ""
}

func (s *script) statement(t *testing.T, d *datadriven.TestData, text string) string {
	query := client.Text(text)
	// The clock stands still, so that a TTL reads the same however slowly the script runs.
	seconds := 0
	d.MaybeScanArgs(t, "at", &seconds)
	query.HasNow, query.NowSeconds = true, uint32(s.began.Unix()+int64(seconds))
	query.HasTimestamp = d.MaybeScanArgs(t, "timestamp", &query.TimestampMicros)
	paged := d.MaybeScanArgs(t, "page", &query.PageSize)
	values, bound := d.Arg("bind")
	var output string
	var err error
	if bound {
		err = s.bind(t, query, values.Vals)
	}
	if err == nil {
		output, err = s.render(t, query)
	}
	if err != nil {
		refusal := cqlerr.From(err)
		return fmt.Sprintf("error %#04x: %s\n", uint32(refusal.Code), refusal.Message)
	}
	if d.HasArg("once") || paged || bound || !strings.HasPrefix(strings.ToUpper(strings.TrimSpace(text)), "SELECT") {
		return output
	}
	prepared, err := s.conn.Prepare(t.Context(), text)
	if err != nil {
		d.Fatalf(t, "preparing %s: %v", text, err)
	}
	query.Call, query.ResultID = wire.Call{ID: prepared.ID}, prepared.ResultID
	for query.PageSize = 1; query.PageSize <= 2; query.PageSize++ {
		if paged, err := s.render(t, query); err != nil || paged != output {
			d.Fatalf(t, "%s\nin pages of %d gave %v\n%s\ninstead of\n%s", text, query.PageSize, err, paged, output)
		}
	}
	return output
}

// bind prepares a query and gives it values, each of them null, unset or hexadecimal.
func (s *script) bind(t *testing.T, query *wire.Query, values []string) error {
	prepared, err := s.conn.Prepare(t.Context(), query.Text)
	if err != nil {
		return err
	}
	query.Call, query.ResultID = wire.Call{ID: prepared.ID}, prepared.ResultID
	for _, word := range slices.DeleteFunc(values, func(word string) bool { return word == "" }) {
		var value []byte
		if word != "null" && word != "unset" {
			if value, err = cqltype.Blob.Parse(word); err != nil {
				t.Fatal(err)
			}
		}
		query.Values, query.Unset = append(query.Values, value), append(query.Unset, word == "unset")
	}
	return nil
}

// render prints a result as a line of names and types and then a line of literals for each row.
func (s *script) render(t *testing.T, query *wire.Query) (string, error) {
	var out strings.Builder
	for page, err := range s.conn.Pages(t.Context(), query) {
		if err != nil {
			return "", err
		}
		cells := make([]string, len(page.Columns))
		if out.Len() == 0 && page.Columns != nil {
			for i, column := range page.Columns {
				cells[i] = column.Name + " " + column.Type.String()
			}
			fmt.Fprintln(&out, strings.Join(cells, " | "))
		}
		for row := range page.Rows() {
			for i, value := range row {
				cells[i] = page.Columns[i].Type.Literal(value)
			}
			// An empty line would end the expected output.
			fmt.Fprintln(&out, " ", strings.ReplaceAll(strings.Join(cells, " | "), "\n", "\n  >"))
		}
	}
	return out.String(), nil
}
