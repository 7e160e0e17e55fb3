package node

import (
	"context"
	"net/netip"
	"path/filepath"

	"github.com/mantodb/manto/internal/files/upload"
)

func (n *Node) serveFiles(context.Context) error {
	loopback := n.config.Listen
	if !loopback.IsLoopback() {
		loopback = netip.MustParseAddr("127.0.0.1")
	}
	uploads, err := upload.NewService(upload.Config{
		Dir: filepath.Join(n.config.Data, "uploads"), Loopback: loopback, Engine: n.engine, Logger: n.logger,
		Concurrent: n.memory.imports(), Memory: n.clients,
	})
	n.api.ServeImport(uploads)
	n.api.ServeQuery(n.sessions)
	return err
}
