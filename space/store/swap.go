package store

import (
	"slices"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
)

// effects collects what a command does, until it commits or rolls back.
type effects struct {
	actor  unique.Handle[string] // zero unless a client sent it
	undo   []undoStep
	events []event
	// emptied holds have settled their last entry.
	emptied []*hold
	stirred []stirring // outlasts the command, until wake
	// certain is set once nothing can fail, so that old records need not be kept.
	certain bool
	// rewires is set if the command may change who hears of what.
	rewires  bool
	audience audience
	lists    map[*space.Cond]*longList
}

// An audience says whether anybody listens to a table. A large command then
// keeps no notes on changes that nobody would hear of.
type audience struct {
	of                   *table
	waiters, subscribers bool
}

func (s *Store) audienceOf(t *table) audience {
	e := &s.effects
	if e.audience.of != t {
		e.audience = audience{t, s.waiting.takers.covers(s, t) || s.waiting.readers.covers(s, t), e.rewires || s.subscribers.covers(s, t)}
	}
	return e.audience
}

// An undoStep is a swap to reverse, or else a function to call.
type undoStep struct {
	before, after *record
	revert        func()
}

// replace changes an entry. before is nil for a new one, after for a removal.
func (s *Store) replace(before, after *record) {
	if !s.effects.certain {
		s.effects.undo = append(s.effects.undo, undoStep{before: before, after: after})
	}
	s.swap(before, after)
	if s.waiting.count > 0 {
		s.noteChange(before, after)
	}
}

// onRollback registers how to undo a change to something other than a record.
func (s *Store) onRollback(revert func()) {
	s.effects.undo = append(s.effects.undo, undoStep{revert: revert})
}

// atomically runs f, and keeps its effects only if it succeeds.
func (s *Store) atomically(f func() error) error {
	e := &s.effects
	counters, stirred := s.counters, len(e.stirred)
	err := f()
	if e.certain = err == nil; e.certain {
		s.publish()
		for _, h := range e.emptied {
			if h.live == 0 && !h.isTxn {
				s.dropHold(h)
			}
		}
	} else {
		for _, step := range slices.Backward(e.undo) {
			if step.revert != nil {
				step.revert()
			} else {
				s.swap(step.after, step.before)
			}
		}
		s.counters, e.stirred = counters, e.stirred[:stirred]
	}
	*e = effects{undo: recycle(e.undo), events: recycle(e.events), emptied: recycle(e.emptied), stirred: e.stirred}
	return err
}

// always runs f, which cannot fail, as a command of its own.
func (s *Store) always(f func()) {
	_ = s.atomically(func() error {
		s.effects.certain = true
		f()
		return nil
	})
}

// recycle empties a buffer for reuse, unless one large command has bloated it.
func recycle[T any](buffer []T) []T {
	if cap(buffer) > 1<<16 {
		return nil
	}
	clear(buffer)
	return buffer[:0]
}

// swap is the only function that changes records, or what is derived from them.
func (s *Store) swap(before, after *record) {
	either := after
	if after == nil {
		either = before
	}
	s.records.set(either.id, after)
	home := either.home()
	s.bytes -= home.bytes
	home.swap(before, after)
	s.bytes += home.bytes

	if before != nil && before.hold != nil {
		if before.hold.live--; before.hold.live == 0 {
			s.effects.emptied = append(s.effects.emptied, before.hold)
		}
	}
	if after != nil && after.hold != nil {
		after.hold.live++
		after.hold.members = append(after.hold.members, after.id)
	}
	if before != nil && before.extras != noExtras || after != nil && after.extras != noExtras {
		s.swapExtras(either, before, after)
	}
}

func (s *Store) swapExtras(either, before, after *record) {
	s.due.move(duePosting(before), duePosting(after))
	if before != nil {
		s.readLocks -= len(before.readers)
		if owner := s.sessions[before.session]; owner != nil {
			delete(owner.ephemeral, before.id)
		}
	}
	if after != nil {
		s.readLocks += len(after.readers)
		for _, txn := range after.readers {
			txn.members = append(txn.members, after.id)
		}
		if owner := s.sessions[after.session]; owner != nil {
			owner.ephemeral[after.id] = struct{}{}
		}
	}
	if either.queue != nil {
		s.noteFullness(either.queue)
	} else if either.typ.platform {
		s.catalog.swap(either.typ.name, before, after)
	}
}
