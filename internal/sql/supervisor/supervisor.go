// Package supervisor runs a node's SQL worker, and is its client.
//
// The worker starts on first use. If it dies or stops answering, the requests in it fail and the next one starts another.
// A Supervisor may be used concurrently.
package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/ipc"
)

const (
	pingInterval = 5 * time.Second
	// pingTimeout is long because the worker has a low priority, and replays its log before it answers.
	pingTimeout = 2 * time.Minute
	// longRequest is the age from which a request counts as heavy work.
	longRequest = 500 * time.Millisecond
	// maxLastWords bounds the text of a dying worker that is passed on to clients.
	maxLastWords = 300
)

var errShutDown = cqlerr.Statef("57P01", "the node is shutting down")

// Supervisor keeps one worker.
type Supervisor struct {
	settings ipc.Settings
	gate     *gate
	logger   *slog.Logger

	lastID atomic.Uint64
	// streams maps the id of each open request to its *Stream.
	streams sync.Map

	mutex   sync.Mutex // Guards what follows.
	process *process
	closed  bool
	// requests counts those that have been given the process and are not closed.
	requests int
}

// process is one life of the worker.
type process struct {
	command *exec.Cmd
	link    *ipc.Link
	// alive ends when the process has, with the error that its requests report.
	alive context.Context
	// dismissed says that it was ended while it had no requests.
	dismissed atomic.Bool
}

// New returns a supervisor that has not started its worker. The program must call worker.RunIfChild first of all.
// statements, which may be nil, counts those that the node has run: long scans give way while it grows.
func New(settings ipc.Settings, statements func() int64, logger *slog.Logger) *Supervisor {
	return &Supervisor{settings: settings, gate: newGate(statements), logger: logger}
}

// ProcessID returns the id of the worker, or 0 if none is running.
func (s *Supervisor) ProcessID() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.process == nil || s.process.alive.Err() != nil {
		return 0
	}
	return s.process.command.Process.Pid
}

// Close ends the worker, and so all requests.
func (s *Supervisor) Close() {
	s.mutex.Lock()
	p := s.process
	s.closed = true
	s.mutex.Unlock()
	if p != nil {
		p.kill()
	}
}

// Dismiss ends the worker if it has no requests, and reports whether none is running now. The next request starts another.
func (s *Supervisor) Dismiss() bool {
	s.mutex.Lock()
	p, idle := s.process, s.requests == 0
	if idle {
		s.process = nil
	}
	s.mutex.Unlock()
	if idle && p != nil {
		p.dismissed.Store(true)
		p.kill()
	}
	return idle
}

func (s *Supervisor) release() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.requests--
}

// running returns the process for a request, which must call release.
func (s *Supervisor) running() (p *process, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		return nil, errShutDown
	}
	if s.process == nil || s.process.alive.Err() != nil {
		if s.process, err = s.start(); err != nil {
			return nil, fmt.Errorf("starting the SQL worker: %w", err)
		}
	}
	s.requests++
	return s.process, nil
}

func (s *Supervisor) start() (*process, error) {
	if os.Getenv(ipc.WorkerVariable) != "" {
		return nil, errors.New("this process is one, but did not call worker.RunIfChild")
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(s.settings)
	if err != nil {
		return nil, err
	}
	link, inherited, err := ipc.NewLink()
	if err != nil {
		return nil, err
	}
	defer inherited.Close()
	output := &output{logger: s.logger}
	// The worker gets none of the node's environment, which may hold secrets. Its argument is only for ps to show.
	command := exec.Command(program, "sql-worker")
	command.Env, command.ExtraFiles, command.Stderr = []string{ipc.WorkerVariable + "=" + string(settings)}, []*os.File{inherited}, output
	if err := command.Start(); err != nil {
		link.Close()
		return nil, err
	}
	alive, died := context.WithCancelCause(context.Background())
	p := &process{command: command, link: link, alive: alive}
	go link.Serve(s.serveScan)
	go p.watch()
	go s.spareCores(p)
	go func() {
		cause := s.explainExit(p, command.Wait(), output.last)
		link.Close()
		died(cause)
	}()
	return p, nil
}

func (s *Supervisor) explainExit(p *process, status error, lastWords string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed || p.dismissed.Load() {
		return errShutDown
	}
	s.logger.Warn("the SQL worker stopped; the next query starts another", "status", status)
	if exit, _ := errors.AsType[*exec.ExitError](status); lastWords == "" || exit == nil || !exit.Exited() {
		lastWords = fmt.Sprint(status)
	}
	return stopped{&cqlerr.Error{
		Code: cqlerr.Server, SQLState: "58000",
		Message: fmt.Sprintf("The SQL worker stopped during this query (%s). No data is lost, and the next query starts another", lastWords),
	}}
}

// stopped is the error of the requests of a worker that has died.
type stopped struct{ error }

func (s stopped) Unwrap() error { return s.error }

// kill returns when the process has ended.
func (p *process) kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.alive.Done()
}

// sleep reports whether the process is still alive after some time.
func (p *process) sleep(d time.Duration) bool {
	select {
	case <-p.alive.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (s *Supervisor) hasLongRequest() (found bool) {
	for _, stream := range s.streams.Range {
		found = found || time.Since(stream.(*Stream).began) > longRequest
	}
	return found
}

// watch kills the process if it hangs.
func (p *process) watch() {
	for p.sleep(pingInterval) {
		deadline := time.AfterFunc(pingTimeout, p.kill)
		if conn, err := p.link.Open(); err == nil {
			if conn.Send(ipc.Request{Operation: ipc.Ping}) == nil {
				_ = conn.Receive(new(ipc.Reply)) // Any answer will do.
			}
			conn.Close()
		}
		deadline.Stop()
	}
}

// output logs what the worker writes to its standard error.
type output struct {
	logger *slog.Logger
	last   string
}

func (o *output) Write(data []byte) (int, error) {
	text := strings.TrimSpace(string(data))
	o.logger.Warn("SQL worker", "output", text)
	line, _, _ := strings.Cut(text, "\n")
	o.last = strings.ToValidUTF8(line[:min(len(line), maxLastWords)], "")
	return len(data), nil
}
