package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/backup"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/httpapi"
)

type backupCommand struct {
	To   string        `required:"" help:"A directory that all nodes share, or s3://BUCKET/PREFIX." placeholder:"URL" env:"-"`
	Keep time.Duration `help:"Afterwards remove what only moments older than this need, such as 168h." placeholder:"DURATION" env:"-"`
	ClusterFlags
}

func (c *backupCommand) Run(ctx context.Context) error {
	to, err := backup.Absolute(c.To)
	if err != nil {
		return err
	}
	var summary backup.Summary
	if err := c.Call(ctx, http.MethodPost, "/api/backup", httpapi.BackupRequest{To: to, KeepSeconds: c.Keep.Seconds()}, &summary); err != nil {
		return err
	}
	return printAs(c.Format, summary, func(out io.Writer, s backup.Summary) {
		fmt.Fprintf(out, "Backed up %s, adding %s.\n", describeMoment(s), humanize.IBytes(uint64(s.StoredBytes)))
		if c.Keep > 0 {
			fmt.Fprintf(out, "Pruned %s.\n", counted(s.Pruned, "object"))
		}
	})
}

func describeMoment(s backup.Summary) string {
	return fmt.Sprintf("%s as of %s", counted(s.Keyspaces, "keyspace"), s.Time.UTC().Format(time.RFC3339Nano))
}

type restoreCommand struct {
	From string    `required:"" help:"Where the backups are." placeholder:"URL" env:"-"`
	At   time.Time `help:"The moment to bring back, such as 2027-01-31T09:30:00Z. By default, the latest." placeholder:"TIME" env:"-"`
	ClusterFlags
}

func (c *restoreCommand) Run(ctx context.Context) error {
	from, err := backup.Absolute(c.From)
	if err != nil {
		return err
	}
	var summary backup.Summary
	if err := c.Call(ctx, http.MethodPost, "/api/restore", httpapi.RestoreRequest{From: from, At: c.At}, &summary); err != nil {
		return err
	}
	return printAs(c.Format, summary, func(out io.Writer, s backup.Summary) { fmt.Fprintf(out, "Restored %s.\n", describeMoment(s)) })
}

type checkCommand struct {
	ClusterFlags
}

func (c *checkCommand) Run(ctx context.Context) error {
	var report cluster.CheckReport
	if err := c.Call(ctx, http.MethodPost, "/api/check", nil, &report); err != nil {
		return err
	}
	err := printAs(c.Format, report, func(out io.Writer, r cluster.CheckReport) {
		fmt.Fprintf(out, "Checked %s (%s), and %s of %s.\n",
			counted(r.Files, "file"), humanize.IBytes(r.Bytes), counted(r.Replicas, "replica"), counted(r.Tablets, "tablet"))
		for _, problem := range r.Problems {
			fmt.Fprintln(out, problem)
		}
	})
	if len(report.Problems) > 0 {
		return fmt.Errorf("found %s", counted(len(report.Problems), "problem"))
	}
	return err
}
