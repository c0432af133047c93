package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// entry returns the record that an operation names by id, and by version
// unless that is zero.
func (s *Store) entry(c *call, access space.Access, id space.ID, version uint32) (*record, error) {
	r := s.record(id)
	if r == nil || r.is(space.Uncommitted) && !c.owns(r.hold.owner) {
		return nil, space.ErrNotFound.Errorf("there is no entry %s: it was taken or cancelled, expired, or never existed", id)
	} else if err := s.permitOn(&c.authority, access, r); err != nil {
		return nil, err
	} else if version != 0 && version != r.version {
		return nil, space.ErrConflict.Errorf("%s %s is at version %d, not %d", r.typ.name, id, r.version, version)
	}
	return r, nil
}

// remove ends an entry for a reason: Taken, Expired or Cancelled.
func (s *Store) remove(r *record, why space.ChangeKind) {
	s.replace(r, nil)
	if r.queue != nil || r.status == space.Uncommitted {
		return
	}
	s.announce(why, r, nil)
	switch {
	case r.typ.platform:
	case why == space.Taken:
		s.ledger.taken++
	case why == space.Expired:
		s.ledger.expired++
	default:
		s.ledger.cancelled++
	}
}

func (s *Store) cancel(c *call, op space.CancelOp) error {
	r, err := s.entry(c, space.TakeAccess, op.ID, op.Version)
	if err == nil {
		s.remove(r, space.Cancelled)
	}
	return err
}

func (s *Store) clear(c *call, op space.ClearOp, result *space.Result) error {
	found, err := s.find(c, query{templates: op.Templates, access: space.TakeAccess, status: cmp.Or(op.Status, space.Ready), limit: math.MaxInt})
	for _, r := range slices.Clone(found) {
		s.remove(r, space.Cancelled)
	}
	result.Count = int64(len(found))
	return err
}

// permitUndoing checks that a writer may destroy what r holds: it is the
// writer's own, or the writer could take it.
func (s *Store) permitUndoing(c *call, r *record) error {
	if r.writer == c.writer {
		return nil
	}
	return s.permitOn(&c.authority, space.TakeAccess, r)
}

func (s *Store) extend(c *call, op space.ExtendOp) error {
	r, err := s.entry(c, space.WriteAccess, op.ID, 0)
	if err != nil {
		return err
	} else if err := s.permitUndoing(c, r); err != nil { // a short lease removes it
		return err
	}
	next := r.clone()
	if next.edit().expires = 0; op.TTL != 0 {
		next.expires = s.now.Clock.Add(op.TTL)
	}
	s.replace(r, next)
	return nil
}

func (s *Store) revive(c *call, op space.ReviveOp) error {
	r, err := s.entry(c, space.TakeAccess, op.ID, 0)
	if err != nil {
		return err
	} else if r.status != space.Dead {
		return space.ErrConflict.Errorf("%s %s is %s, not dead", r.typ.name, r.id, r.status)
	} else if holder := s.holderOf(r.typ, r.unique, nil); holder != nil && r.queue == nil {
		return space.ErrExists.Errorf("%s %s now has the unique value %.80q", r.typ.name, holder.id, r.unique)
	}
	next := r.with(space.Ready, nil)
	next.attempt = 0
	s.giveBack(r, next)
	return nil
}

// giveBack makes an entry ready again.
func (s *Store) giveBack(before, after *record) {
	s.replace(before, after)
	s.announce(space.Returned, nil, after)
}

// ripen applies what is due for r: the end of its lease, delay or backoff.
func (s *Store) ripen(r *record) {
	switch {
	case r.expires != 0 && r.expires <= s.now.Clock:
		s.remove(r, space.Expired)
	case r.status == space.Uncommitted: // its own transaction may now see it
		next := r.clone()
		next.edit().readyAt = 0
		s.replace(r, next)
	case r.status == space.Delayed:
		next := r.with(space.Ready, nil)
		s.replace(r, next)
		s.announce(space.Written, nil, next)
	default:
		s.giveBack(r, r.with(space.Ready, nil))
	}
}
