package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
)

const markFile = "synced"

// A mark is an index up to which the log is known to have been synced. raft-wal
// takes any fault in the last segment for a torn write, and drops all that
// follows; a log that ends before the mark was damaged instead.
//
// It is raised after each sync and is not synced itself, so a power cut may
// leave it behind the log but never ahead.
type mark struct {
	system.File
	opened uint64 // its value when the file was opened
}

func encodeMark(index uint64) []byte {
	return withChecksum(binary.BigEndian.AppendUint64(make([]byte, 0, 8+crc32.Size), index), 0)
}

func createMark(dir string) error {
	return system.WriteFile(filepath.Join(dir, markFile), encodeMark(0))
}

func openMark(dir string) (mark, error) {
	path := filepath.Join(dir, markFile)
	file, err := system.OpenFile(path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, damaged(path, "the file is missing")
	} else if err != nil {
		return mark{}, err
	}
	data := encodeMark(0)
	_, err = file.ReadAt(data, 0)
	if _, ok := checked(data, 0); err != nil || !ok {
		return mark{}, errors.Join(damaged(path, "it fails its checksum"), file.Close())
	}
	return mark{file, binary.BigEndian.Uint64(data)}, nil
}

func (m mark) raise(index uint64) error {
	_, err := m.WriteAt(encodeMark(index), 0)
	return err
}

// lower must return before the entries after index are deleted.
func (m mark) lower(index uint64) error { return errors.Join(m.raise(index), m.Sync()) }
