package pgserver_test

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mantodb/manto/internal/sql/pgserver"
	"github.com/mantodb/manto/mantotest"
)

// exchange sends messages and a Sync, and checks all that comes back.
func exchange(t *testing.T, frontend *pgproto3.Frontend, want string, messages ...pgproto3.FrontendMessage) {
	t.Helper()
	send(t, frontend, append(messages, &pgproto3.Sync{})...)
	var got []string
	for {
		switch message := receive(t, frontend).(type) {
		case *pgproto3.ReadyForQuery:
			if joined := strings.Join(append(got, string(message.TxStatus)), "; "); joined != want {
				t.Errorf("got  %s\nwant %s", joined, want)
			}
			return
		case *pgproto3.ErrorResponse:
			got = append(got, message.Code)
		default:
			got = append(got, strings.TrimSpace(describe(message)))
		}
	}
}

func testPortals(t *testing.T, url string) {
	frontend := dial(t, url)
	parse := func(name, query string) *pgproto3.Parse { return &pgproto3.Parse{Name: name, Query: query} }
	bind := func(portal, statement string, arguments ...[]byte) *pgproto3.Bind {
		return &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement, Parameters: arguments}
	}
	execute := func(portal string, rows uint32) *pgproto3.Execute {
		return &pgproto3.Execute{Portal: portal, MaxRows: rows}
	}

	exchange(t, frontend, "ParseComplete; ParameterDescription; [i]; I",
		parse("s", "SELECT i FROM generate_series(1, $1::int) AS s(i)"), &pgproto3.Describe{ObjectType: 'S', Name: "s"})
	// Outside a transaction block a portal ends at Sync.
	exchange(t, frontend, "BindComplete; 1; PortalSuspended; I", bind("p", "s", []byte("3")), execute("p", 1))
	exchange(t, frontend, "34000; I", execute("p", 1))

	exchange(t, frontend, "ParseComplete; BindComplete; BEGIN; T", parse("", "BEGIN"), bind("", ""), execute("", 0))
	exchange(t, frontend, "BindComplete; BindComplete; 1; 2; PortalSuspended; 1; PortalSuspended; T",
		bind("p", "s", []byte("3")), bind("q", "s", []byte("1000000000")), execute("p", 2), execute("q", 1))
	exchange(t, frontend, "3; SELECT 1; SELECT 0; 2; PortalSuspended; CloseComplete; T",
		execute("p", 2), execute("p", 2), execute("q", 1), &pgproto3.Close{ObjectType: 'P', Name: "q"})

	// After an error everything up to Sync is skipped.
	exchange(t, frontend, "42P05; T", parse("s", "SELECT 1"), bind("", "s"), execute("", 0))
	exchange(t, frontend, "08P01; T", bind("", "s"))
	exchange(t, frontend, "BindComplete; 22P02; T", bind("", "s", []byte("three")), execute("", 0))
	exchange(t, frontend, "42601; T", parse("", "SELECT 1; SELECT 2"))
	exchange(t, frontend, "42P02; T", parse("", "SELECT $99999"))
	exchange(t, frontend, "ParseComplete; BindComplete; NoData; EmptyQueryResponse; T",
		parse("", ""), bind("", ""), &pgproto3.Describe{ObjectType: 'P'}, execute("", 0))
}

func encode(t testing.TB, messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, message := range messages {
		var err error
		data, err = message.Encode(data)
		must(t, err)
	}
	return data
}

// converse sends bytes, and returns all that the server says before it hangs up.
func converse(t testing.TB, address string, data []byte) []byte {
	parsed, err := url.Parse(address)
	must(t, err)
	socket, err := net.Dial("tcp", parsed.Host)
	must(t, err)
	defer socket.Close()
	// The server may hang up before it has read everything, which fails either of these and resets the read.
	_, _ = socket.Write(data)
	_ = socket.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(socket)
	return answer
}

func startup(version uint32, user, options string) *pgproto3.StartupMessage {
	return &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": user, "options": options}}
}

var hello = startup(pgproto3.ProtocolVersion30, "u", "")

