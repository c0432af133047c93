// Package storage keeps a replica's log, votes and snapshot on disk.
//
// The log is raft-wal's, with what that lacks added around it: a checksum on
// every entry and on the list of segments, and a mark that tells a damaged end
// from a torn one. Open reads and verifies all of it before it changes anything.
package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/segment"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
)

// ErrDamaged reports stored data that is not what was written.
var ErrDamaged = errors.New("damaged data")

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%w in %s: %s", ErrDamaged, path, fmt.Sprintf(format, args...))
}

// Options describe a Storage.
type Options struct {
	Dir         string
	SegmentSize int
	// Check is given each command in the log before Open changes anything.
	Check func(data []byte) error
	// Fail is told of what the node cannot survive: damage, or a failed sync.
	Fail func(error)
	// Overlaps reports whether an append may return before it is synced, because
	// it cannot commit without a confirmation that waits for Synced. It may be nil.
	Overlaps func([]*raft.Log) bool
	Logger   hclog.Logger
}

// A Storage is raft's LogStore and StableStore.
type Storage struct {
	*wal.WAL
	Snapshots *Snapshots

	options  Options
	state    *state
	files    *segmentFiles
	segments checkedSegments
	// writing keeps the mark in step with the log.
	writing sync.Mutex
	mark    mark
	trouble atomic.Pointer[error]
}

// create makes an empty Storage in dir, which must not exist, all at once.
func create(dir string) error {
	draft := dir + ".new"
	err := cmp.Or(
		system.MakeDir(filepath.Join(draft, logDir)), system.MakeDir(filepath.Join(draft, snapshotDir)), createState(draft), createMark(draft),
	)
	if err != nil {
		return err
	}
	return system.Rename(draft, dir)
}

const logDir, snapshotDir = "log", "snapshots"

// Open opens a Storage, and first creates it if it is missing.
func Open(options Options) (_ *Storage, err error) {
	if _, err := os.Stat(options.Dir); errors.Is(err, fs.ErrNotExist) {
		if err := create(options.Dir); err != nil {
			return nil, err
		}
	}
	s := &Storage{options: options}
	if s.state, err = openState(options.Dir); err != nil {
		return nil, err
	}
	dir := filepath.Join(options.Dir, logDir)
	s.files = &segmentFiles{dir: dir, size: options.SegmentSize, fail: options.Fail, overlap: &s.state.overlap, retired: openRetired(dir)}
	s.segments = checkedSegments{segment.NewFiler(dir, s.files), dir}
	s.Snapshots = &Snapshots{dir: filepath.Join(options.Dir, snapshotDir), state: s.state, fail: options.Fail}
	if s.mark, err = openMark(options.Dir); err != nil {
		return nil, err
	}
	if err := s.open(dir); err != nil {
		s.files.wait()
		return nil, errors.Join(err, s.mark.Close())
	}
	return s, nil
}

func (s *Storage) open(dir string) error {
	found, err := s.verify()
	if err != nil {
		return err
	} else if err := s.syncInherited(); err != nil {
		return fmt.Errorf("syncing %s: %w", s.options.Dir, err)
	} else if err := cmp.Or(s.state.mend(), s.Snapshots.removeOthers()); err != nil {
		return err
	}
	if found.tailSealed {
		if err := s.rewriteTail(); err != nil {
			return fmt.Errorf("finishing the log's last segment: %w", err)
		}
	}
	s.WAL, err = wal.Open(dir, wal.WithLogger(s.options.Logger), wal.WithMetaStore(s.state),
		wal.WithSegmentFiler(s.segments), wal.WithSegmentSize(s.options.SegmentSize))
	if err != nil {
		return fmt.Errorf("opening the log in %s: %w", dir, err)
	} else if found.superseded {
		return s.DeleteRange(found.first, found.last)
	}
	return nil
}

// syncInherited makes durable what a killed process had written but not synced.
// It reads back whole, so raft would confirm those entries, and that vote,
// without writing them again; a power cut could then still take them.
func (s *Storage) syncInherited() error {
	paths := s.state.paths[:]
	if segments := s.state.Log.Segments; len(segments) > 0 {
		paths = append(slices.Clone(paths), s.segments.path(segments[len(segments)-1]))
	}
	for _, path := range paths {
		file, err := system.OpenFile(path, 0)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(system.SyncDir(s.files.dir), system.SyncDir(filepath.Dir(s.options.Dir)))
}

// GetLog implements raft.LogStore. For the entry at which the snapshot ends it
// always has the term. Raft asks a follower's log for that and, if it is gone,
// installs the same snapshot again and again. The stand-in is never replicated,
// since that would need the entry before it.
func (s *Storage) GetLog(index uint64, log *raft.Log) error {
	first, err := s.FirstIndex()
	if err == nil && index < first {
		err = raft.ErrLogNotFound // raft-wal still serves what was deleted from its last segment
	} else if err == nil {
		err = s.WAL.GetLog(index, log)
	}
	if errors.Is(err, ErrDamaged) {
		s.options.Fail(err)
	} else if errors.Is(err, raft.ErrLogNotFound) {
		if state := s.state.current(); index == state.Snapshot && index > 1 {
			*log = raft.Log{Index: index, Term: state.SnapshotTerm, Type: raft.LogNoop}
			return nil
		}
	}
	return err
}

// StoreLog implements raft.LogStore.
func (s *Storage) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements raft.LogStore.
func (s *Storage) StoreLogs(logs []*raft.Log) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.state.overlap.wait(); err != nil {
		return err
	}
	last := logs[len(logs)-1].Index
	raise := func() { _ = s.mark.raise(last) } // a mark that lags is still true
	overlaps := s.options.Overlaps != nil && s.options.Overlaps(logs)
	if overlaps {
		s.state.overlap.wanted = raise
	}
	err := s.WAL.StoreLogs(logs)
	s.state.overlap.wanted = nil
	if errors.Is(err, wal.ErrSealed) {
		s.options.Fail(fmt.Errorf("cannot add a segment to the log in %s; make room on its disk, and start the node again", s.files.dir))
	}
	if err != nil {
		s.trouble.Store(new(err))
		return err
	}
	s.trouble.Store(nil)
	if !overlaps {
		raise()
	}
	return nil
}

// Synced returns a function that waits until all that has been appended so far
// is durable.
func (s *Storage) Synced() func() error { return s.state.overlap.synced() }

// Trouble returns why the latest append failed, or nil if it did not.
func (s *Storage) Trouble() error {
	if err := s.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// DeleteRange implements raft.LogStore. When raft drops the whole log for a
// snapshot, the entries after that stay, because raft goes on asking for them.
func (s *Storage) DeleteRange(first, last uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.state.overlap.wait(); err != nil {
		return err
	}
	if snapshot := s.state.current().Snapshot; first <= snapshot {
		last = min(last, snapshot)
	}
	end, err := s.LastIndex()
	if err == nil && end > 0 && first <= end && last >= end {
		err = s.mark.lower(min(max(first, 1)-1, end))
	}
	if err != nil {
		return err
	}
	return s.WAL.DeleteRange(first, last)
}

// Close closes the files.
func (s *Storage) Close() error {
	defer s.files.wait()
	return errors.Join(s.state.overlap.wait(), s.WAL.Close(), s.mark.Sync(), s.mark.Close())
}
