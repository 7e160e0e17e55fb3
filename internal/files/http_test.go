package files_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/proctest"
)

// post logs in as the node's User, if it has one. headers holds names and values in turn.
func (f fixture) post(path, body string, headers ...string) (status int, answer string) {
	url := fmt.Sprintf("http://%s:%d%s", f.node.Host, f.node.HTTPPort, path)
	request := must(http.NewRequestWithContext(f.Context(), http.MethodPost, url, strings.NewReader(body)))
	if f.node.User != "" {
		request.SetBasicAuth(f.node.User, f.node.Password)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (f fixture) answers(path, body string, want int, parts ...string) {
	f.Helper()
	status, answer := f.post(path, body)
	if f.contains(answer, parts...); status != want || !json.Valid([]byte(answer)) {
		f.Errorf("%s answers %d, want %d and JSON: %.500s", path, status, want, answer)
	}
}

func testQuery(f fixture) {
	const script = "CREATE TABLE q (id bigint PRIMARY KEY, t text); INSERT INTO q VALUES (-1, '=1+1'), (2, '')"
	f.answers("/query?keyspace=ks", script, 200, `"count":2`)
	const sql = "SELECT id, t FROM ks.q ORDER BY id"
	f.answers("/query", sql, 200, `"columns":[{"name":"id","type":"bigint"},{"name":"t","type":"text"}]`, `[-1,"=1+1"]`, `"truncated":false`)
	f.answers("/query?strings&limit=1", sql, 200, `["-1","=1+1"]`+"\n]", `"truncated":true`)
	f.answers("/query", "SELECT nothing FROM ks.q", 400, "nothing")
	f.answers("/query?fromat=csv", sql, 400, "Unknown parameter")
	if _, got := f.post("/query?spreadsheet", sql); got != "\uFEFFid,t\n-1,'=1+1\n2,\"\"\n" {
		f.Errorf("the CSV for a spreadsheet is %q", got)
	}

	const failsLate = "SELECT CASE WHEN n < 400000 THEN 1 ELSE (n || 'x')::int END FROM generate_series(1, 500000) AS s(n)"
	if status, got := f.post("/query", failsLate); !json.Valid([]byte(got)) || !strings.Contains(got, `"error":`) {
		f.Errorf("a query that fails midway answers %d, ending in %s", status, got[max(0, len(got)-200):])
	}
	if status, _ := f.post("/query?format=csv", failsLate); status == http.StatusOK {
		f.Error("a CSV that was cut short passes for whole")
	}
	for _, path := range []string{"/query", "/import?table=ks.q"} {
		if status, _ := f.post(path, sql, "Origin", "https://example.com"); status != http.StatusForbidden {
			f.Errorf("%s answers another site with %d", path, status)
		}
	}
}

func testUpload(f fixture) {
	f.answers("/import?table=ks.up&create&key=id", "id,n\n1,5\n1,6\n", 200, `"rows":2,"repeated":1`, "CREATE TABLE ks.up")
	f.answers("/import?table=ks.up", `{"id":2,"n":"x"}`+"\n"+`{"id":3}`, 422, `"rows":1`, `"line":1,"column":"n","value":"x"`)
	f.answers("/import?table=ks.none", "id\n1\n", 400, "--create")
	f.answers("/import?table=ks.up&format=parquet", "id\n1\n", 400, "upload")
	parquet := f.node.Manto("export", "--query", "SELECT 4 AS id, 7 AS n", "--to", "-", "--format", "parquet")
	form := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\n" + parquet + "\r\n--b--\r\n"
	_, answer := f.post("/import?table=ks.up", form, "Content-Type", "multipart/form-data; boundary=b")
	f.contains(answer, `"rows":1`)
	twoFiles := strings.Repeat("--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\nid\n8\r\n", 2) + "--b--\r\n"
	status, answer := f.post("/import?table=ks.up", twoFiles, "Content-Type", "multipart/form-data; boundary=b")
	f.contains(fmt.Sprint(status, answer), "400", "more than one file")
	f.answers("/import?table=ks.up", "id,n9,1", 400, "--data-binary")
	f.answers("/import?table=ks.up", "id,n\n", 200, "has no rows")
	f.expect("SELECT * FROM ks.up ORDER BY id", "id,n\n1,6\n3,\n4,7\n")
	if left := must(os.ReadDir(filepath.Join(f.node.Dir, "uploads"))); len(left) > 0 {
		f.Errorf("the uploads left %v", left)
	}
}

func TestHTTPActsAsTheCaller(t *testing.T) {
	t.Setenv("MANTO_ADMIN_PASSWORD", "the admin's password")
	f := fixture{T: t, node: proctest.New(t, "--auth")}
	f.node.User, f.node.Password = "admin", "the admin's password"
	f.node.Launch()
	f.node.Await()
	f.conn = f.node.Connect()
	f.answers("/import?table=ks.open&create&key=id", "id\n1\n", 200)
	f.exec("CREATE TABLE ks.closed (id int PRIMARY KEY)")
	f.exec("CREATE ROLE ada WITH LOGIN = true AND PASSWORD = 'a long one'")
	f.exec("GRANT MODIFY ON ks.open TO ada")

	f.node.User, f.node.Password = "ada", "a long one"
	f.answers("/import?table=ks.open", "id\n2\n", 200, `"rows":1`)
	f.answers("/import?table=ks.closed", "id\n2\n", 403, "ada")
	f.answers("/import?table=ks.new&create&key=id", "id\n2\n", 403, "ada")
	f.answers("/query", "SELECT count(*) FROM ks.open", 403, "ada")
	f.node.User = ""
	f.answers("/import?table=ks.open", "id\n2\n", 401)
}
