package wire

import (
	"math"

	"github.com/tuplegrid/tuplegrid/space"
)

// Reply codes a reply.
func (c *Coder) Reply(r *space.Reply) {
	Slice(c, &r.Results, space.MaxOps, (*Coder).result)
	Int(c, &r.Clock)
}

func (c *Coder) result(r *space.Result) {
	var (
		found   = r.Entries != nil
		changed = r.ID != 0 || r.Version != 0
		other   = r.Count != 0 || r.Txn != 0
		stats   = r.Stats != nil
	)
	c.Flags(&found, &changed, &other, &stats, &r.More)
	if found {
		var last *space.Entry
		Slice(c, &r.Entries, space.MaxOps, func(c *Coder, e *space.Entry) {
			c.entry(e, last)
			last = e
		})
	}
	if changed {
		Uint(c, &r.ID)
		Uint(c, &r.Version)
	}
	if other {
		Int(c, &r.Count)
		Uint(c, &r.Txn)
	}
	if stats {
		if c.decoding {
			r.Stats = new(space.Stats)
		}
		c.stats(r.Stats)
	}
}

// entry codes an entry that follows last, or nil, in a list. Neighbours were
// mostly written by one command, and what they then share is coded once.
func (c *Coder) entry(e, last *space.Entry) {
	Uint(c, &e.ID)
	c.Fields(&e.Fields)
	var (
		sibling = last != nil && e.Clock == last.Clock && e.Time.Equal(last.Time) && e.Type == last.Type && e.Writer == last.Writer
		claimed = e.Attempt != 0 || e.Fence != 0
		options = !e.Expires.IsZero() || e.Priority != 0 || e.Key != "" || e.Unique != "" || e.Session != 0
		change  = e.Change.Kind != 0
		trail   = len(e.Trail) > 0
	)
	switch c.Flags(&sibling, &claimed, &options, &change, &trail); {
	case !sibling:
		Int(c, &e.Clock)
		c.Time(&e.Time)
		c.String(&e.Type)
		c.String(&e.Writer)
	case last == nil:
		c.malformed()
	case c.decoding:
		e.Clock, e.Time, e.Type, e.Writer = last.Clock, last.Time, last.Type, last.Writer
	}
	Uint(c, &e.Version)
	Uint(c, &e.Status)
	if claimed {
		Int(c, &e.Attempt)
		Uint(c, &e.Fence)
	}
	if options {
		c.Time(&e.Expires)
		Int(c, &e.Priority)
		c.String(&e.Key)
		c.String(&e.Unique)
		Uint(c, &e.Session)
	}
	if change {
		c.Change(&e.Change)
	}
	if trail {
		c.Trail(&e.Trail)
	}
}

// Change codes why an entry is in a queue.
func (c *Coder) Change(change *space.Change) {
	Uint(c, &change.Kind)
	Uint(c, &change.Source)
	Uint(c, &change.Seq)
}

// Trail codes an entry's steps.
func (c *Coder) Trail(trail *[]space.Step) {
	Slice(c, trail, math.MaxUint8, func(c *Coder, s *space.Step) {
		c.Time(&s.Time)
		c.String(&s.Worker)
		Int(c, &s.Attempt)
		c.String(&s.Error)
	})
}

func (c *Coder) stats(s *space.Stats) {
	c.Ints(&s.Bytes, &s.Quota, &s.Waiting, &s.Written, &s.Taken, &s.Expired, &s.Cancelled)
	Slice(c, &s.Types, math.MaxInt32, (*Coder).typeStats)
	Slice(c, &s.Queues, math.MaxInt32, func(c *Coder, q *space.QueueStats) {
		c.typeStats(&q.TypeStats)
		Int(c, &q.MaxBytes)
		Uint(c, &q.Seq)
	})
}

func (c *Coder) typeStats(t *space.TypeStats) {
	c.String(&t.Name)
	c.Ints(&t.Ready, &t.Claimed, &t.Delayed, &t.BackingOff, &t.Dead, &t.Bytes)
}

// Ints codes several integers.
func (c *Coder) Ints(numbers ...*int64) {
	for _, n := range numbers {
		Int(c, n)
	}
}

// Error codes a refusal, or the lack of one.
func (c *Coder) Error(p **space.Error) {
	if !c.Optional(*p != nil) {
		return
	} else if c.decoding {
		*p = new(space.Error)
	}
	c.String((*string)(&(*p).Code))
	c.String(&(*p).Message)
	Int(c, &(*p).Op)
}
