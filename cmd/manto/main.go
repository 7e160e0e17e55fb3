// Command manto is the Manto database: its server and its tools.
package main

import (
	"os"

	"github.com/mantodb/manto/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
