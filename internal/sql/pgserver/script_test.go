package pgserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/mantotest"
)

// TestScripts runs the files in testdata against one node. Each has a keyspace of its own name, and these commands:
//
//	sql [as=NAME]  sends each line as a simple query, on the connection of that name
//	copy           sends its first line as a query, and the rest as the data of a COPY
//	cql            sends each line to the CQL port, in the keyspace given as keyspace=
//
// $CQL stands for the node's CQL address.
func TestScripts(t *testing.T) {
	node := mantotest.Start(t)
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{t: t, node: node, keyspace: strings.TrimPrefix(path, "testdata/"), connections: map[string]*pgproto3.Frontend{}}
		s.cql("", "CREATE KEYSPACE "+s.keyspace+" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		defer s.cql("", "DROP KEYSPACE "+s.keyspace)
		datadriven.RunTest(t, path, s.run)
	})
}

type script struct {
	t           *testing.T
	node        *mantotest.Node
	keyspace    string
	connections map[string]*pgproto3.Frontend
	out         strings.Builder
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	s.out.Reset()
	var name, keyspace string
	d.MaybeScanArgs(t, "keyspace", &keyspace)
	d.MaybeScanArgs(t, "as", &name)
	input := strings.ReplaceAll(d.Input, "$CQL", s.node.CQLAddress())
	if d.Cmd == "copy" {
		query, data, _ := strings.Cut(input, "\n")
		s.sql(name, query, data+"\n")
		return s.out.String()
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(input, "\n  ", " "), "\n") {
		if d.Cmd == "cql" {
			s.cql(keyspace, line)
		} else {
			s.sql(name, line, "")
		}
	}
	return strings.ReplaceAll(s.out.String(), s.node.CQLAddress(), "$CQL")
}

func (s *script) print(format string, args ...any) {
	s.out.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " \n") + "\n")
}

func (s *script) cql(keyspace, text string) {
	conn, err := client.Dial(s.t.Context(), s.node.CQLAddress(), client.Options{})
	must(s.t, err)
	defer conn.Close()
	if keyspace != "" {
		_, err = conn.Exec(s.t.Context(), "USE "+keyspace)
		must(s.t, err)
	}
	reply, err := conn.Exec(s.t.Context(), text)
	if err != nil {
		s.print("error %#04x: %s", cqlerr.From(err).Code, firstLine(err.Error()))
		return
	} else if strings.HasPrefix(text, "RENAME") {
		s.print("%s %s %s", reply.Change.Kind, reply.Change.Target, reply.Change.Name)
	} else if reply.Columns == nil {
		s.print("ok")
	}
	for values := range reply.Rows() {
		var cells []string
		for i, value := range values {
			cells = append(cells, reply.Columns[i].Type.Format(value))
		}
		s.print("  %s", strings.Join(cells, " | "))
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (s *script) sql(connection, query, data string) {
	if s.connections[connection] == nil {
		s.connections[connection] = dial(s.t, strings.Replace(s.node.PostgresURL(), "/manto?", "/"+s.keyspace+"?", 1))
	}
	frontend := s.connections[connection]
	send(s.t, frontend, &pgproto3.Query{String: query})
	for {
		switch message := receive(s.t, frontend).(type) {
		case *pgproto3.ReadyForQuery:
			return
		case *pgproto3.CopyInResponse:
			send(s.t, frontend, &pgproto3.CopyData{Data: []byte(data)}, &pgproto3.CopyDone{})
		default:
			if text := describe(message); text != "" {
				s.print("%s", text)
			}
		}
	}
}

// describe returns "" for a message that says nothing in a script.
func describe(message pgproto3.BackendMessage) string {
	var cells []string
	switch message := message.(type) {
	case *pgproto3.RowDescription:
		for _, field := range message.Fields {
			cells = append(cells, string(field.Name))
		}
		return "[" + strings.Join(cells, ", ") + "]"
	case *pgproto3.DataRow:
		for _, value := range message.Values {
			if value == nil {
				value = []byte("NULL")
			}
			cells = append(cells, string(value))
		}
		return "  " + strings.Join(cells, " | ")
	case *pgproto3.CopyData:
		return "  " + string(message.Data)
	case *pgproto3.CommandComplete:
		return string(message.CommandTag)
	case *pgproto3.ErrorResponse:
		return fmt.Sprintf("%s %s: %s", message.Severity, message.Code, firstLine(strings.Replace(message.Message, "\nRows", "; rows", 1)))
	case *pgproto3.NoticeResponse:
		return message.Severity + ": " + message.Message
	case *pgproto3.ParameterStatus:
		return "now " + message.Name + " = " + message.Value
	case *pgproto3.CopyOutResponse, *pgproto3.CopyDone:
		return ""
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t testing.TB, url string) *pgproto3.Frontend {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	must(t, err)
	hijacked, err := conn.Hijack()
	must(t, err)
	t.Cleanup(func() { hijacked.Conn.Close() })
	return hijacked.Frontend
}

func send(t testing.TB, frontend *pgproto3.Frontend, messages ...pgproto3.FrontendMessage) {
	t.Helper()
	for _, message := range messages {
		frontend.Send(message)
	}
	must(t, frontend.Flush())
}

func receive(t testing.TB, frontend *pgproto3.Frontend) pgproto3.BackendMessage {
	t.Helper()
	message, err := frontend.Receive()
	must(t, err)
	return message
}
