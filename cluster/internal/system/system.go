// Package system is all that a node asks of its machine: files, the wall clock
// and the network. In the normal build it only passes calls on. With the build
// tag faults it also obeys the fault suite; see faults.go.
package system

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes the file's contents durable.
	Sync() error
}

// WriteFile replaces a file, which only its owner can read, durably and at once.
func WriteFile(path string, data []byte) error {
	draft, err := OpenFile(path+".new", os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = draft.WriteAt(data, 0)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return Rename(path+".new", path)
}

// Rename renames a file within its directory, durably.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// MakeDir makes a directory that only its owner can read, durably.
func MakeDir(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	parent := filepath.Dir(filepath.Clean(path))
	if parent != filepath.Clean(path) {
		if err := MakeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(parent)
}

// A diskFile is a File on the real disk.
type diskFile struct{ *os.File }

func openDiskFile(path string, flag int) (diskFile, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	return diskFile{f}, err
}
