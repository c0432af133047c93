package storage

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
)

// Snapshots is raft's SnapshotStore. It keeps one snapshot, which the state
// names. Unlike raft's own store it checks the metadata too, and never passes
// over a snapshot that it cannot read.
//
// A file is a length (4 bytes), that much JSON of raft.SnapshotMeta, the
// store's snapshot, and a CRC-32C of all that.
type Snapshots struct {
	dir   string
	state *state
	fail  func(error)
	// replacing is held to replace the snapshot, and to open it.
	replacing sync.Mutex
}

func (s *Snapshots) path(index uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%020d.snapshot", index))
}

// List implements raft.SnapshotStore.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	meta, file, err := s.openLatest()
	if file == nil {
		return nil, err
	}
	return []*raft.SnapshotMeta{meta}, file.Close()
}

// Open implements raft.SnapshotStore.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.openLatest()
	if file == nil {
		return nil, nil, errors.Join(errors.New("there is no snapshot"), err)
	}
	if err := s.check(file); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	} else if meta.ID != id {
		return nil, nil, errors.Join(errors.New("a later snapshot has replaced it"), file.Close())
	}
	return meta, struct {
		io.Reader
		io.Closer
	}{io.LimitReader(file, meta.Size), file}, nil
}

// verify returns the snapshot's metadata, which is zero if there is none.
func (s *Snapshots) verify() (raft.SnapshotMeta, error) {
	meta, file, err := s.openLatest()
	if file == nil {
		return raft.SnapshotMeta{}, err
	}
	defer file.Close()
	return *meta, s.check(file)
}

// openLatest returns the snapshot's file, or nil, positioned after its metadata.
func (s *Snapshots) openLatest() (*raft.SnapshotMeta, *os.File, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	index := s.state.current().Snapshot
	if index == 0 {
		return nil, nil, nil
	}
	file, err := os.Open(s.path(index))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, s.damaged(s.path(index), "the file is missing")
	} else if err != nil {
		return nil, nil, err
	}
	meta, err := readMeta(file)
	if err != nil {
		return nil, nil, errors.Join(s.damaged(file.Name(), "its metadata cannot be read"), file.Close())
	}
	return meta, file, nil
}

func readMeta(file *os.File) (*raft.SnapshotMeta, error) {
	var size uint32
	if err := binary.Read(file, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	data, readErr := io.ReadAll(io.LimitReader(file, min(int64(size), 1<<20)))
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	meta := new(raft.SnapshotMeta)
	err = json.Unmarshal(data, meta)
	meta.Size = info.Size() - 4 - int64(size) - crc32.Size
	return meta, errors.Join(readErr, err)
}

func (s *Snapshots) check(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum, whole := crc32.New(castagnoli), io.NewSectionReader(file, 0, info.Size())
	var stored uint32
	if _, err := io.CopyN(sum, whole, info.Size()-crc32.Size); err != nil {
		return s.damaged(file.Name(), err.Error())
	} else if binary.Read(whole, binary.BigEndian, &stored) != nil || stored != sum.Sum32() {
		return s.damaged(file.Name(), "it fails its checksum")
	}
	return nil
}

func (s *Snapshots) damaged(path, cause string) error {
	err := damaged(path, "%s", cause)
	s.fail(err)
	return err
}

// removeOthers removes what a crash has left of earlier or unfinished snapshots.
func (s *Snapshots) removeOthers() error {
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		path, kind := filepath.Join(s.dir, e.Name()), filepath.Ext(e.Name())
		if (kind == ".snapshot" || kind == ".new") && path != s.path(s.state.current().Snapshot) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	meta := raft.SnapshotMeta{Version: version, ID: fmt.Sprint(index), Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}
	data, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	draft := s.path(index) + ".new"
	file, err := system.OpenFile(draft, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	k := &sink{snapshots: s, meta: meta, draft: draft, file: file, sum: crc32.New(castagnoli)}
	if _, err := k.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)); err != nil {
		return nil, errors.Join(err, k.Cancel())
	}
	return k, nil
}

// syncEvery keeps a snapshot's final sync from holding up the log's.
const syncEvery = 16 << 20

type sink struct {
	snapshots *Snapshots
	meta      raft.SnapshotMeta
	draft     string
	file      system.File
	sum       hash.Hash32
	size      int64
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(data []byte) (int, error) {
	n, err := k.file.WriteAt(data, k.size)
	k.sum.Write(data[:n])
	before := k.size
	if k.size += int64(n); err == nil && k.size/syncEvery > before/syncEvery {
		err = k.file.Sync()
	}
	return n, err
}

func (k *sink) Cancel() error { return errors.Join(os.Remove(k.draft), k.file.Close()) }

func (k *sink) Close() error {
	_, err := k.Write(k.sum.Sum(nil))
	if err = errors.Join(err, k.file.Sync()); err != nil {
		return errors.Join(err, k.Cancel())
	}
	s := k.snapshots
	s.replacing.Lock()
	defer s.replacing.Unlock()
	previous := s.state.current().Snapshot
	if previous > k.meta.Index {
		return errors.Join(errors.New("a later snapshot has overtaken it"), k.Cancel())
	} else if err := errors.Join(k.file.Close(), system.Rename(k.draft, s.path(k.meta.Index))); err != nil {
		return err
	} else if err := s.state.update(func(r *stateRecord) { r.Snapshot, r.SnapshotTerm = k.meta.Index, k.meta.Term }); err != nil {
		return err
	}
	if previous != 0 && previous != k.meta.Index {
		_ = os.Remove(s.path(previous)) // otherwise the next start does
	}
	return nil
}
