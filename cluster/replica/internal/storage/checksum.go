package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// withChecksum appends data's CRC-32C to it. The seed ties it to a place.
func withChecksum(data []byte, seed uint64) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Update(^uint32(seed), castagnoli, data))
}

// checked undoes withChecksum.
func checked(data []byte, seed uint64) (_ []byte, ok bool) {
	end := len(data) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return data[:end], binary.BigEndian.Uint32(data[end:]) == crc32.Update(^uint32(seed), castagnoli, data[:end])
}

// checkedSegments are raft-wal's segments with a checksum on each entry.
type checkedSegments struct {
	*segment.Filer
	dir string
}

func (s checkedSegments) path(info types.SegmentInfo) string {
	return filepath.Join(s.dir, segment.FileName(info))
}

func (s checkedSegments) Create(info types.SegmentInfo) (types.SegmentWriter, error) {
	w, err := s.Filer.Create(info)
	return checkedWriter{w, checkedReader{w, s.path(info)}}, err
}

func (s checkedSegments) RecoverTail(info types.SegmentInfo) (types.SegmentWriter, error) {
	w, err := s.Filer.RecoverTail(info)
	return checkedWriter{w, checkedReader{w, s.path(info)}}, err
}

func (s checkedSegments) Open(info types.SegmentInfo) (types.SegmentReader, error) {
	r, err := s.Filer.Open(info)
	return checkedReader{r, s.path(info)}, err
}

type checkedReader struct {
	types.SegmentReader
	path string
}

func (r checkedReader) GetLog(index uint64) (*types.PooledBuffer, error) {
	buffer, err := r.SegmentReader.GetLog(index)
	if errors.Is(err, types.ErrNotFound) || errors.Is(err, os.ErrClosed) {
		return nil, err
	} else if err != nil {
		return nil, damaged(r.path, "entry %d cannot be read: %v", index, err)
	}
	data, ok := checked(buffer.Bs, index)
	if !ok {
		return nil, damaged(r.path, "entry %d fails its checksum", index)
	}
	buffer.Bs = data
	return buffer, nil
}

type checkedWriter struct {
	types.SegmentWriter
	reader checkedReader
}

func (w checkedWriter) GetLog(index uint64) (*types.PooledBuffer, error) {
	return w.reader.GetLog(index)
}

func (w checkedWriter) Append(entries []types.LogEntry) error {
	for i, e := range entries {
		entries[i].Data = withChecksum(e.Data, e.Index)
	}
	return w.SegmentWriter.Append(entries)
}
