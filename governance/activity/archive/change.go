package archive

import (
	"cmp"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A change is one command of the store in the making, with the state and the
// segments that it will leave.
type change struct {
	state    state
	segments []Segment // by Newest
	// removals come first in the command, to make room for writes in a full space.
	removals []space.Op
	// writes holds those of each new segment.
	writes map[string][]space.Op
}

func (c *change) add(s Segment, writes []space.Op) error {
	manifest, err := space.NewWrite(s, space.Unique(s.ID))
	c.writes[s.ID] = append(writes, manifest)
	at := len(c.segments)
	for at > 0 && c.segments[at-1].Newest > s.Newest {
		at--
	}
	c.segments = slices.Insert(c.segments, at, s)
	return err
}

// addEntries moves entries from the space into segments.
func (c *change) addEntries(entries []space.Entry) error {
	for i := range entries {
		c.removals = append(c.removals, space.CancelOp{ID: entries[i].ID, Version: entries[i].Version})
	}
	c.state.Stored += int64(len(entries))
	for _, group := range byType(entries) {
		s, writes, err := pack(group)
		if err := cmp.Or(err, c.add(s, writes)); err != nil {
			return err
		}
	}
	return nil
}

// unlist removes a segment's manifest, and reports whether it had been stored.
func (c *change) unlist(id string) bool {
	if _, isNew := c.writes[id]; isNew {
		delete(c.writes, id)
		return false
	}
	c.removals = append(c.removals, space.ClearOp{Templates: []space.Template{{Type: space.TypeOf[Segment](), Unique: id}}})
	return true
}

func (c *change) dropContents(id string) {
	c.removals = append(c.removals, space.ClearOp{Templates: []space.Template{
		space.Match(dataEntries, space.Eq("segment", id)), space.Match(indexEntries, space.Eq("segment", id)),
	}})
}

// replace puts a merged segment in the place of its parts.
func (c *change) replace(run []Segment, merged Segment, writes []space.Op, now space.Instant) error {
	for _, part := range run {
		c.unlist(part.ID)
		c.segments = slices.DeleteFunc(c.segments, func(s Segment) bool { return s.ID == part.ID })
		c.state.Merged = append(c.state.Merged, mergedSegment{part.ID, now.Add(ViewLife + ViewLife/4)})
	}
	return c.add(merged, writes)
}

// maxDrops keeps a command small when a lower limit drops very many segments.
const maxDrops = 2048

// enforce drops what is past the retention, then the oldest until the rest fits
// the budget.
func (c *change) enforce(now space.Instant) {
	for len(c.state.Merged) > 0 && c.state.Merged[0].Until <= now {
		c.dropContents(c.state.Merged[0].ID)
		c.state.Merged = c.state.Merged[1:]
	}
	held := charge(c.segments)
	for dropped := 0; len(c.segments) > 0 && dropped < maxDrops; dropped++ {
		oldest := &c.segments[0]
		switch {
		case oldest.Newest.Add(c.state.Settings.Retain) <= now:
			c.state.Expired += int64(oldest.Rows)
		case held > c.state.Budget:
			c.state.Evicted += int64(oldest.Rows)
			c.state.EvictedThrough = max(c.state.EvictedThrough, oldest.Newest)
		default:
			return
		}
		if c.unlist(oldest.ID) {
			c.dropContents(oldest.ID)
		}
		held, c.segments = held-oldest.Charge, c.segments[1:]
	}
}

func charge(segments []Segment) (bytes int64) {
	for i := range segments {
		bytes += segments[i].Charge
	}
	return bytes
}

// ops returns the change's removals and writes.
func (c *change) ops() []space.Op {
	ops := c.removals
	for i := range c.segments {
		ops = append(ops, c.writes[c.segments[i].ID]...)
	}
	return ops
}
