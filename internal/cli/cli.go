// Package cli is the manto command line. Each command is a struct of flags with a Run method, in a file of its own,
// and leaves its work to the packages below. Run may ask for a context.Context, which SIGTERM cancels.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/mantodb/manto/internal/files/upload/child"
	"github.com/mantodb/manto/internal/sql/worker"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// command is one entry of `manto --help`.
type command struct {
	name, help string
	flags      any
}

// Main runs the command that args name and returns the exit status.
func Main(args []string) int {
	worker.RunIfChild()
	child.RunIfChild()

	options := []kong.Option{
		kong.Name("manto"),
		kong.Description("A replicated database: Cassandra's drivers, SQL on the same rows, and exactly-once Kafka ingestion."),
		kong.DefaultEnvars("MANTO"),
		kong.Vars{"version": version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	}
	for _, c := range commands() {
		options = append(options, kong.DynamicCommand(c.name, c.help, "", c.flags))
	}
	var global struct {
		Version kong.VersionFlag `help:"Print the version." env:"-"`
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := kong.Must(&global, options...).Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "manto: %v\nRun `manto --help` or `manto COMMAND --help` for usage.\n", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "manto:", err)
		return exitFailure
	}
	return 0
}

// interruptible lets Ctrl-C cancel ctx, for a command that has something to finish. A second Ctrl-C ends the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return "manto " + info.Main.Version
	}
	return "manto"
}
