package node_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// routes are those of the HTTP port. The fuzzer's role is no superuser, so it cannot make the node write a file or call another host.
var routes = []string{
	"POST /query", "POST /import", "GET /api/advice", "GET /api/profile", "GET /api/lineage", "GET /api/cluster/status",
	"GET /api/cluster/tablets", "GET /api/cluster/endpoints", "GET /api/cluster/ring", "DELETE /api/queries/running/",
	"GET /api/queries/running", "GET /api/queries/slow", "GET /console/", "GET /", "POST /api/",
}

const form = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\nk,v\n7,seven\n\r\n--b--\r\n"

var requests = []struct {
	route               uint8
	rest, headers, body string
}{
	{0, "?limit=1&strings&keyspace=ks", "", "INSERT INTO t (k, v) VALUES (2, 'b'); SELECT k, v, m FROM t ORDER BY v"},
	{0, "?format=csv&spreadsheet=1", "Content-Type: application/json", `{"sql": "SELECT '=1', [1.5], now(), 'é'::blob"}`},
	{0, "", "Accept: text/csv\nSec-Fetch-Site: same-origin", "\uFEFFSET TimeZone = 'UTC'; SHOW TABLES"},
	{0, "?limit=%zz", "Origin: http://localhost", ""},
	{0, "", "Authorization: Basic dTo=", "SELECT 1"},
	{1, "?table=ks.t&format=csv&delimiter=;&columns=k,v&null=-&trim", "", "8; eight\nx;-\n"},
	{1, "?table=ks.t", "Content-Type: multipart/form-data; boundary=b", form},
	{1, "?table=ks.t", "Content-Type: multipart/form-data; boundary=b", form[:len(form)-12]},
	{1, "?table=ks.u&create&key=(k),v&map=k=id&encoding=latin1&dates=dmy&epoch=s&timezone=UTC&decimal=,", "", `{"id": 1, "v": "a"}`},
	{2, "?table=ks.t&key=(v),k&query=SELECT+*+FROM+t+WHERE+v='a'", "", ""},
	{3, "?table=ks.*&column=[kv]&sample=10", "", ""},
	{4, "", "", ""},
	{5, "?keyspace=ks", "", ""},
	{6, "?keyspace=ks", "", ""},
	{7, "?keyspace=ks&table=t&key=1", "", ""},
	{9, "1", "", ""},
	{12, "../console/", "Range: bytes=1-2,4-", ""},
	{13, "metrics", "Accept: application/openmetrics-text", ""},
	{14, "cluster/remove", "", `{"nodes": ["x"]}`},
}

// FuzzHTTP sends requests through a node's own handler. None may panic, be blamed on the server, or get JSON that is malformed.
func FuzzHTTP(f *testing.F) {
	running := startInProcess(f)
	running.run(f, `CREATE DATABASE ks;
		CREATE TABLE ks.t (k int PRIMARY KEY, v text, m map<text, int>); INSERT INTO ks.t (k, v, m) VALUES (1, 'a', {'b': 2});
		CREATE ROLE u WITH LOGIN = true AND PASSWORD = 'u'; GRANT SELECT ON KEYSPACE ks TO u; GRANT MODIFY ON KEYSPACE ks TO u`)
	for _, seed := range requests {
		f.Add(seed.route, seed.rest, seed.headers, []byte(seed.body))
	}
	f.Fuzz(func(t *testing.T, route uint8, rest, headers string, body []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		method, path, _ := strings.Cut(routes[int(route)%len(routes)], " ")
		request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path+rest, bytes.NewReader(body))
		if err != nil {
			t.Skip()
		}
		request.SetBasicAuth("u", "u")
		for line := range strings.SplitSeq(headers, "\n") {
			if name, value, ok := strings.Cut(line, ": "); ok {
				request.Header.Set(name, value)
			}
		}
		answer, whole := serve(running.Handler(), request)
		isJSON := answer.Header().Get("Content-Type") == "application/json"
		if whole && ctx.Err() == nil && (answer.Code == http.StatusInternalServerError || isJSON && !json.Valid(answer.Body.Bytes())) {
			t.Errorf("%s %s gave %d: %s", method, request.URL, answer.Code, answer.Body)
		}
	})
}

// impatient is a client that hangs up after a megabyte.
type impatient struct {
	*httptest.ResponseRecorder
	left bool
}

func (c *impatient) Write(data []byte) (int, error) {
	if c.left = c.Body.Len() > 1<<20; c.left {
		return 0, io.ErrClosedPipe
	}
	return c.ResponseRecorder.Write(data)
}

// serve reports whether the answer is whole. It lets every panic through but the one by which a handler breaks off its answer.
func serve(handler http.Handler, request *http.Request) (answer *httptest.ResponseRecorder, whole bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so.
			panic(cause)
		}
	}()
	answer = httptest.NewRecorder()
	client := &impatient{ResponseRecorder: answer}
	handler.ServeHTTP(client, request)
	return answer, !client.left
}
