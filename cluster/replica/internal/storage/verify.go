package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/types"
)

// A survey is what verify finds.
type survey struct {
	first, last uint64 // of the log; 0 if it is empty
	// tailSealed is set if the node stopped as it finished a segment.
	tailSealed bool
	// superseded is set if it stopped after installing a snapshot, and before
	// dropping the log that the snapshot replaces.
	superseded bool
}

// verify reads everything, and changes nothing.
func (s *Storage) verify() (found survey, err error) {
	snapshot, err := s.Snapshots.verify()
	if err != nil {
		return found, err
	}
	for _, info := range s.state.Log.Segments {
		err := s.readSegment(info, &found.tailSealed, func(log *raft.Log) error {
			if found.last = log.Index; found.first == 0 {
				found.first = log.Index
			}
			found.superseded = found.superseded || log.Index == snapshot.Index && log.Term != snapshot.Term
			if log.Type != raft.LogCommand {
				return nil
			}
			return s.options.Check(log.Data)
		})
		if err != nil {
			return found, err
		}
	}
	found.superseded = found.superseded || found.last > 0 && found.last < snapshot.Index
	if end := max(found.last, snapshot.Index); end < s.mark.opened {
		return found, damaged(s.files.dir, "the log can be read up to entry %d, but entry %d was synced", end, s.mark.opened)
	} else if found.first > snapshot.Index+1 {
		return found, damaged(s.Snapshots.dir, "the log starts at entry %d, and no snapshot has those before it", found.first)
	}
	return found, nil
}

func (s *Storage) readSegment(info types.SegmentInfo, tailSealed *bool, visit func(*raft.Log) error) (err error) {
	var reader types.SegmentReader
	last := info.MaxIndex
	if !info.SealTime.IsZero() {
		reader, err = s.segments.Open(info)
	} else if tail, tailErr := s.segments.RecoverTail(info); errors.Is(tailErr, fs.ErrNotExist) {
		return nil // it was about to be made; if not, the mark shows it
	} else if err = tailErr; err == nil {
		reader, last = tail, tail.LastIndex()
		*tailSealed, _, err = tail.Sealed()
	}
	if errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return damaged(s.segments.path(info), "%v", err)
	}
	defer reader.Close()
	for index := info.MinIndex; index <= last; index++ {
		buffer, err := reader.GetLog(index)
		if err != nil {
			return err
		}
		var log raft.Log
		if err := errors.Join(new(wal.BinaryCodec).Decode(buffer.Bs, &log), buffer.Close(), visit(&log)); err != nil {
			return fmt.Errorf("entry %d in %s: %w", index, s.segments.path(info), err)
		}
	}
	return nil
}

// rewriteTail copies the last segment's entries to one that is not sealed.
// Otherwise raft-wal would refuse every append, for good.
func (s *Storage) rewriteTail() error {
	log := s.state.Log
	log.Segments = slices.Clone(log.Segments)
	tail := &log.Segments[len(log.Segments)-1]
	whole := *tail
	whole.MinIndex, whole.SizeLimit = whole.BaseIndex, math.MaxUint32
	from, err := s.segments.Filer.RecoverTail(whole)
	if err != nil {
		return err
	}
	defer from.Close()
	var entries []types.LogEntry
	for index := whole.BaseIndex; index <= from.LastIndex(); index++ {
		buffer, err := from.GetLog(index)
		if err != nil {
			return err
		}
		entries = append(entries, types.LogEntry{Index: index, Data: slices.Clone(buffer.Bs)})
		_ = buffer.Close() // it cannot fail
	}
	whole.ID, tail.ID = log.NextSegmentID, log.NextSegmentID
	log.NextSegmentID++
	_ = s.segments.Delete(whole.BaseIndex, whole.ID) // an earlier attempt's, if there was one
	to, err := s.segments.Filer.Create(whole)
	if err != nil {
		return err
	} else if err := errors.Join(to.Append(entries), to.Close()); err != nil {
		return err
	}
	return s.state.CommitState(log)
}
