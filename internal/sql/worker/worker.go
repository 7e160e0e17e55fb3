// Package worker is the child process in which a node runs DuckDB.
//
// It knows nothing of tables, roles or the cluster. It runs the statements that its node sends, asks the node for their rows, and
// keeps the column copies in one database file. The node has authorized each statement; that DuckDB can reach no file,
// network or setting is a second defence.
package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/sql/ipc"
	"github.com/mantodb/manto/internal/sql/vector"
)

const (
	niceness = 10
	// DuckDB accounts for most of its memory, and spills to stay within this share of the cap.
	accountedPercent = 75
	// A worker that uses this share of the cap, and baseBytes for its code, ends itself.
	fatalPercent        = 125
	baseBytes           = 128 << 20
	memoryCheckInterval = 100 * time.Millisecond
	// DuckDB takes each scattered update for 12 KB of log, so by default any 1,400 of them would wait for a checkpoint.
	maxLogBytes      = 128 << 20
	memoryPerLogByte = 16
	maxLogEntries    = 100_000
)

// RunIfChild returns at once, unless this process was started as a worker: then it serves its node and never returns.
// Every program that runs a node calls it first.
func RunIfChild() {
	settings, isChild := os.LookupEnv(ipc.WorkerVariable)
	if !isChild {
		return
	}
	if err := run(settings); err != nil {
		exit(err)
	}
	// The node has gone. What was committed is durable, so there is nothing to close.
	syscall.Exit(0)
}

func exit(cause error) {
	fmt.Fprintln(os.Stderr, cause)
	syscall.Exit(1)
}

// worker is the state of the process.
type worker struct {
	settings ipc.Settings
	link     *ipc.Link
	database duckdb.Database
}

func run(encoded string) error {
	// A signal to the process group is for the node, which lets its queries end first.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	var settings ipc.Settings
	if err := json.Unmarshal([]byte(encoded), &settings); err != nil {
		return fmt.Errorf("%s: %w", ipc.WorkerVariable, err)
	}
	link, err := ipc.InheritLink(os.NewFile(ipc.LinkDescriptor, "node"))
	if err != nil {
		return err
	}
	giveWay()
	go limitMemory(settings.MemoryBytes)
	w := &worker{settings: settings, link: link}
	if err := w.open(); err != nil {
		return err
	}
	link.Serve(w.serve)
	return nil
}

func limitMemory(capBytes int64) {
	for range time.Tick(memoryCheckInterval) {
		if used := residentBytes(); used > capBytes/100*fatalPercent+baseBytes {
			exit(fmt.Errorf("out of memory: using %d MB with a cap of %d MB", used>>20, capBytes>>20))
		}
	}
}

func (w *worker) open() error {
	settings := w.settings
	if err := lockDirectory(settings.Dir); err != nil {
		return err
	}
	path, spill := filepath.Join(settings.Dir, "columns.duckdb"), filepath.Join(settings.Dir, "spill")
	if err := os.RemoveAll(spill); err != nil {
		return err
	}
	if err := w.openFile(path); err != nil {
		// The copies are derived, so a file that is damaged or of another version is simply made again.
		fmt.Fprintln(os.Stderr, "discarding the column copies:", err)
		if err := errors.Join(os.RemoveAll(path), os.RemoveAll(path+".wal"), w.openFile(path)); err != nil {
			return err
		}
	}
	session, err := w.connect()
	if err != nil {
		return err
	}
	defer session.close()
	if err := errors.Join(vector.RegisterTypes(session.conn), registerScan(session.conn), registerScalars(session.conn)); err != nil {
		return err
	}
	return session.execute(fmt.Sprintf(setup, settings.MemoryBytes/100*accountedPercent, runtime.GOMAXPROCS(0), cqltype.QuoteString(spill),
		min(settings.MemoryBytes/memoryPerLogByte, maxLogBytes), maxLogEntries))
}

// setup gives DuckDB its limits and Postgres's meanings, and takes away its privileges.
const setup = `
	SET GLOBAL memory_limit = '%dB';
	SET GLOBAL threads = %d;
	SET GLOBAL temp_directory = %s;
	SET GLOBAL checkpoint_threshold = '%dB';
	SET GLOBAL wal_autocheckpoint_entries = %d;
	SET GLOBAL scheduler_process_partial = true;
	SET GLOBAL allocator_background_threads = true;
	SET GLOBAL pin_threads = 'off';

	SET GLOBAL TimeZone = 'UTC';
	SET GLOBAL integer_division = true;
	SET GLOBAL ieee_floating_point_ops = false;
	SET GLOBAL default_null_order = 'NULLS_LAST_ON_ASC_FIRST_ON_DESC';

	SET GLOBAL autoinstall_known_extensions = false;
	SET GLOBAL autoload_known_extensions = false;
	SET GLOBAL enable_external_access = false;
	SET GLOBAL allowed_configs = ['TimeZone', 'preserve_identifier_case', 'perfect_ht_threshold'];
	SET GLOBAL lock_configuration = true;`

// lockDirectory waits for an earlier worker to finish dying, and holds the directory until this one does.
func lockDirectory(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	descriptor, err := syscall.Open(dir, syscall.O_RDONLY, 0)
	if err == nil {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			err = syscall.Flock(descriptor, syscall.LOCK_EX)
		}
	}
	return os.NewSyscallError("locking "+dir, err)
}

func (w *worker) openFile(path string) error {
	var config duckdb.Config
	defer duckdb.DestroyConfig(&config)
	duckdb.CreateConfig(&config)
	var message string
	if duckdb.OpenExt(path, &w.database, config, &message) != duckdb.StateSuccess {
		return errors.New(message)
	}
	return nil
}
