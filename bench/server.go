package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/mantodb/manto/internal/cql/client"
)

// Cores, as taskset names them. A server measured per core has the first, and its load generator the second.
const (
	serverCore = "0"
	clientCore = "1"
	bothCores  = "0,1"
)

const startTimeout = 3 * time.Minute

// A product starts one CQL node. It joins seed unless that is its own address.
type product struct {
	name    string
	command func(dir, ip, seed string) (args, env []string)
	// rowsDir is where, below a node's directory, the trips are stored.
	rowsDir string
}

var (
	manto = product{name: "Manto", rowsDir: "rows", command: func(dir, ip, seed string) (args, env []string) {
		if args = []string{"manto", "serve", "--data", dir, "--listen", ip}; seed != ip && seed != "" {
			args = append(args, "--join", seed)
		}
		return args, nil
	}}
	cassandra = product{name: "Cassandra", rowsDir: "data/bench", command: func(dir, ip, seed string) (args, env []string) {
		if seed != "" {
			env = []string{"SEED=" + seed, "HEAP=3G", "THREADS=32"}
		}
		return []string{"suites/peers/cassandra", dir, ip}, env
	}}
)

// server is a running process.
type server struct {
	*exec.Cmd
	ip, dir string
	// startup is the time from starting the process to its first answer.
	startup time.Duration
}

// start runs a node on the data that its address had before, if any. seed is empty for a node alone.
func (b *bench) start(p product, ip, seed, cores string) *server {
	dir := filepath.Join(b.Scratch, p.name+"-"+ip)
	args, env := p.command(dir, ip, seed)
	return b.launch(ip, dir, cores, args, env, func(ctx context.Context) error {
		conn, err := client.Dial(ctx, net.JoinHostPort(ip, "9042"), client.Options{})
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Exec(ctx, "SELECT key FROM system.local")
		return err
	})
}

func (b *bench) launch(ip, dir, cores string, args, env []string, probe func(context.Context) error) *server {
	log := must(os.Create(dir + ".log"))
	defer log.Close()
	s := &server{Cmd: exec.CommandContext(b.ctx, "taskset", append([]string{"-c", cores}, args...)...), ip: ip, dir: dir}
	s.Env, s.Stdout, s.Stderr = append(os.Environ(), env...), log, log
	began := time.Now()
	check(s.Start())
	ctx, cancel := context.WithTimeout(b.ctx, startTimeout)
	defer cancel()
	for err := probe(ctx); err != nil; err = probe(ctx) {
		if ctx.Err() != nil {
			s.stop()
			panic(fmt.Errorf("%s did not start: %w\n%s", args[0], err, must(os.ReadFile(log.Name()))))
		}
		time.Sleep(5 * time.Millisecond)
	}
	s.startup = time.Since(began)
	return s
}

// stop may be called twice.
func (s *server) stop() {
	if s.ProcessState == nil {
		_ = s.Process.Signal(syscall.SIGTERM)
		_ = s.Wait() // a JVM exits with the signal's number
	}
}

func (s *server) discard() {
	if s.ProcessState == nil {
		_ = s.Process.Kill()
		_ = s.Wait()
	}
	check(os.RemoveAll(s.dir))
}

func (s *server) address() string { return net.JoinHostPort(s.ip, "9042") }

func (b *bench) cql(s *server, statements ...string) {
	conn := must(client.Dial(b.ctx, s.address(), client.Options{}))
	defer conn.Close()
	for _, statement := range statements {
		must(conn.Exec(b.ctx, statement))
	}
}

// pinSelf moves all threads of this process to some cores.
func pinSelf(cores string) {
	check(exec.Command("taskset", "-a", "-p", "-c", cores, strconv.Itoa(os.Getpid())).Run())
}

func diskBytes(dir string) (total float64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	}))
	return total
}

// timed runs a command to its end.
func (b *bench) timed(args ...string) time.Duration {
	began := time.Now()
	if out, err := exec.CommandContext(b.ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
		panic(errors.Join(err, errors.New(string(out))))
	}
	return time.Since(began)
}
