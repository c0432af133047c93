package store

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A hold is a lease on a set of entries: those of one claim, or all that a
// transaction has taken, read or written. Its id is the fencing token.
type hold struct {
	id       uint64
	isTxn    bool
	owner    string // of a transaction
	worker   string
	attempts int32 // after which a claim's entries die; 0 is never
	batch    bool  // it was made on more than one entry
	lease    time.Duration
	deadline space.Instant

	// Derived from the records.
	live       int        // records whose hold this is
	members    []space.ID // every id that it has held or locked, with repeats
	subscribed bool       // a subscription may end with it
}

func (h *hold) alarm() alarm { return alarm{h.deadline, h.id, h} }

func (h *hold) ring(s *Store) {
	if h.isTxn {
		s.abort(h)
	} else {
		s.lapse(h)
	}
}

func (s *Store) newHold(spec hold) *hold {
	h := &spec
	h.id, h.lease = s.newHandle(), cmp.Or(h.lease, space.DefaultLease)
	h.owner, h.worker = strings.Clone(h.owner), strings.Clone(h.worker)
	h.deadline = s.now.Clock.Add(h.lease)
	s.addHold(h)
	s.onRollback(func() { s.dropHold(h) })
	return h
}

func (s *Store) addHold(h *hold) {
	s.holds[h.id] = h
	s.alarms.Set(h.alarm())
}

func (s *Store) dropHold(h *hold) {
	delete(s.holds, h.id)
	s.alarms.Delete(h.alarm())
}

func (s *Store) prolong(h *hold, lease time.Duration) {
	was, deadline := h.deadline, s.now.Clock.Add(cmp.Or(lease, h.lease))
	if was != deadline {
		s.reschedule(h, &h.deadline, deadline)
		s.onRollback(func() { s.reschedule(h, &h.deadline, was) })
	}
}

// members iterates, oldest first, over the records that h holds or locks. The
// caller may change them as it goes.
func (s *Store) members(h *hold) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		slices.Sort(h.members)
		h.members = slices.Compact(h.members)
		for _, id := range h.members {
			if r := s.record(id); r != nil && (r.hold == h || slices.Contains(r.readers, h)) && !yield(r) {
				return
			}
		}
	}
}
