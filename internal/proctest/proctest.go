// Package proctest runs manto as real processes inside a test.
//
// The test binary stands in for manto: importing this package makes it run the command line when it is started with
// a marker in its environment. So a test always runs the code that it was built from, and nothing is linked twice.
package proctest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/mantodb/manto/internal/cli"
	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/reexec"
	"github.com/mantodb/manto/internal/remote"
	_ "github.com/mantodb/manto/mantotest" // lets the test binary stand in for a node's child processes too
)

const (
	marker       = "PROCTEST_IS_MANTO"
	startTimeout = 2 * time.Minute
)

func init() {
	if os.Getenv(marker) != "" {
		reexec.Instead(func() { os.Exit(cli.Main(os.Args[1:])) })
	}
}

// Command returns `manto args...`, ready to run. The process is killed when the test ends.
func Command(t testing.TB, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), marker+"=1")
	return cmd
}

// Run runs `manto args...` to its end and returns its standard output. An error quotes its standard error.
func Run(t testing.TB, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := Command(t, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(stdout), err
}

// Address returns a loopback address that nothing else is likely to use, so that a node can have the default ports.
func Address() string {
	return fmt.Sprintf("127.%d.%d.%d", 100+rand.N(150), rand.N(256), 1+rand.N(254))
}

// Node is a `manto serve` process on an address of its own.
type Node struct {
	remote.Node
	// Dir is its data directory, and Args are its further flags. Both may be changed while it is down.
	Dir  string
	Args []string

	t      testing.TB
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// New prepares a node without starting it. If the test fails, the end of the node's log is printed.
func New(t testing.TB, args ...string) *Node {
	dir := t.TempDir()
	n := &Node{
		Node: remote.Node{Host: Address(), CQLPort: 9042, PostgresPort: 5433, HTTPPort: 8042},
		Dir:  filepath.Join(dir, "data"), Args: args, t: t, log: filepath.Join(dir, "log"),
	}
	t.Cleanup(func() {
		n.Kill()
		if log := n.Log(); t.Failed() {
			t.Logf("log of %s:\n%s", n.Host, log[max(0, len(log)-8000):])
		}
	})
	return n
}

// Start runs a new node and waits until it answers CQL.
func Start(t testing.TB, args ...string) *Node {
	t.Helper()
	n := New(t, args...)
	n.Launch()
	n.Await()
	return n
}

// Launch starts the process, or starts it again, without waiting for it.
func (n *Node) Launch() {
	n.t.Helper()
	log, err := os.OpenFile(n.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		n.t.Fatal(err)
	}
	defer log.Close()
	cmd, exited := Command(n.t, append([]string{"serve", "--data", n.Dir, "--listen", n.Host}, n.Args...)...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		n.t.Fatal(err)
	}
	n.cmd, n.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(exited)
	}()
}

// Await waits until the node answers CQL.
func (n *Node) Await() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), startTimeout)
	defer cancel()
	for {
		conn, err := n.CQL(ctx)
		if err == nil {
			_ = conn.Close()
			return
		}
		select {
		case <-n.exited:
			n.t.Fatalf("node %s exited while starting: %v", n.Host, n.cmd.ProcessState)
		case <-ctx.Done():
			n.t.Fatalf("node %s did not start: %v", n.Host, err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Connect returns a CQL connection that is closed when the test ends.
func (n *Node) Connect() *client.Conn {
	n.t.Helper()
	conn, err := n.CQL(n.t.Context())
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Manto runs a command against this node and returns its standard output; a failure ends the test.
func (n *Node) Manto(args ...string) string {
	n.t.Helper()
	out, err := Run(n.t, append(args, "--host", n.Host)...)
	if err != nil {
		n.t.Fatalf("manto %q: %v", args, err)
	}
	return out
}

// PID returns the id of the current process.
func (n *Node) PID() int { return n.cmd.Process.Pid }

// Log returns all that the node's processes have printed.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.log) // absent until the first launch
	return string(log)
}

// Signal sends a signal, such as SIGSTOP, unless the process has already exited.
func (n *Node) Signal(signal syscall.Signal) { _ = n.cmd.Process.Signal(signal) }

// Wait waits for the process to exit and returns its status.
func (n *Node) Wait() int {
	<-n.exited
	return n.cmd.ProcessState.ExitCode()
}

// Kill ends the process as kill -9 does.
func (n *Node) Kill() {
	if n.cmd != nil {
		n.Signal(syscall.SIGKILL)
		n.Wait()
	}
}

// Stop ends the process with SIGTERM and fails the test unless it exits cleanly.
func (n *Node) Stop() {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	if status := n.Wait(); status != 0 {
		n.t.Fatalf("node %s exited with status %d", n.Host, status)
	}
}

// Restart kills the process if it still runs, starts it again and waits until it answers.
func (n *Node) Restart() {
	n.t.Helper()
	n.Kill()
	n.Launch()
	n.Await()
}
