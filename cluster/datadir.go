package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tuplegrid/tuplegrid/space"
)

// AdminURLFile is the file in a data directory that holds the admin URL.
const AdminURLFile = "admin.url"

const (
	// dirFormat is the version of a data directory's layout.
	dirFormat    = 1
	identityFile = "node.json"
	raftDir      = "raft"
)

// A dataDir is a node's directory, locked.
type dataDir struct {
	path string
	lock *flock.Flock
	self nodeIdentity
}

// A nodeIdentity ties a directory to one member of one cluster. It is zero for
// a new directory.
type nodeIdentity struct {
	Format int `json:"format"`
	// ID is random, so that a wiped node is never taken for its former self.
	ID     string `json:"id"`
	Secret string `json:"secret"`
	// Founding is set until the node has started a new cluster's log. Seeds
	// are set until it has joined an existing one.
	Founding bool     `json:"founding,omitempty"`
	Seeds    []string `json:"seeds,omitempty"`
}

func openDataDir(path string) (*dataDir, error) {
	if path == "" {
		return nil, space.ErrInvalid.Errorf("a node needs a data directory")
	} else if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the data directory: %w", err)
	} else if !locked {
		return nil, space.ErrConflict.Errorf("the data directory %s is in use by another node; stop that one, or choose another with --data", path)
	}
	if err := d.readIdentity(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *dataDir) readIdentity() error {
	file := filepath.Join(d.path, identityFile)
	data, err := os.ReadFile(file)
	_, logErr := os.Stat(filepath.Join(d.path, raftDir))
	switch hasLog := logErr == nil; {
	case errors.Is(err, fs.ErrNotExist) && !hasLog:
		return nil
	case err != nil:
		return fmt.Errorf("the data directory has a log, but its identity cannot be read: %w", err)
	case json.Unmarshal(data, &d.self) != nil || d.self.Format < 1:
		return fmt.Errorf("%s is damaged", file)
	case d.self.Format > dirFormat:
		return fmt.Errorf("%s has format %d, and this build reads format %d: run a newer release", d.path, d.self.Format, dirFormat)
	case !hasLog && !d.self.Founding && d.self.Seeds == nil:
		return fmt.Errorf("%s has lost its log; start with an empty directory and --join, to replace the node", d.path)
	default:
		return nil
	}
}

func (d *dataDir) saveIdentity() error {
	data, err := json.MarshalIndent(d.self, "", "  ")
	if err != nil {
		return err
	}
	return d.write(identityFile, append(data, '\n'))
}

// write replaces a file, which only its owner can read, durably and at once.
func (d *dataDir) write(name string, data []byte) error {
	draft, err := os.OpenFile(filepath.Join(d.path, name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	} else if err := os.Rename(draft.Name(), filepath.Join(d.path, name)); err != nil {
		return err
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *dataDir) close() error { return d.lock.Close() }
