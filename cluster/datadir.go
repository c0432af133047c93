package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
)

// AdminURLFile is the file in a data directory that holds the admin URL.
const AdminURLFile = "admin.url"

const (
	// dirFormat is the version of a data directory: of its layout, and of every
	// file in it. It rises whenever one of their formats does.
	dirFormat    = 1
	identityFile = "node.json"
	lockFile     = "lock"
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
	// Restored is set until a node made from a backup has its admin token.
	Restored        bool  `json:"restored,omitempty"`
	AdminGeneration int64 `json:"adminGeneration,omitempty"`
	// Checksum covers the rest.
	Checksum uint32 `json:"checksum"`
}

func (id nodeIdentity) checksum() uint32 {
	id.Checksum = 0
	data, _ := json.Marshal(id) // strings, numbers and bools always encode
	return crc32.ChecksumIEEE(data)
}

// withWayOut adds to an error about damage what can be done about it.
func withWayOut(err error) error {
	if !errors.Is(err, replica.ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w. Nothing has been deleted. If the cluster has other nodes, move the data directory aside and start this one with "+
		"--join or --peers, to replace it; if not, use `space restore FILE --data NEW` with your latest backup", err)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// holdsNode reports whether a directory has a node's data, whole or not.
func holdsNode(dir string) bool {
	return exists(filepath.Join(dir, identityFile)) || exists(filepath.Join(dir, raftDir))
}

func (d *dataDir) raftPath() string { return filepath.Join(d.path, raftDir) }

// checkVacant refuses a directory that holds someone else's files and no node,
// since a node replaces and deletes files under its own names.
func checkVacant(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return space.ErrInvalid.Errorf("%s is a file: give --data a directory", path)
	} else if holdsNode(path) {
		return nil
	}
	// What a file system, or a node that stopped as it began, leaves behind.
	harmless := []string{"lost+found", lockFile, AdminURLFile, identityFile + ".new", raftDir + ".new"}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(harmless, name) {
			return space.ErrInvalid.Errorf("%s holds other files, such as %s: give --data a new or empty directory", path, name)
		}
	}
	return err
}

func openDataDir(path string) (*dataDir, error) {
	if path == "" {
		return nil, space.ErrInvalid.Errorf("a node needs a data directory")
	} else if err := system.MakeDir(path); err != nil {
		return nil, err
	} else if err := checkVacant(path); err != nil {
		return nil, err
	}
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the data directory: %w", err)
	} else if !locked {
		return nil, space.ErrConflict.Errorf("the data directory %s is in use by another node; stop that one, or choose another with --data", path)
	}
	if err := d.readIdentity(); err != nil {
		return nil, errors.Join(withWayOut(err), d.close())
	}
	return d, nil
}

func (d *dataDir) readIdentity() error {
	file := filepath.Join(d.path, identityFile)
	data, err := os.ReadFile(file)
	switch hasLog := exists(d.raftPath()); {
	case errors.Is(err, fs.ErrNotExist) && !hasLog:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w in %s: it has a log, but no %s", replica.ErrDamaged, d.path, identityFile)
	case err != nil:
		return err
	case json.Unmarshal(data, &d.self) != nil && d.self.Format <= dirFormat:
		return fmt.Errorf("%w in %s: it cannot be parsed", replica.ErrDamaged, file)
	case d.self.Format > dirFormat:
		return fmt.Errorf("%s has format %d, and this build reads format %d: run a newer release", d.path, d.self.Format, dirFormat)
	case d.self.Checksum != d.self.checksum():
		return fmt.Errorf("%w in %s: it fails its checksum", replica.ErrDamaged, file)
	case !hasLog && !d.self.Founding && d.self.Seeds == nil:
		return fmt.Errorf("%w in %s: its log is missing", replica.ErrDamaged, d.path)
	default:
		return nil
	}
}

func (d *dataDir) saveIdentity() error {
	d.self.Checksum = d.self.checksum()
	data, err := json.MarshalIndent(d.self, "", "  ")
	if err != nil {
		return err
	}
	return d.ensure(identityFile, append(data, '\n'))
}

// ensure gives a file these contents. If it has them, that needs no room on disk.
func (d *dataDir) ensure(name string, data []byte) error {
	path := filepath.Join(d.path, name)
	if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, data) {
		return nil
	}
	return system.WriteFile(path, data)
}

func (d *dataDir) close() error { return d.lock.Close() }