func testBadMessages(t *testing.T, url string) {
	for want, data := range map[string][]byte{
		"exceeds the limit":       binary.BigEndian.AppendUint32(append(encode(t, hello), 'Q'), pgserver.MaxMessageBytes+5),
		"unknown message type":    append(encode(t, hello), "!\x00\x00\x00\x04"...),
		"invalid length":          []byte("GET "),
		"no user name":            encode(t, startup(pgproto3.ProtocolVersion30, "", "")),
		"invalid byte sequence":   encode(t, hello, &pgproto3.Query{String: "SELECT '\xff'"}),
		"too complex":             encode(t, hello, &pgproto3.Query{String: "SELECT " + strings.Repeat("(", 5000)}),
		`parameter "DateStyle"`:   encode(t, startup(pgproto3.ProtocolVersion30, "u", "-c datestyle=German")),
		"application_name\x00a b": encode(t, startup(pgproto3.ProtocolVersion32, "u", `-c application_name=a\ b`)),
	} {
		if answer := converse(t, url, data); !bytes.Contains(answer, []byte(want)) {
			t.Errorf("got %q, want %q in it", answer, want)
		}
	}
}

// FuzzConnection sends any bytes after a login.
func FuzzConnection(f *testing.F) {
	address := mantotest.Start(f).PostgresURL()
	exec(f, connect(f, address), createKeyspace+"; CREATE TABLE ks.t (k int, c timestamp, l list<decimal>, PRIMARY KEY (k, c))")
	for _, query := range []string{
		"INSERT INTO t AS o (k, c) VALUES (1, '2020-01-01'), (2, now()) ON CONFLICT (k, c) DO UPDATE SET l = o.l WHERE true",
		"BEGIN; SET LOCAL TIME ZONE -3; DECLARE c CURSOR FOR SELECT t.k AS x FROM ks.t WHERE k = 1 LIMIT 1; FETCH 2 c; ROLLBACK TO s",
		"UPDATE t SET l = '{1.5}' WHERE k = ANY('{1}') AND c = DATE '2020-01-01'",
		"PREPARE p (int) AS DELETE FROM t WHERE k = $1; EXECUTE p(1)",
		"CREATE TEMP VIEW v (a) AS SELECT 'pg_class'::regclass, format('%I', 'x'); COPY v TO STDOUT CSV HEADER; DROP VIEW v",
	} {
		f.Add(encode(f, &pgproto3.Query{String: query}))
	}
	f.Add(encode(f, &pgproto3.Query{String: "COPY t FROM STDIN CSV"}, &pgproto3.CopyData{Data: []byte("1,2020-01-01,\"{1}\"\n")},
		&pgproto3.CopyDone{}))
	f.Add(encode(f, &pgproto3.Parse{Query: "SELECT * FROM t WHERE k = $1", ParameterOIDs: []uint32{20}},
		&pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{make([]byte, 8)}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Close{ObjectType: 'S'}, &pgproto3.Sync{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Contains(bytes.ToLower(data), []byte("options")) || bytes.Contains(bytes.ToLower(data), []byte("engine")) {
			t.Skip("the statement might name a host to connect to")
		}
		answer := converse(t, address, append(encode(t, hello), data...))
		if _, after, found := bytes.Cut(answer, []byte("CXX000\x00Minternal error")); found {
			t.Fatalf("panic%.300s", after)
		}
	})
}

func TestTLS(t *testing.T) {
	// The certificate of httptest is for 127.0.0.1.
	web := httptest.NewTLSServer(nil)
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "node.pem")
	must(t, os.WriteFile(file, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	), 0o600))
	plain := mantotest.Start(t, "--tls-cert", file, "--tls-key", file).PostgresURL()
	_, err = pgconn.Connect(t.Context(), plain)
	wantState(t, err, "28000")
	conn := connect(t, strings.Replace(plain, "disable", "verify-full&sslrootcert="+file, 1))
	if got := one[string](t, conn, "SHOW TimeZone"); got != "UTC" {
		t.Errorf("got %q", got)
	}
}
