package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/proctest"
)

func wantFailure(t *testing.T, phrase string, args ...string) {
	t.Helper()
	if out, err := proctest.Run(t, args...); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("manto %q printed %q and gave %v; want a failure that says %q", args, out, err, phrase)
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServe(t *testing.T) {
	node := proctest.Start(t)
	node.Manto("shell", "-e", createKeyspace+"CREATE TABLE ks.t (k int PRIMARY KEY); INSERT INTO ks.t (k) VALUES (7)")
	wantFailure(t, "in use", "serve", "--data", node.Dir, "--listen", proctest.Address())
	wantFailure(t, "--cql-port", "serve", "--data", t.TempDir(), "--listen", node.Host)

	node.Stop()
	wantFailure(t, "start one with `manto serve`", "shell", "--host", node.Host, "-e", "DESCRIBE KEYSPACES")
	node.Restart()
	if got := node.Manto("shell", "--format=csv", "-e", "SELECT k FROM ks.t"); got != "k\n7\n" {
		t.Errorf("after a clean stop: %q", got)
	}
}

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	t.Setenv("MANTO_CONFIG", writeFile(t, "manto.yaml", "cluster_name: from file\ndc: file\nrack: file\nstrict-cql: true\nmemory: 1GB\n"))
	t.Setenv("MANTO_DC", "variable")
	t.Setenv("MANTO_RACK", "variable")
	node := proctest.Start(t, "--rack=flag")
	got := node.Manto("shell", "--format=csv", "-e", "SELECT cluster_name, data_center, rack FROM system.local")
	if !strings.HasSuffix(got, "\nfrom file,variable,flag\n") {
		t.Errorf("got %q", got)
	}
	wantFailure(t, `bad.yaml:2: unknown setting "memroy". Did you mean memory?`,
		"serve", "--config", writeFile(t, "bad.yaml", "rack: r\nmemroy: 1GB\n"))
	wantFailure(t, "is not a size", "serve", "--config", writeFile(t, "bad.yaml", "memory: plenty\n"))
}

func TestShell(t *testing.T) {
	node := proctest.Start(t)
	node.Manto("shell", "-f", writeFile(t, "setup.cql", "\uFEFF"+createKeyspace+`
		USE ks; -- a comment; with a semicolon
		CREATE TABLE t (p int, c int, v text, PRIMARY KEY (p, c));
		BEGIN BATCH
			INSERT INTO t (p, c, v) VALUES (0, 1, 'a;"b"');
			INSERT INTO t (p, c, v) VALUES (0, 2, '');
			INSERT INTO t (p, c, v) VALUES (0, 3, blobAsText(0x1b5b324a));
			INSERT INTO t (p, c) VALUES (0, 10);
		APPLY BATCH;`))
	for format, want := range map[string]string{
		"table": "  c | v\n----+---------\n  1 | a;\"b\"\n  2 |\n  3 | \\x1b[2J\n 10 | null\n(4 rows)\n\n",
		"csv":   "c,v\n1,\"a;\"\"b\"\"\"\n2,\"\"\n3,\x1b[2J\n10,\n",
		"json":  `{"c": 1, "v": "a;\"b\""}` + "\n" + `{"c": 2, "v": ""}` + "\n" + `{"c": 3, "v": "\u001b[2j"}` + "\n" + `{"c": 10, "v": null}` + "\n",
	} {
		for _, language := range []string{"--sql=false", "--sql"} {
			got := node.Manto("shell", language, "--format", format, "-e", "SELECT c, v FROM ks.t WHERE p = 0 ORDER BY c")
			if !strings.EqualFold(got, want) {
				t.Errorf("%s as %s:\n%s\nwant\n%s", language, format, got, want)
			}
		}
	}
	wantFailure(t, "Did you mean t?", "shell", "--host", node.Host, "-e", "SELECT * FROM ks.tt")
	wantFailure(t, "line 1:", "shell", "--host", node.Host, "-e", "INSERT INTO ks.t (p c) VALUES (1, 2)")
}

func TestDemo(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	out, err := proctest.Run(t, "demo", "--stream", "--trips=2000", "--listen", proctest.Address())
	if err != nil || !strings.Contains(out, "(1 row)") || !strings.Contains(out, "(10 rows)") || strings.Count(out, "(2 rows)") != 2 {
		t.Errorf("got %v and\n%s", err, out)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind: %v", left, err)
	}
}
