package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"github.com/mantodb/manto/internal/durable"
	"github.com/mantodb/manto/internal/topology"
)

// The contents of a data directory.
const (
	lockFile     = "LOCK"
	identityFile = "node.json"
	rowsDir      = "rows"
	logDir       = "log"
	replicasDir  = "replicas"
)

const identityVersion = 1

// identity is who a data directory's node is. It is written before anything else, and before the node asks to join,
// so that a node that crashes while joining is recognized when it asks again.
type identity struct {
	Version    int       `json:"version"`
	HostID     uuid.UUID `json:"host_id"`
	Datacenter string    `json:"datacenter"`
	Rack       string    `json:"rack"`
	// The next three are zero until the node has founded or joined a cluster.
	ClusterID   uuid.UUID       `json:"cluster_id"`
	ClusterName string          `json:"cluster_name"`
	Node        topology.NodeID `json:"node"`
	// Removed is set once the node has learned that it is no longer a member.
	Removed bool `json:"removed,omitempty"`
	// StandingDown is set once the others have agreed that they can make up for all that the node has.
	StandingDown bool `json:"standing_down,omitempty"`
	// Rebuilt is set for a node that has taken the place of one whose log was damaged.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// directory is a locked data directory.
type directory struct {
	fs   vfs.FS
	path string
	lock io.Closer
}

func lockDirectory(files vfs.FS, path string) (*directory, error) {
	if path == "" {
		return nil, errors.New("no data directory is given")
	}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w", err)
	}
	lock, err := files.Lock(files.PathJoin(path, lockFile))
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, fmt.Errorf("opening the data directory: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data directory %s is in use by another node; stop that one, or choose another with --data", path)
	}
	return &directory{files, path, lock}, nil
}

func (d *directory) join(name string) string { return d.fs.PathJoin(d.path, name) }

// readIdentity returns a new identity for a directory that has none.
func (d *directory) readIdentity() (identity, error) {
	file, err := d.fs.Open(d.join(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := d.fs.Stat(d.join(logDir)); err == nil {
			return identity{}, fmt.Errorf("%s holds data, but its %s is missing", d.path, identityFile)
		}
		return identity{Version: identityVersion, HostID: uuid.New()}, nil
	} else if err != nil {
		return identity{}, err
	}
	defer file.Close()
	var id identity
	if err := json.NewDecoder(file).Decode(&id); err != nil {
		return id, fmt.Errorf("reading %s: %w", d.join(identityFile), err)
	}
	if id.Version != identityVersion {
		return id, fmt.Errorf("%s has format version %d, and this program reads version %d", d.path, id.Version, identityVersion)
	}
	return id, nil
}

func (d *directory) writeIdentity(id identity) error { return d.writeJSON(identityFile, id) }

// writeJSON is atomic and durable.
func (d *directory) writeJSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := durable.WriteFile(d.fs, d.join(name), append(data, '\n')); err != nil {
		return err
	}
	// The directory may be new itself, though not if its parent is closed to us.
	if err := durable.SyncDirectory(d.fs, d.fs.PathDir(d.path)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
