package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft-wal/types"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
)

const spareName = "spare"

// segmentFiles is raft-wal's file layer. It keeps the next segment ready, full
// of zeros: a sync of blocks that already exist needs no journal commit, and
// cannot find the disk full.
type segmentFiles struct {
	dir     string
	size    int
	fail    func(error)
	overlap *overlap
	retired *retiredFiles

	preparing  sync.WaitGroup
	busy       atomic.Bool // the spare is being made, or is ready
	spareReady atomic.Bool
}

func (f *segmentFiles) ListDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (f *segmentFiles) Create(dir, name string, _ uint64) (types.WritableFile, error) {
	path := filepath.Join(dir, name)
	if f.spareReady.Swap(false) {
		defer f.busy.Store(false)
		if err := system.Rename(filepath.Join(dir, spareName), path); err != nil {
			return nil, err
		}
		return f.OpenWriter(dir, name)
	}
	file, err := system.OpenFile(path, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	_ = f.fill(file) // on a full disk it is the appends that fail, until there is room
	if err := system.SyncDir(dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return segmentFile{file, f}, nil
}

func (f *segmentFiles) fill(file system.File) error {
	zeros := make([]byte, 64<<10)
	for offset := 0; offset < f.size; offset += len(zeros) {
		if _, err := file.WriteAt(zeros, int64(offset)); err != nil {
			return err
		}
	}
	return file.Sync()
}

// prepareSpare starts to make the next segment, unless there is one.
func (f *segmentFiles) prepareSpare() {
	if f.busy.Load() || f.busy.Swap(true) {
		return
	}
	f.preparing.Go(func() {
		path, flag := filepath.Join(f.dir, spareName), os.O_CREATE|os.O_TRUNC
		if f.retired.reuse(path, f.size) {
			flag = 0
		}
		file, err := system.OpenFile(path, flag)
		if err == nil {
			err = errors.Join(f.fill(file), file.Close())
		}
		if err != nil {
			_ = os.Remove(path) // the log has more need of the room
		}
		f.spareReady.Store(err == nil)
		f.busy.Store(err == nil)
	})
}

func (f *segmentFiles) wait() { f.preparing.Wait() }

func (f *segmentFiles) Delete(dir, name string) error { return f.retired.add(filepath.Join(dir, name)) }

func (f *segmentFiles) OpenReader(dir, name string) (types.ReadableFile, error) {
	return os.Open(filepath.Join(dir, name))
}

func (f *segmentFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	file, err := system.OpenFile(filepath.Join(dir, name), 0)
	return segmentFile{file, f}, err
}

type segmentFile struct {
	system.File
	files *segmentFiles
}

func (f segmentFile) WriteAt(data []byte, offset int64) (int, error) {
	if offset+int64(len(data)) > int64(f.files.size/4) {
		f.files.prepareSpare()
	}
	return f.File.WriteAt(data, offset)
}

func (f segmentFile) Sync() error { return f.files.overlap.run(f.syncNow) }

// syncNow stops the node if it fails, since the system may then have dropped the
// pages and would report the next sync as a success.
func (f segmentFile) syncNow() error {
	err := f.File.Sync()
	if err != nil {
		f.files.fail(fmt.Errorf("the disk of %s failed: %w; repair it or make room, and start the node again", f.files.dir, err))
	}
	return err
}
