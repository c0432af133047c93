package storage

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// unsyncedPages is 0 too where the kernel or the file system does not tell.
func unsyncedPages(file *os.File) uint64 {
	var pages unix.Cachestat_t
	_ = unix.Cachestat(uint(file.Fd()), new(unix.CachestatRange), &pages, 0)
	return pages.Dirty
}

func TestWhatAKilledProcessLeftUnsyncedIsSyncedBeforeItIsUsed(t *testing.T) {
	dir, segment := newLog(t, 3)
	var files []*os.File
	for _, path := range []string{segment, statePaths(dir)[0], statePaths(dir)[1]} {
		file := must(os.OpenFile(path, os.O_RDWR, 0))
		t.Cleanup(func() { check(file.Close()) })
		if must(file.Write(must(os.ReadFile(path)))); unsyncedPages(file) == 0 {
			t.Skip("unsynced pages cannot be seen here")
		}
		files = append(files, file)
	}
	s := must(open(dir))
	defer s.Close()
	for _, file := range files {
		if unsyncedPages(file) > 0 {
			t.Errorf("%s has not been synced", file.Name())
		}
	}
}
