package storage

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// maxRetired is how many segments a snapshot of a small space frees.
const maxRetired = 8

// retiredFiles keeps deleted segments to make spares of. Freeing their blocks
// and cached pages, only to allocate them again, stalls the log's syncs.
type retiredFiles struct {
	dir   string
	mu    sync.Mutex
	count int
}

// openRetired takes over the files that an earlier run left in dir.
func openRetired(dir string) *retiredFiles {
	r := &retiredFiles{dir: dir}
	for ; r.count < maxRetired; r.count++ {
		if _, err := os.Stat(r.path(r.count)); err != nil {
			break
		}
	}
	return r
}

func (r *retiredFiles) path(n int) string { return filepath.Join(r.dir, "retired."+strconv.Itoa(n)) }

// add removes a file from its path, and keeps it if there is room.
func (r *retiredFiles) add(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count == maxRetired {
		return os.Remove(path)
	} else if err := os.Rename(path, r.path(r.count)); err != nil {
		return os.Remove(path) // a full disk may have no room for the name
	}
	r.count++
	return nil
}

// reuse moves a file to path, cut to a size, and reports whether it could.
func (r *retiredFiles) reuse(path string, size int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count == 0 {
		return false
	}
	r.count--
	return os.Rename(r.path(r.count), path) == nil && os.Truncate(path, int64(size)) == nil
}
