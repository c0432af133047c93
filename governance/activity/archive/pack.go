package archive

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/space"
)

// entryOverhead is about what the space charges for an entry beside its fields.
const entryOverhead = 200

// pack returns the segment of entries of one type, and the writes that store it.
func pack(entries []space.Entry) (Segment, []space.Op, error) {
	data, columns, err := segment.Encode(entries)
	if err != nil {
		return Segment{}, nil, err
	}
	first := &entries[0]
	s := Segment{
		// The type's name is cloned, or it would keep the whole batch in memory.
		ID: rand.Text(), Type: strings.Clone(first.Type), Rows: len(entries), Columns: columns, Size: int64(len(data)),
		First: first.Time, Last: first.Time, From: timestampOf(first), To: timestampOf(first), Oldest: first.Clock,
	}
	for i := range entries {
		s.cover(&entries[i])
	}
	writes := indexOf(s.ID, entries)
	for chunk := range slices.Chunk(data, chunkSize) {
		writes = append(writes, space.WriteOp{Type: dataEntries, Fields: space.NewFields(space.F("segment", s.ID), space.F("data", chunk))})
	}
	ops := make([]space.Op, len(writes))
	for i, w := range writes {
		ops[i], s.Charge = w, s.Charge+int64(w.Fields.Size())+entryOverhead
	}
	return s, ops, nil
}

// cover widens the segment's bounds to take in an entry.
func (s *Segment) cover(e *space.Entry) {
	if e.Time.Before(s.First) {
		s.First = e.Time
	} else if e.Time.After(s.Last) {
		s.Last = e.Time
	}
	timestamp := timestampOf(e)
	s.From, s.To = min(s.From, timestamp), max(s.To, timestamp)
	s.Oldest, s.Newest = min(s.Oldest, e.Clock), max(s.Newest, e.Clock)
	s.RawSize += int64(e.Fields.Size())
}

// byType groups entries by their type, keeping their order.
func byType(entries []space.Entry) (groups [][]space.Entry) {
	counts := map[string]int{}
	for i := range entries {
		counts[entries[i].Type]++
	}
	places := map[string]int{}
	for _, e := range entries {
		i, ok := places[e.Type]
		if !ok {
			i, places[e.Type] = len(groups), len(groups)
			groups = append(groups, make([]space.Entry, 0, counts[e.Type]))
		}
		groups[i] = append(groups[i], e)
	}
	return groups
}

// A trickle of activity makes many small segments, which are merged until they
// have fullRows rows or fullBytes bytes of fields.
const (
	fullRows  = 4096
	fullBytes = 2 << 20
	mergeRun  = 8
)

// mergeable returns the newest segments of a type, if it is time to make them
// one. No segment joins newer ones that are together much smaller than it, so
// each row is rewritten only a few times. The result spans at most span.
func mergeable(segments []Segment, typeName string, span space.Instant) (run []Segment) {
	var rows int
	var size int64
	for _, s := range slices.Backward(segments) {
		if s.Type != typeName {
			continue
		}
		full := s.Rows >= fullRows || s.RawSize >= fullBytes || rows+s.Rows > maxRows/2 || size+s.RawSize > 2*fullBytes
		if full || len(run) >= mergeRun-1 && s.Rows > rows || len(run) > 0 && run[0].Newest-s.Oldest > span {
			break
		}
		run, rows, size = append(run, s), rows+s.Rows, size+s.RawSize
	}
	if len(run) < mergeRun && (len(run) < 2 || rows < 2*fullRows && size < fullBytes) {
		return nil
	}
	slices.Reverse(run)
	return run
}

// merge returns the one segment that holds what a run does.
func merge(ctx context.Context, s space.Space, run []Segment) (Segment, []space.Op, error) {
	var entries []space.Entry
	for _, part := range run {
		data, err := readData(ctx, s, &part)
		if err != nil {
			return Segment{}, nil, err
		}
		r, err := segment.Open(part.Type, data)
		if err != nil {
			return Segment{}, nil, fmt.Errorf("merging segment %s: %w", part.ID, err)
		}
		rows, err := r.Read(0, r.Len())
		if err != nil {
			return Segment{}, nil, err
		}
		for i := range rows {
			rows[i].Clock = part.Newest
		}
		rows[0].Clock = part.Oldest
		entries = append(entries, rows...)
	}
	return pack(entries)
}
