package storage

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft-wal/types"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
)

// stateReserve is the size of a new copy, which leaves it room to grow on a
// full disk.
const stateReserve = 64 << 10

// A state is raft-wal's MetaStore. It is kept in two copies that are rewritten
// in place, one after the other. So one is always whole, and a full disk cannot
// keep a node from voting.
//
// A copy is a length (4 bytes), then that much JSON with its checksum.
type state struct {
	mu sync.Mutex
	stateRecord
	paths [2]string
	// stale is the path of a copy that was found damaged or behind.
	stale   string
	overlap overlap
}

type stateRecord struct {
	Log types.PersistentState `json:"log"`
	// Raft holds the term and the vote.
	Raft map[string][]byte `json:"raft"`
	// Snapshot is the index of the latest snapshot, or 0.
	Snapshot     uint64 `json:"snapshot"`
	SnapshotTerm uint64 `json:"snapshotTerm"`
}

func statePaths(dir string) [2]string {
	return [2]string{filepath.Join(dir, "state.1"), filepath.Join(dir, "state.2")}
}

func (r stateRecord) encode() []byte {
	data, _ := json.Marshal(r) // numbers, bytes and current times always encode
	data = withChecksum(data, 0)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func createState(dir string) (err error) {
	data := make([]byte, stateReserve)
	copy(data, stateRecord{Raft: map[string][]byte{}}.encode())
	for _, path := range statePaths(dir) {
		err = errors.Join(err, system.WriteFile(path, data))
	}
	return err
}

// readCopy returns the JSON in a copy, or nil if it is missing or not whole.
func readCopy(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil
	} else if data, ok := checked(data[4:][:binary.BigEndian.Uint32(data)], 0); ok {
		return data, nil
	}
	return nil, nil
}

func openState(dir string) (*state, error) {
	paths := statePaths(dir)
	newer, newerErr := readCopy(paths[0])
	older, olderErr := readCopy(paths[1])
	if err := errors.Join(newerErr, olderErr); err != nil {
		return nil, err
	}
	s := &state{paths: paths}
	if newer == nil {
		newer, s.stale = older, paths[0]
	} else if !bytes.Equal(newer, older) {
		s.stale = paths[1]
	}
	if json.Unmarshal(newer, &s.stateRecord) != nil {
		return nil, damaged(paths[0], "both it and its copy are missing or fail their checksums")
	}
	return s, nil
}

// mend makes the copies agree.
func (s *state) mend() error {
	if s.stale == "" {
		return nil
	}
	return errors.Join(writeCopy(s.stale, s.encode()), system.SyncDir(filepath.Dir(s.stale))) // it may have been missing
}

func writeCopy(path string, data []byte) error {
	file, err := system.OpenFile(path, os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *state) update(change func(*stateRecord)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.overlap.wait(); err != nil {
		return err
	}
	next := s.stateRecord
	next.Raft = maps.Clone(next.Raft)
	change(&next)
	data := next.encode()
	if bytes.Equal(data, s.encode()) {
		return nil
	}
	for _, path := range s.paths {
		if err := writeCopy(path, data); err != nil {
			return fmt.Errorf("saving the replica's state: %w", err)
		}
	}
	s.stateRecord = next
	return nil
}

func (s *state) current() stateRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stateRecord
}

func (s *state) Load(string) (types.PersistentState, error) { return s.current().Log, nil }

func (s *state) CommitState(log types.PersistentState) error {
	return s.update(func(r *stateRecord) { r.Log = log })
}

func (s *state) GetStable(key []byte) ([]byte, error) { return s.current().Raft[string(key)], nil }

func (s *state) SetStable(key, value []byte) error {
	return s.update(func(r *stateRecord) { r.Raft[string(key)] = bytes.Clone(value) })
}

func (*state) Close() error { return nil }
