// Package reexec lets a test binary act as another program when it is started again as a child process.
package reexec

import (
	"flag"
	"os"
)

const flagName = "manto.child"

// Instead, called from an init function, makes the binary run main in place of its tests. main must exit.
//
// main cannot simply be called: DuckDB's threads call into Go, and those calls wait until every package has been
// initialised. So it runs as a flag's action, when the test binary parses its command line.
func Instead(main func()) {
	if flag.Lookup(flagName) != nil {
		return
	}
	args := os.Args
	os.Args = []string{args[0], "-" + flagName}
	flag.BoolFunc(flagName, "", func(string) error {
		os.Args = args
		main()
		return nil
	})
}
