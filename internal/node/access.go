package node

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/certs"
	"github.com/mantodb/manto/internal/transport"
)

// Files in the data directory.
const (
	secretFile   = "cluster-secret"
	passwordFile = "admin-password"
	auditFile    = "audit.log"
)

const (
	auditFileMegabytes = 100
	auditFilesKept     = 10
)

// peerTLS returns nil if the links between nodes need no protection.
func (n *Node) peerTLS() (*transport.TLS, error) {
	if !n.config.requiresLogin() {
		if n.config.ClusterSecret != "" || n.config.ClusterSecretFile != "" {
			return nil, errors.New("a cluster secret is used only with --auth")
		}
		return nil, nil
	}
	secret, err := n.clusterSecret()
	if err != nil {
		return nil, err
	}
	server, client, err := certs.FromSecret(strings.TrimSpace(secret))
	if err != nil {
		return nil, err
	}
	// Kept, so that a restart needs no flag.
	return &transport.TLS{Server: server, Client: client}, writeSecret(filepath.Join(n.config.Data, secretFile), secret)
}

func (n *Node) clusterSecret() (string, error) {
	if n.config.ClusterSecret != "" {
		return n.config.ClusterSecret, nil
	}
	if n.config.ClusterSecretFile != "" {
		secret, err := os.ReadFile(n.config.ClusterSecretFile)
		return string(secret), err
	}
	path := filepath.Join(n.config.Data, secretFile)
	secret, err := os.ReadFile(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return string(secret), err
	case len(n.config.Join) > 0:
		return "", fmt.Errorf("joining needs the cluster's secret, which is in the file %s of any member's data directory; "+
			"give it with --cluster-secret-file or MANTO_CLUSTER_SECRET", secretFile)
	}
	n.logger.Warn("made the cluster's secret; nodes that join need it", "file", path)
	return rand.Text() + rand.Text(), nil
}

// writeSecret replaces a file that only its owner can read, durably.
func writeSecret(path, secret string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.TrimSpace(secret) + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (n *Node) loadClientTLS(context.Context) (err error) {
	if n.config.TLSCert != "" {
		n.clientTLS, err = certs.FromFiles(n.config.TLSCert, n.config.TLSKey, n.logger)
	} else if !n.config.Listen.IsLoopback() {
		n.logger.Warn("client ports are not encrypted; set --tls-cert and --tls-key unless the network is trusted")
	}
	return err
}

// startAuth leaves n.auth nil if authentication is off.
func (n *Node) startAuth(ctx context.Context) error {
	if !n.config.requiresLogin() {
		return nil
	}
	audit := &lumberjack.Logger{Filename: filepath.Join(n.config.Data, auditFile), MaxSize: auditFileMegabytes, MaxBackups: auditFilesKept}
	n.onClose(func() { _ = audit.Close() })
	config := auth.Config{Metadata: n.cluster, Schema: n.system.Schema, Audit: slog.New(slog.NewJSONHandler(audit, nil))}
	if c := &n.config; c.LDAPURL != nil {
		if c.LDAPURL.Scheme != "ldap" && c.LDAPURL.Scheme != "ldaps" || !strings.Contains(c.LDAPUserDN, "{user}") {
			return errors.New("--ldap-url must start with ldap:// or ldaps://, and --ldap-user-dn must contain {user}")
		}
		config.LDAP = &auth.LDAP{
			URL: c.LDAPURL, UserDN: c.LDAPUserDN, GroupBase: c.LDAPGroupBase, Roles: c.LDAPRoles,
			TLS: &tls.Config{ServerName: c.LDAPURL.Hostname()},
		}
	}
	n.auth = auth.New(config)
	return n.auth.Bootstrap(ctx, n.firstPassword)
}

// firstPassword writes a made-up password to its file before the role has it, so that a crash cannot lock everybody out.
func (n *Node) firstPassword() (string, error) {
	if n.config.AdminPassword != "" {
		return n.config.AdminPassword, nil
	}
	path, password := filepath.Join(n.config.Data, passwordFile), rand.Text()
	n.logger.Warn("made the administrator's password", "role", auth.Administrator, "file", path)
	return password, writeSecret(path, password)
}
