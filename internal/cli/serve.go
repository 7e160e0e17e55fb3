package cli

import (
	"context"
	"errors"

	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/node"
)

type serveCommand struct {
	File configFile `name:"config" help:"YAML file whose keys are these flags; flags and variables override it." placeholder:"FILE"`
	node.Config
}

func (c *serveCommand) Run(ctx context.Context) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	c.TuneRuntime()
	for {
		running, err := node.Start(ctx, c.Config)
		if err == nil {
			err = errors.Join(running.Wait(ctx), running.Close())
		}
		// A node repairs its data as it starts.
		if !errors.Is(err, cluster.ErrDamaged) {
			return err
		}
	}
}
