package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/mantodb/manto/internal/backup"
)

// ArchiveConfig is the part of Config about continuous backup.
type ArchiveConfig struct {
	Archive     string        `group:"Backup" help:"Ship every change to this directory or s3://BUCKET/PREFIX. Give it to all nodes." placeholder:"URL"`
	ArchiveKeep time.Duration `group:"Backup" help:"Prune what only moments older than this need. By default all is kept." placeholder:"DURATION"`
}

func (n *Node) openBackups(ctx context.Context) error {
	backups, err := backup.New(n.cluster, filepath.Join(n.config.Data, "restore"), n.logger)
	if err != nil {
		return err
	}
	n.api.HandleBackups(backups, n.cluster)
	n.metrics.MustRegister(storageMetrics{n.cluster, backups})
	if n.config.Archive == "" {
		return nil
	}
	location, err := backup.Absolute(n.config.Archive)
	if err != nil {
		return err
	}
	if err := backups.Prepare(ctx, location); err != nil {
		return err
	}
	n.background(func(ctx context.Context) { backups.Archive(ctx, location, n.config.ArchiveKeep) })
	return nil
}
