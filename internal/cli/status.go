package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/remote"
)

// ClusterFlags are those of all commands about the cluster.
type ClusterFlags struct {
	Format string `help:"How to print: table or json." enum:"table,json" default:"table" env:"-"`
	remote.Node
}

// show asks the node a question and prints the answer: as it is, or through a function that writes cells between tabs.
func show[Answer any](ctx context.Context, flags *ClusterFlags, topic string, query url.Values, table func(io.Writer, Answer)) error {
	var answer Answer
	if err := flags.Call(ctx, http.MethodGet, "/api/cluster/"+topic+"?"+query.Encode(), nil, &answer); err != nil {
		return err
	}
	return printAs(flags.Format, answer, table)
}

func printAs[Value any](format string, value Value, table func(io.Writer, Value)) error {
	if format == "json" {
		return json.NewEncoder(os.Stdout).Encode(value)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	table(out, value)
	return out.Flush()
}

type statusCommand struct {
	Keyspace string `arg:"" optional:"" help:"Show the ownership of this keyspace, not the mean of all."`
	ClusterFlags
}

func (c *statusCommand) Run(ctx context.Context) error {
	return show(ctx, &c.ClusterFlags, "status", url.Values{"keyspace": {c.Keyspace}}, func(out io.Writer, status cluster.Status) {
		fmt.Fprintf(out, "Cluster %s: %s, %s\n\n", status.Name, counted(len(status.Nodes), "node"), counted(status.Tablets, "tablet"))
		fmt.Fprintln(out, "ADDRESS\tSTATUS\tSTATE\tDATACENTER\tRACK\tLOAD\tOWNS\tTOKENS\tREPLICAS\tLEADS\tHOST ID")
		pending := 0
		for _, node := range status.Nodes {
			load := "?"
			if node.Up {
				load = humanize.IBytes(uint64(node.LoadBytes))
			}
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\t%.1f%%\t%d\t%d\t%d\t%s\n", node.Address, upOrDown(node.Up), node.State,
				node.Datacenter, node.Rack, load, 100*node.Ownership, node.Tokens, node.Replicas, node.Leaders, node.HostID)
			pending += node.PendingWrites
		}
		if status.Moving > 0 {
			fmt.Fprintf(out, "\nRebalancing: %s to split or move.\n", counted(status.Moving, "tablet"))
		}
		if status.Unavailable > 0 {
			fmt.Fprintf(out, "\nNo majority of replicas is up for %s.\n", counted(status.Unavailable, "tablet"))
		}
		if pending > 0 {
			fmt.Fprintf(out, "\nWaiting for a majority: %s.\n", counted(pending, "pending write"))
		}
		if !status.MetadataAvailable {
			fmt.Fprintln(out, "\nNo majority is up for the metadata: the schema and the topology cannot change.")
		}
	})
}

type ringCommand struct {
	Keyspace string `arg:"" optional:"" help:"Show where this keyspace's tablets are."`
	ClusterFlags
}

func (c *ringCommand) Run(ctx context.Context) error {
	if c.Keyspace == "" {
		return show(ctx, &c.ClusterFlags, "ring", nil, func(out io.Writer, vnodes []cluster.VNode) {
			fmt.Fprintln(out, "TOKEN\tADDRESS\tSTATUS\tDATACENTER\tRACK")
			for _, v := range vnodes {
				fmt.Fprintf(out, "%20d\t%s\t%s\t%s\t%s\n", v.Token, v.Address, upOrDown(v.Up), v.Datacenter, v.Rack)
			}
		})
	}
	query := url.Values{"keyspace": {c.Keyspace}}
	return show(ctx, &c.ClusterFlags, "tablets", query, func(out io.Writer, tablets []cluster.TabletStatus) {
		fmt.Fprintln(out, "TABLET\tABOVE TOKEN\tUP TO TOKEN\tSIZE\tLEADER\tREPLICAS")
		for _, t := range tablets {
			leader, replicas := "none", addressList(t.Replicas)
			if t.Leader.IsValid() {
				leader = t.Leader.String()
			}
			if t.MovingTo != nil {
				replicas += ", moving to " + addressList(t.MovingTo)
			}
			fmt.Fprintf(out, "%d\t%20d\t%20d\t%s\t%s\t%s\n", t.ID, t.Start, t.End, humanize.IBytes(uint64(t.Bytes)), leader, replicas)
		}
	})
}

type endpointsCommand struct {
	Table string   `arg:"" help:"The table, as KEYSPACE.TABLE."`
	Key   []string `arg:"" sep:"none" help:"A value for each column of the partition key, unquoted. Put -- before a negative one."`
	ClusterFlags
}

func (c *endpointsCommand) Run(ctx context.Context) error {
	name, err := parser.TableName(c.Table)
	if err != nil || name.Keyspace == "" {
		return fmt.Errorf("%q does not name a table as KEYSPACE.TABLE", c.Table)
	}
	query := url.Values{"keyspace": {name.Keyspace}, "table": {name.Name}, "key": c.Key}
	return show(ctx, &c.ClusterFlags, "endpoints", query, func(out io.Writer, endpoints cluster.Endpoints) {
		fmt.Fprintf(out, "TOKEN\tTABLET\tREPLICAS\n%d\t%d\t%s\n", endpoints.Token, endpoints.Tablet, addressList(endpoints.Replicas))
	})
}

func upOrDown(up bool) string {
	if up {
		return "up"
	}
	return "down"
}

func addressList(addresses []netip.Addr) string { return strings.Trim(fmt.Sprint(addresses), "[]") }

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
