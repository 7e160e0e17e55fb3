// Package remote is how a command reaches a node: the flags that name one, and a client for each of its ports.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/mantodb/manto/internal/cql/client"
)

const connectTimeout = 10 * time.Second

// Node names a node and the user who connects to it. Commands embed it for its flags.
type Node struct {
	Host         string `help:"Address of a node." default:"127.0.0.1" placeholder:"IP" group:"Connection"`
	CQLPort      uint16 `help:"Its CQL port." default:"9042" name:"cql-port" group:"Connection"`
	PostgresPort uint16 `help:"Its Postgres port." default:"5433" group:"Connection"`
	HTTPPort     uint16 `help:"Its HTTP port." default:"8042" name:"http-port" group:"Connection"`
	User         string `help:"Role to log in as." short:"u" group:"Connection"`
	Password     string `help:"Its password; the variable keeps it out of the process list." group:"Connection"`
	PasswordFile string `help:"File that holds the password." placeholder:"FILE" group:"Connection"`
	TLSCA        string `help:"Use TLS, trusting the certificates in this PEM file." name:"tls-ca" placeholder:"FILE" group:"Connection"`
}

// AfterApply is kong's hook for when the flags have been read.
func (n *Node) AfterApply() error {
	if n.Password != "" || n.PasswordFile == "" {
		return nil
	}
	password, err := os.ReadFile(n.PasswordFile)
	n.Password = strings.TrimRight(string(password), "\r\n")
	return err
}

// CQL connects to the node's CQL port.
func (n *Node) CQL(ctx context.Context) (*client.Conn, error) {
	config, err := n.tlsConfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := client.Dial(ctx, n.address(n.CQLPort), client.Options{User: n.User, Password: n.Password, TLS: config})
	return conn, n.explain(n.CQLPort, err)
}

// Postgres connects to the node's Postgres port. Cancelling a query's context stops the query and keeps the connection.
func (n *Node) Postgres(ctx context.Context, onNotice func(message string)) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig("dbname=manto user=manto sslmode=disable application_name=manto")
	if err != nil {
		return nil, err
	}
	config.Host, config.Port, config.Password, config.ConnectTimeout = n.Host, n.PostgresPort, n.Password, connectTimeout
	if n.User != "" {
		config.User = n.User
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { onNotice(notice.Message) }
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: connectTimeout}
	}
	if config.TLSConfig, err = n.tlsConfig(); err != nil {
		return nil, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, n.explain(n.PostgresPort, err)
}

// Call makes a request of the node's HTTP API. request and response are JSON, and either may be nil.
func (n *Node) Call(ctx context.Context, method, path string, request, response any) error {
	var body io.Reader
	if request != nil {
		encoded, err := json.Marshal(request)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	answer, err := n.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if response == nil {
		return nil
	}
	return json.NewDecoder(answer).Decode(response)
}

// Open makes a request of the node's HTTP API and returns the body of a successful response.
func (n *Node) Open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	config, err := n.tlsConfig()
	if err != nil {
		return nil, err
	}
	base := url.URL{Scheme: "http", Host: n.address(n.HTTPPort)}
	if config != nil {
		base.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, method, base.String()+path, body)
	if err != nil {
		return nil, err
	}
	if n.User != "" {
		request.SetBasicAuth(n.User, n.Password)
	}
	transport := &http.Transport{
		TLSClientConfig: config, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
	}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return nil, n.explain(n.HTTPPort, err)
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	var refusal struct{ Error string }
	if json.NewDecoder(answer.Body).Decode(&refusal) != nil || refusal.Error == "" {
		return nil, fmt.Errorf("%s answered %s", base.Host, answer.Status)
	}
	return nil, errors.New(refusal.Error)
}

func (n *Node) address(port uint16) string { return net.JoinHostPort(n.Host, strconv.Itoa(int(port))) }

func (n *Node) explain(port uint16, err error) error {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("no node answers at %s (%w); start one with `manto serve`, or name one with --host",
			n.address(port), syscall.ECONNREFUSED)
	}
	return err
}

// tlsConfig returns nil if TLS is off.
func (n *Node) tlsConfig() (*tls.Config, error) {
	if n.TLSCA == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(n.TLSCA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", n.TLSCA)
	}
	return &tls.Config{RootCAs: roots, ServerName: n.Host}, nil
}
