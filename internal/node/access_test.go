package node_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/mantodb/manto/internal/proctest"
	"github.com/mantodb/manto/internal/remote"
)

const adminPassword = "an administrator's password"

// startWithAuth returns a node whose commands and connections log in as the administrator.
func startWithAuth(t *testing.T, args ...string) *proctest.Node {
	t.Setenv("MANTO_ADMIN_PASSWORD", adminPassword)
	t.Setenv("MANTO_USER", "admin")
	t.Setenv("MANTO_PASSWORD", adminPassword)
	node := proctest.New(t, append(args, "--auth")...)
	node.User, node.Password = "admin", adminPassword
	node.Restart()
	return node
}

func as(node *proctest.Node, user, password string) *remote.Node {
	other := node.Node
	other.User, other.Password = user, password
	return &other
}

// logins tries each port and returns their errors by name.
func logins(t *testing.T, target *remote.Node) map[string]error {
	errs := map[string]error{"http": target.Call(t.Context(), http.MethodGet, "/metrics", nil, nil)}
	cql, err := target.CQL(t.Context())
	if errs["cql"] = err; err == nil {
		_ = cql.Close()
	}
	postgres, err := target.Postgres(t.Context(), func(string) {})
	if errs["postgres"] = err; err == nil {
		_ = postgres.Close(t.Context())
	}
	return errs
}

func wantLogins(t *testing.T, target *remote.Node, succeed bool) {
	t.Helper()
	for port, err := range logins(t, target) {
		if (err == nil) != succeed {
			t.Errorf("%q with %q on the %s port: %v", target.User, target.Password, port, err)
		}
	}
}

func TestEveryPortWantsALogin(t *testing.T) {
	node := startWithAuth(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("imported"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	node.Manto("shell", "-e", `CREATE ROLE ada WITH LOGIN = true AND PASSWORD = 'päss word'; CREATE ROLE team WITH PASSWORD = 'x';
		CREATE ROLE old WITH LOGIN = true AND HASHED PASSWORD = '`+string(hash)+`'`)
	wantLogins(t, as(node, "ada", "päss word"), true)
	wantLogins(t, as(node, "old", "imported"), true)
	for _, wrong := range [][2]string{{"", ""}, {"ada", "guess"}, {"nobody", "x"}, {"team", "x"}, {"cassandra", "cassandra"}} {
		wantLogins(t, as(node, wrong[0], wrong[1]), false)
	}
	if err := as(node, "", "").Call(t.Context(), http.MethodGet, "/readyz", nil, nil); err != nil {
		t.Errorf("a probe needs no login: %v", err)
	}

	audit, err := os.ReadFile(filepath.Join(node.Dir, "audit.log"))
	for _, want := range []string{`"msg":"login","role":"ada"`, `"msg":"login refused","role":"nobody"`, "CREATE ROLE ada"} {
		if err != nil || !strings.Contains(string(audit), want) {
			t.Errorf("the audit log lacks %s: %v", want, err)
		}
	}
	visible := string(audit) + node.Log() + node.Manto("shell", "-e", "SELECT * FROM system_views.query_log")
	if strings.Contains(visible, "päss") || strings.Contains(visible, adminPassword) {
		t.Errorf("a password shows in\n%s", visible)
	}
}

func TestTheFirstStartMakesThePasswordAndTheSecret(t *testing.T) {
	first := proctest.New(t, "--auth")
	first.Launch()
	passwordFile, secretFile := filepath.Join(first.Dir, "admin-password"), filepath.Join(first.Dir, "cluster-secret")
	eventually(t, func() bool { return strings.Contains(first.Log(), "msg=ready") })
	for _, file := range []string{passwordFile, secretFile} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(first.Log(), file) {
			t.Fatalf("%s must be private and named in the log: %v", file, err)
		}
	}

	secretless := proctest.New(t, "--auth", "--join", first.Host)
	if secretless.Launch(); secretless.Wait() == 0 || !strings.Contains(secretless.Log(), "--cluster-secret-file") {
		t.Errorf("a node joined without the secret")
	}
	for _, flags := range [][]string{{"--auth", "--cluster-secret", strings.Repeat("wrong", 8)}, {}} {
		proctest.New(t, append(flags, "--join", first.Host)...).Launch()
	}
	second := proctest.New(t, "--auth", "--join", first.Host, "--cluster-secret-file", secretFile)
	second.User, second.PasswordFile = "admin", passwordFile
	if err := second.AfterApply(); err != nil {
		t.Fatal(err)
	}
	second.Restart()
	peers := second.Manto("shell", "-u", "admin", "--password-file", passwordFile, "--format=csv", "-e", "SELECT peer FROM system.peers")
	if peers != "peer\n"+first.Host+"\n" {
		t.Errorf("the peers of the second node are %q", peers)
	}
}

func TestTLSCertificatesAreReloaded(t *testing.T) {
	node, dir := proctest.New(t), t.TempDir()
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	proctest.IssueCertificate(t, node.Host, cert, key)
	node.Args, node.TLSCA = []string{"--tls-cert", cert, "--tls-key", key}, cert
	node.Restart()
	wantLogins(t, &node.Node, true)
	plain := node.Node
	plain.TLSCA = ""
	wantLogins(t, &plain, false)

	proctest.IssueCertificate(t, node.Host, cert, key) // clients now trust only the new one
	eventually(t, func() bool { return logins(t, &node.Node)["cql"] == nil })
	wantLogins(t, &node.Node, true)
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}
