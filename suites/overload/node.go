package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mantodb/manto/internal/remote"
)

const sampleInterval = 50 * time.Millisecond

// footprint is resident memory at one moment.
type footprint struct{ node, children uint64 }

func (f *footprint) total() uint64 { return f.node + f.children }

func (f *footprint) String() string {
	return fmt.Sprintf("peak memory %s (node %s, its children %s)",
		humanize.SIWithDigits(float64(f.total()), 2, "B"), humanize.Bytes(f.node), humanize.Bytes(f.children))
}

// node is a `manto serve` process whose memory is watched.
type node struct {
	remote.Node
	settings settings
	process  *os.Process
	exited   chan struct{}
	peak     atomic.Pointer[footprint]
}

func newNode(s settings) *node {
	n := &node{Node: remote.Node{Host: s.host, CQLPort: 9042, PostgresPort: 5433, HTTPPort: 8042}, settings: s}
	n.peak.Store(new(footprint))
	return n
}

func (n *node) start(ctx context.Context) error {
	s := n.settings
	output, err := os.OpenFile(filepath.Join(s.dir, "node.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.Command("manto", "serve", "--listen", s.host, "--data", filepath.Join(s.dir, "data"),
		"--memory", fmt.Sprint(s.memory), "--slow-query", "1h")
	command.Stdout, command.Stderr = output, output
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited = command.Process, exited
	go func() {
		_ = command.Wait() // It is killed, or else the run fails anyway.
		close(exited)
	}()
	go n.watch(command.Process.Pid, exited)
	for !n.hasExited() {
		if conn, err := n.CQL(ctx); err == nil {
			return conn.Close()
		}
		time.Sleep(sampleInterval)
	}
	return fmt.Errorf("the node did not start; see %s", output.Name())
}

func (n *node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

func (n *node) kill() {
	_ = n.process.Signal(syscall.SIGKILL) // It fails if the process has gone already.
	<-n.exited
}

func (n *node) metric(ctx context.Context, name string) (value string, _ error) {
	answer, err := n.Open(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return "", err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	value, _, _ = strings.Cut(rest, "\n")
	return value, err
}

func (n *node) watch(pid int, exited chan struct{}) {
	for {
		select {
		case <-exited:
			return
		case <-time.After(sampleInterval):
		}
		if now := measure(fmt.Sprint(pid)); now.total() > n.peak.Load().total() {
			n.peak.Store(now)
		}
	}
}

func measure(pid string) *footprint {
	found := &footprint{node: resident(pid)}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // The thread may have ended.
		for child := range strings.FieldsSeq(string(children)) {
			// Until a child runs its own program, it shows the node's memory as its own.
			if arguments, _ := os.ReadFile("/proc/" + child + "/cmdline"); !strings.Contains(string(arguments), "\x00serve\x00") {
				found.children += resident(child)
			}
		}
	}
	return found
}

// resident divides a page among the processes that share it, so that the program's code counts once in their sum.
func resident(pid string) uint64 {
	var kibibytes uint64
	statistics, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, proportional, _ := strings.Cut(string(statistics), "\nPss:")
	_, _ = fmt.Sscan(proportional, &kibibytes) // A process that has ended holds nothing.
	return kibibytes << 10
}
