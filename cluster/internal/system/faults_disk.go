//go:build faults

package system

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// sector is the unit that a disk writes whole or not at all.
const sector = 512

// unsynced has, for each file, what its writes since the last sync replaced.
var unsynced = struct {
	sync.Mutex
	files map[*volatileFile][]overwritten
}{files: map[*volatileFile][]overwritten{}}

type overwritten struct {
	offset int64
	data   []byte
}

// A volatileFile loses its unsynced writes when the power is cut.
type volatileFile struct{ diskFile }

// OpenFile opens a file that is subject to faults.
func OpenFile(path string, flag int) (File, error) {
	f, err := openDiskFile(path, flag)
	return &volatileFile{f}, err
}

func (f *volatileFile) WriteAt(data []byte, offset int64) (int, error) {
	unsynced.Lock()
	defer unsynced.Unlock()
	old := make([]byte, len(data))
	existing, _ := f.ReadAt(old, offset) // what is past the end counts as zeros
	fits := existing + allocate(len(data)-existing)
	unsynced.files[f] = append(unsynced.files[f], overwritten{offset, old[:fits]})
	n, err := f.diskFile.WriteAt(data[:fits], offset)
	if err == nil && fits < len(data) {
		err = &fs.PathError{Op: "write", Path: f.Name(), Err: syscall.ENOSPC}
	}
	return n, err
}

// allocate returns how many of the bytes that are wanted the disk has room for.
func allocate(wanted int) int {
	faults.Lock()
	defer faults.Unlock()
	if faults.limited {
		wanted = min(wanted, int(faults.room))
		faults.room -= int64(wanted)
	}
	return wanted
}

func (f *volatileFile) Sync() error {
	faults.Lock()
	delay := faults.slow
	faults.Unlock()
	time.Sleep(delay)
	err := f.diskFile.Sync()
	unsynced.Lock()
	defer unsynced.Unlock()
	// A sync covers the writes through any handle of the file.
	maps.DeleteFunc(unsynced.files, func(other *volatileFile, _ []overwritten) bool {
		return os.SameFile(must(f.Stat()), must(other.Stat()))
	})
	return err
}

// Close keeps a file with unsynced writes open, for cutPower.
func (f *volatileFile) Close() error {
	unsynced.Lock()
	defer unsynced.Unlock()
	if info, err := f.Stat(); err == nil && unsynced.files[f] != nil && info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return nil
	}
	delete(unsynced.files, f)
	return f.diskFile.Close()
}

// cutPower undoes unsynced writes, sector by sector, and ends the process.
func cutPower(survivingPercent int) {
	unsynced.Lock()
	for f, writes := range unsynced.files {
		for _, w := range slices.Backward(writes) {
			for len(w.data) > 0 {
				n := min(int64(len(w.data)), sector-w.offset%sector)
				if rand.N(100) >= survivingPercent {
					must(f.diskFile.WriteAt(w.data[:n], w.offset))
				}
				w.offset, w.data = w.offset+n, w.data[n:]
			}
		}
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
	select {}
}

// FreeSpace returns the room that the suite has left.
func FreeSpace(dir string) (int64, error) {
	faults.Lock()
	defer faults.Unlock()
	if faults.limited {
		return faults.room, nil
	}
	return freeSpace(dir)
}
