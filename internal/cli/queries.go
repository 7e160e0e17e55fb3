package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mantodb/manto/internal/activity"
)

type queriesCommand struct {
	Cancel int64 `help:"Cancel the query with this id." placeholder:"ID" env:"-"`
	ClusterFlags
}

func (c *queriesCommand) Run(ctx context.Context) error {
	const path = "/api/queries/running"
	if c.Cancel != 0 {
		return c.Call(ctx, http.MethodDelete, fmt.Sprintf("%s/%d", path, c.Cancel), nil, nil)
	}
	var running []*activity.Run
	if err := c.Call(ctx, http.MethodGet, path, nil, &running); err != nil {
		return err
	}
	return printAs(c.Format, running, func(out io.Writer, running []*activity.Run) {
		fmt.Fprintln(out, "ID\tRUNNING FOR\tROLE\tSTATEMENT")
		for _, run := range running {
			fmt.Fprintf(out, "%d\t%s\t%q\t%q\n", run.ID, time.Since(run.Started).Round(time.Millisecond), run.Role, run.Text)
		}
	})
}
