package migrate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	stateFormat  = 1
	saveInterval = time.Second
)

// state is the progress of one migration. Losing its latest part only repeats work, so it is not synced.
type state struct {
	Format int `json:"format"`
	// Subject tells migrations apart.
	Subject string `json:"subject"`
	// Done lists each table's finished ranges.
	Done map[string][]int `json:"done"`

	path  string
	mutex sync.Mutex // guards Done and saved while ranges run
	saved time.Time
}

func loadState(config Config) (*state, error) {
	subject := fmt.Sprintf("keyspace %s from %v to %v", config.From.Keyspace, config.From.Hosts, config.To.Hosts)
	s := &state{Format: stateFormat, Subject: subject, Done: map[string][]int{}, path: config.StateFile}
	text, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	if s.Format = 0; json.Unmarshal(text, s) != nil || s.Format != stateFormat || s.Done == nil {
		return nil, fmt.Errorf("%s is not a state file that this version can read; remove it to start again", s.path)
	} else if s.Subject != subject {
		return nil, fmt.Errorf("%s belongs to the migration of %s; name another file with --state", s.path, s.Subject)
	}
	return s, nil
}

func (s *state) isDone(table string, index int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Contains(s.Done[table], index)
}

func (s *state) markDone(table string, index int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.Done[table] = append(s.Done[table], index); time.Since(s.saved) < saveInterval {
		return nil
	}
	return s.save()
}

func (s *state) save() error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	s.saved = time.Now()
	if err := os.WriteFile(s.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path+".new", s.path)
}

func (s *state) remove() error {
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
