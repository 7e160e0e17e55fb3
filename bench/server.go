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

const (
	startTimeout = 90 * time.Second
	// nodetoolPort is where a Cassandra node alone takes JMX, on loopback.
	nodetoolPort = "7199"
)

// A product starts one CQL node. It joins seed unless that is its own address.
type product struct {
	name    string
	command func(dir, ip, seed string) (args, env []string)
	// rowsDir is where, below a node's directory, the trips are stored.
	rowsDir string
	// hasJIT marks a server that compiles its code as it runs.
	hasJIT bool
}

var (
	manto = product{name: "Manto", rowsDir: "rows", command: func(dir, ip, seed string) (args, env []string) {
		if args = []string{"manto", "serve", "--data", dir, "--listen", ip}; seed != ip && seed != "" {
			args = append(args, "--join", seed)
		}
		return args, nil
	}}
	cassandra = product{name: "Cassandra", rowsDir: "data/bench", hasJIT: true, command: func(dir, ip, seed string) (args, env []string) {
		if env = []string{"JAVA_TOOL_OPTIONS=-Dcassandra.jmx.local.port=" + nodetoolPort}; seed != "" {
			env = []string{"SEED=" + seed, "HEAP=3G", "THREADS=32"}
		}
		return []string{"suites/peers/cassandra", dir, ip}, env
	}}
)

// withLittleMemory gives Manto its least budget, and Cassandra a heap that it can just work in.
func (p product) withLittleMemory() product {
	command := p.command
	p.command = func(dir, ip, seed string) (args, env []string) {
		args, env = command(dir, ip, seed)
		return args, append(env, "MANTO_MEMORY=256MB", "HEAP=512M")
	}
	return p
}

// server is a running process.
type server struct {
	*exec.Cmd
	product product
	ip, dir string
	// startup is the time from starting the process to its first answer.
	startup time.Duration
}

// start runs a node on the data that its address had before, if any. seed is empty for a node alone.
func (b *bench) start(p product, ip, seed, cores string) *server {
	dir := b.dirOf(p, ip)
	args, env := p.command(dir, ip, seed)
	node := b.launch(ip, dir, cores, args, env, func(ctx context.Context) error {
		conn, err := client.Dial(ctx, net.JoinHostPort(ip, "9042"), client.Options{})
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Exec(ctx, "SELECT key FROM system.local")
		return err
	})
	node.product = p
	return node
}

func (b *bench) dirOf(p product, ip string) string { return filepath.Join(b.Scratch, p.name+"-"+ip) }

// settle moves the rows of a node alone out of its write buffers, and lets compactions end. Cassandra compacts
// the table into one file. Manto has no command for either, but flushes when it stops, so it is started again.
func (b *bench) settle(node *server, table string) {
	if node.product.name == manto.name {
		node.stop()
		*node = *b.start(node.product, node.ip, "", serverCore)
	} else {
		for _, command := range []string{"flush", "compact"} {
			b.timed("java", "-XX:TieredStopAtLevel=1", "-cp", os.Getenv("CASSANDRA_JARS")+"/*", "-Duser.home="+node.dir,
				"--add-exports=java.base/sun.nio.ch=ALL-UNNAMED", "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
				"org.apache.cassandra.tools.NodeTool", "-p", nodetoolPort, command, "bench", table)
		}
	}
	b.awaitIdle(node)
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
			s.discard()
			panic(fmt.Errorf("%s did not start: %w\n%s", args[0], err, s.lastWords()))
		}
		time.Sleep(5 * time.Millisecond)
	}
	s.startup = time.Since(began)
	return s
}

func (s *server) lastWords() []byte {
	log, _ := os.ReadFile(s.dir + ".log") // it only helps to explain another failure
	return log[max(0, len(log)-4000):]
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

// pin moves all threads of a process to some cores. That fails if one of them ends meanwhile, so it is tried again.
func pin(pid int, cores string) {
	var err error
	for range 5 {
		if err = exec.Command("taskset", "-a", "-p", "-c", cores, strconv.Itoa(pid)).Run(); err == nil {
			return
		}
	}
	panic(err)
}

func diskBytes(dir string) (total float64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil { // or else a compaction has just removed it
				total += float64(info.Size())
			}
		}
		return err
	}))
	return total
}

// timed runs a command to its end.
func (b *bench) timed(args ...string) time.Duration {
	began := time.Now()
	cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
	cmd.WaitDelay = 5 * time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		panic(errors.Join(err, errors.New(string(out))))
	}
	return time.Since(began)
}
