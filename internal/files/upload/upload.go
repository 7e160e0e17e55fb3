// Package upload imports a file that a client has sent to a node.
//
// The node only spools it. A child process of the same program reads it, so that no file can crash the node or exhaust its memory. The
// child has none of the node's environment, is told of no other path, and writes through a CQL port of its own, which admits nobody
// else and knows it by the client's role.
package upload

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/server"
	"github.com/mantodb/manto/internal/cqlerr"
)

// Limits of one node. A larger file goes through `manto import`.
const (
	MaxBytes         = 1 << 30
	MaxUnpackedBytes = 8 << 30
	// childBytes is the size at which a child's garbage collector starts to work harder.
	childBytes = 64 << 20
)

const (
	// ChildVariable is set in the environment of the child, which reads a Job from its input and writes a Report to its output.
	ChildVariable = "MANTO_UPLOAD_CHILD"
	// FileName is the upload's name in the child's working directory.
	FileName = "upload"
)

// Job is what the child is to do.
type Job struct {
	// Parameters are named as the flags of `manto import` are.
	Parameters url.Values
	// Address is the child's port. Role is empty when authentication is off.
	Address, Role, Password string
}

// Report is how an import ended.
type Report struct {
	Rows     int64 `json:"rows"`
	Repeated int64 `json:"repeated"`
	Rejected int64 `json:"rejected"`
	// Rejects holds the first of the rows that did not fit.
	Rejects []json.RawMessage `json:"rejects,omitempty"`
	Created []string          `json:"created,omitempty"`
	Notes   []string          `json:"notes,omitempty"`
	// Error is set if the import stopped, with its Code, or if rows were rejected.
	Error string      `json:"error,omitempty"`
	Code  cqlerr.Code `json:"code,omitempty"`
}

// Config holds what a Service needs of its node.
type Config struct {
	// Dir is where uploads are spooled. It is emptied at the start.
	Dir string
	// Loopback is the address of the children's ports.
	Loopback netip.Addr
	Engine   *engine.Engine
	// Concurrent is how many children may run at once. Memory pays for what they send.
	Concurrent int
	Memory     *budget.Pool
	Logger     *slog.Logger
}

// Service runs imports. It is safe to share.
type Service struct {
	config Config
	slots  chan struct{}
}

// NewService removes what a crash has left behind.
func NewService(config Config) (_ *Service, err error) {
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	return &Service{config: config, slots: make(chan struct{}, config.Concurrent)}, os.RemoveAll(config.Dir)
}

// ErrTooLarge refuses an upload.
var ErrTooLarge = cqlerr.Invalidf("An upload may have %d bytes at most; compress it, or use manto import", MaxBytes)

// Import loads a file as a role. It stops when ctx ends.
func (s *Service) Import(ctx context.Context, role string, parameters url.Values, file io.Reader) (*Report, error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		return nil, cqlerr.New(cqlerr.Overloaded, "The node is already importing all the uploads that it takes at once (%d); try again later",
			cap(s.slots))
	}
	dir := filepath.Join(s.config.Dir, rand.Text())
	defer os.RemoveAll(dir)
	if err := spool(dir, file); err != nil {
		return nil, err
	}
	job := Job{Parameters: parameters, Role: role, Password: rand.Text()}
	port, err := s.openPort(&job)
	if err != nil {
		return nil, err
	}
	defer port.Close()
	return s.runChild(ctx, dir, &job)
}

func spool(dir string, source io.Reader) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, FileName))
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(source, MaxBytes+1))
	if size > MaxBytes {
		err = ErrTooLarge
	}
	return errors.Join(err, file.Close())
}

func (s *Service) openPort(job *Job) (*server.Server, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(s.config.Loopback, 0).String())
	if err != nil {
		return nil, err
	}
	job.Address = listener.Addr().String()
	config := server.Config{Engine: s.config.Engine, Memory: s.config.Memory, Logger: s.config.Logger}
	if job.Role != "" {
		config.Login = func(_ context.Context, role, password string, _ net.Addr) error {
			if role != job.Role || subtle.ConstantTimeCompare([]byte(password), []byte(job.Password)) != 1 {
				return cqlerr.New(cqlerr.BadCredentials, "This port serves one import")
			}
			return nil
		}
	}
	return server.Serve(listener, config), nil
}

func (s *Service) runChild(ctx context.Context, dir string, job *Job) (*Report, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, program, "upload") // The argument is only for ps to show.
	command.Dir, command.Stdin = dir, bytes.NewReader(encoded)
	command.Env = []string{ChildVariable + "=1", "TMPDIR=" + dir, fmt.Sprint("GOMEMLIMIT=", childBytes)}
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		s.config.Logger.Warn("the process that read an upload failed", "status", exit, "output", string(exit.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("the process that read the upload stopped, and some rows may have been written: %w", err)
	}
	report := new(Report)
	return report, json.Unmarshal(output, report)
}
