package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/httpapi"
)

type decommissionCommand struct {
	Name  string `arg:"" optional:"" name:"node" help:"Its address or host id. By default, the node at --host."`
	Force bool   `help:"Go ahead although a keyspace is left with fewer replicas." env:"-"`
	ClusterFlags
}

func (c *decommissionCommand) Run(ctx context.Context) error {
	request := httpapi.RemovalRequest{Nodes: strings.Fields(c.Name), Force: c.Force}
	return c.remove(ctx, "decommission", request, "The node has handed over all its data and left the cluster.")
}

type removeNodeCommand struct {
	Names []string `arg:"" name:"node" help:"Their addresses or host ids."`
	Force bool     `help:"Go on from the survivors where these nodes were needed for a majority. This may lose data." env:"-"`
	ClusterFlags
}

func (c *removeNodeCommand) Run(ctx context.Context) error {
	request := httpapi.RemovalRequest{Nodes: c.Names, Force: c.Force}
	return c.remove(ctx, "remove", request,
		"Removed "+strings.Join(c.Names, ", ")+". A removed node can return only with an empty data directory.")
}

// remove shows progress on standard error, and the outcome on standard output.
func (f *ClusterFlags) remove(ctx context.Context, action string, request httpapi.RemovalRequest, success string) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := f.Open(ctx, http.MethodPost, "/api/cluster/"+action, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer answer.Close()
	var shown time.Time
	for updates, first := json.NewDecoder(answer), true; ; first = false {
		var update httpapi.RemovalUpdate
		if err := updates.Decode(&update); err != nil {
			return fmt.Errorf("lost touch with %s (%w); the removal goes on, and `manto status` shows how far it is", f.Host, err)
		}
		if first && update.Loss != nil && f.Format != "json" {
			printLoss(os.Stdout, update.Loss)
		}
		switch {
		case update.Error != "":
			return errors.New(update.Error)
		case update.Done:
			return printAs(f.Format, update, func(out io.Writer, _ httpapi.RemovalUpdate) { fmt.Fprintln(out, success) })
		case update.Tablets > 0 && time.Since(shown) >= time.Second:
			shown = time.Now()
			fmt.Fprintf(os.Stderr, "%s left to move\n", counted(update.Tablets, "tablet"))
		}
	}
}

func printLoss(out io.Writer, loss *cluster.Loss) {
	if loss.Metadata {
		fmt.Fprintln(out, "The latest changes of the schema and of roles may be lost.")
	}
	for _, k := range loss.Keyspaces {
		if k.Lost > 0 {
			fmt.Fprintf(out, "Keyspace %s: %.1f%% of its partitions are lost, since they had no other replica.\n",
				k.Keyspace, 100*k.Lost)
		}
		if k.Stale > 0 {
			fmt.Fprintf(out, "Keyspace %s: the latest writes to %.1f%% of its partitions may be lost.\n", k.Keyspace, 100*k.Stale)
		}
		if k.Lost+k.Stale == 0 {
			fmt.Fprintf(out, "Keyspace %s: no committed write is lost.\n", k.Keyspace)
		}
	}
	fmt.Fprintln(out, "Writes at ONE that only the removed nodes held, because they had no majority then, are lost.")
}
