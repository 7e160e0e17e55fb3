package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
)

const startTimeout = time.Minute

// node is the Manto process under test.
type node struct {
	binary, ip, dataDir string

	// running is held for reading during each statement, and for writing during a restart.
	running  sync.RWMutex
	process  *exec.Cmd
	restarts int
}

func startNode(ctx context.Context, binary, ip string) (*node, error) {
	dataDir, err := os.MkdirTemp("", "differential")
	if err != nil {
		return nil, err
	}
	n := &node{binary: binary, ip: ip, dataDir: dataDir}
	if err := n.start(ctx); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *node) dial(ctx context.Context) (*client.Conn, error) {
	return client.Dial(ctx, n.ip+":9042", client.Options{})
}

func (n *node) start(ctx context.Context) error {
	n.process = exec.Command(n.binary, "serve", "--strict-cql", "--data", n.dataDir, "--listen", n.ip)
	n.process.Stderr = os.Stderr
	if err := n.process.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := n.dial(ctx)
		if err == nil {
			_ = conn.Close()
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("waiting for Manto: %w", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (n *node) stop(signal syscall.Signal) error {
	if n.process.Process == nil {
		return nil
	}
	if err := errors.Join(n.process.Process.Signal(signal), n.process.Wait()); err != nil && signal != syscall.SIGKILL {
		return fmt.Errorf("stopping Manto: %w", err)
	}
	return nil
}

// restart alternates between a clean stop, which flushes the rows, and a kill, after which the log is replayed.
func (n *node) restart(ctx context.Context) error {
	n.running.Lock()
	defer n.running.Unlock()
	n.restarts++
	if err := n.stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[n.restarts%2]); err != nil {
		return err
	}
	return n.start(ctx)
}

func (n *node) close() {
	_ = n.stop(syscall.SIGKILL)
	_ = os.RemoveAll(n.dataDir)
}
