package cli

import (
	"cmp"
	"context"
	"net"
	"os"
	"strconv"

	"github.com/mantodb/manto/internal/migrate"
	"github.com/mantodb/manto/internal/remote"
	"github.com/mantodb/manto/internal/sql/source"
)

type migrateCommand struct {
	From         string   `help:"Contact points of the Cassandra or ScyllaDB cluster, separated by commas." required:"" placeholder:"HOST[:PORT]" env:"-"`
	Keyspace     string   `help:"Keyspace to copy." required:"" placeholder:"KS" env:"-"`
	Table        []string `help:"Copy only these tables." placeholder:"TABLE" env:"-"`
	FromUser     string   `help:"Role to log in to the source as."`
	FromPassword string   `help:"Its password; the variable keeps it out of the process list."`
	FromTLSCA    string   `help:"Use TLS to the source, trusting the certificates in this PEM file." name:"from-tls-ca" placeholder:"FILE"`
	Consistency  string   `help:"Level at which the source is read." enum:"ONE,LOCAL_ONE,LOCAL_QUORUM,QUORUM,ALL" default:"LOCAL_QUORUM" env:"-"`
	State        string   `help:"File that records progress, for resuming (default: manto-migrate-KS.json)." placeholder:"FILE" env:"-"`
	Verify       bool     `help:"Compare both sides after copying." default:"true" negatable:"" env:"-"`
	remote.Node
}

func (c *migrateCommand) Run(ctx context.Context) (err error) {
	config := migrate.Config{
		From: source.Options{
			Hosts: source.SplitHosts(c.From), Keyspace: c.Keyspace, User: c.FromUser, Password: c.FromPassword, Consistency: c.Consistency,
		},
		To:     source.Options{Hosts: []string{net.JoinHostPort(c.Host, strconv.Itoa(int(c.CQLPort)))}, User: c.User, Password: c.Password},
		Tables: c.Table, StateFile: cmp.Or(c.State, "manto-migrate-"+c.Keyspace+".json"), SkipVerify: !c.Verify, Out: os.Stdout,
	}
	if config.From.CA, err = readIfNamed(c.FromTLSCA); err != nil {
		return err
	}
	if config.To.CA, err = readIfNamed(c.TLSCA); err != nil {
		return err
	}
	return migrate.Run(ctx, config)
}

func readIfNamed(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	return string(text), err
}
