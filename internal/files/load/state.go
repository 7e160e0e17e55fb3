package load

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	stateVersion = 1
	saveInterval = time.Second
)

// state records how many rows have been written, in a file named after the table, the inputs and the way that they are read.
// The rows that a resumed import skips are still read, so that its counts and its rejects are those of the whole.
type state struct {
	// path is empty if the import cannot be resumed.
	path string
	// skipped rows were written by an earlier run, and written ones by any.
	skipped, written int64
	saved            time.Time
	isCounter        bool
}

type savedState struct {
	Version int   `json:"version"`
	Rows    int64 `json:"rows"`
}

func openState(ctx context.Context, config *Config, t *table) (*state, error) {
	s := &state{isCounter: t.isCounter, saved: time.Now()}
	if config.StateDir == "" || t.isCounter {
		return s, nil
	}
	id, err := t.schemaRows(ctx, config.Conn, "SELECT id FROM system_schema.tables")
	if err != nil {
		return nil, err
	}
	identity := sha256.New()
	fmt.Fprintf(identity, "%q %q %q %#v", t, id, t.names(len(t.columns)), config.Data.Options)
	for _, input := range config.Data.All {
		if strings.HasPrefix(input.Path, config.Data.Scratch) {
			return s, nil // a pipe
		}
		fmt.Fprintf(identity, "%q %d %d", input.Path, input.Size, input.Modified.UnixNano())
	}
	s.path = filepath.Join(config.StateDir, fmt.Sprintf("import-%x.json", identity.Sum(nil)[:16]))
	if config.Restart {
		return s, s.remove()
	}
	return s, s.resume(ctx, config, t)
}

func (s *state) resume(ctx context.Context, config *Config, t *table) error {
	text, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var saved savedState
	if json.Unmarshal(text, &saved) != nil || saved.Version != stateVersion {
		return fmt.Errorf("%s is not the record of an import that this version knows; start over with --restart", s.path)
	}
	if first, err := config.Conn.Exec(ctx, "SELECT * FROM "+t.String()+" LIMIT 1"); err == nil && first.RowCount == 0 {
		return nil // The table has been truncated.
	}
	s.skipped, s.written = saved.Rows, saved.Rows
	config.Note(fmt.Sprintf("Resuming after the %d rows that an earlier run got through; --restart starts over", s.skipped))
	return nil
}

// advance notes that so many rows have been written.
func (s *state) advance(rows int64) {
	if s.written = rows; time.Since(s.saved) < saveInterval {
		return
	}
	s.saved = time.Now()
	_ = s.save() // A home directory that cannot be written must not stop an import. explainStop reports it.
}

func (s *state) save() error {
	if s.path == "" {
		return nil
	}
	text, err := json.Marshal(savedState{stateVersion, s.written})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(s.path), 0o700)); err != nil {
		return err
	} else if err := os.WriteFile(s.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path+".new", s.path)
}

// explainStop saves the state of an import that has failed, and says what to do.
func (s *state) explainStop() error {
	switch {
	case s.written == 0:
		return nil
	case s.isCounter:
		return fmt.Errorf("at least %d rows have been added to the counters, and another run would add them again", s.written)
	case s.path == "":
		return fmt.Errorf("the first %d rows are done; importing them again does no harm", s.written)
	}
	if err := s.save(); err != nil {
		return fmt.Errorf("the first %d rows are done, but that could not be recorded: %w", s.written, err)
	}
	return fmt.Errorf("the first %d rows are done; the same command resumes after them", s.written)
}

func (s *state) remove() error {
	if _, err := os.Stat(s.path); err != nil {
		return nil //nolint:nilerr // None was saved.
	}
	return os.Remove(s.path)
}
