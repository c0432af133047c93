package store

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A stirring is a reason to try some waiters again, once a command has
// committed. Exactly one part is set.
type stirring struct {
	ready *record // has become ready
	// observed is a record that was held until now, or that is new and not ready.
	observed *record
	line     line   // has had its key freed
	holder   holder // has less claimed, has written, or has ended
	queue    *table // has ended or overflowed
	everyone bool   // the types have been declared anew
}

// A line is the entries of one type and key.
type line struct {
	table *table
	key   string
}

func (s *Store) stir(why stirring) {
	e := &s.effects
	if n := len(e.stirred); s.waiting.count > 0 && (n == 0 || e.stirred[n-1] != why) {
		e.stirred = append(e.stirred, why)
	}
}

// noteChange finds the reasons to wake that a change of record gives.
func (s *Store) noteChange(before, after *record) {
	l := &s.waiting
	if before != nil {
		if before.holdsKey() && (!after.holdsKey() || after.key != before.key) {
			s.stir(stirring{line: line{before.typ, before.key}})
		}
		if h := before.hold; h != nil && !h.isTxn && l.byHolder[holder{worker: h.worker}] != nil {
			s.stir(stirring{holder: holder{worker: h.worker}})
		}
		if (before.hold != nil || len(before.readers) > 0) && !l.observers.empty() {
			s.stir(stirring{observed: before})
		}
	}
	switch {
	case after == nil:
	case after.status == space.Ready:
		if s.audienceOf(after.home()).waiters {
			s.stir(stirring{ready: after})
		}
		if after.typ.platform && after.typ.name == space.TypeEntries {
			s.stir(stirring{everyone: true})
		}
	case after.status == space.Uncommitted:
		s.stir(stirring{holder: holder{txn: after.hold.id}})
	case !l.observers.empty():
		s.stir(stirring{observed: after})
	}
}

// wake serves the waiters that the last commands have made able to go on.
// Readers go first, so that a taker does not snatch an entry from under them,
// and otherwise the longest wait wins.
func (s *Store) wake() {
	e := &s.effects
	for done := 0; done < len(e.stirred) && s.waiting.count > 0; {
		round := e.stirred[done:]
		done = len(e.stirred)
		for i := range round {
			if r := round[i].ready; r != nil && s.record(r.id) == r {
				s.retryMatching(&s.waiting.readers, r)
			}
		}
		for i := range round {
			s.wakeFor(&round[i])
		}
	}
	e.stirred = recycle(e.stirred)
}

func (s *Store) wakeFor(why *stirring) {
	switch l := &s.waiting; {
	case why.ready != nil:
		s.offer(why.ready)
	case why.observed != nil:
		s.retryMatching(&l.observers, why.observed)
	case why.line.table != nil:
		s.offerLine(why.line)
	case why.queue != nil:
		s.retryAll(l.readers.appendAll(s, l.takers.appendAll(s, nil, why.queue), why.queue))
	case why.everyone:
		var waiters []*waiter
		for _, c := range s.sessions {
			waiters = append(waiters, inOrder(c.waiters)...)
		}
		s.retryAll(waiters)
	default:
		s.retryAll(slices.Clone(l.byHolder[why.holder]))
	}
}

func (s *Store) retryAll(waiters []*waiter) {
	for _, w := range oldestFirst(waiters) {
		s.retry(w)
	}
}

func (s *Store) retryMatching(index *templateIndex[*waiter], r *record) {
	if !index.empty() {
		s.retryAll(slices.DeleteFunc(index.appendCandidates(s, nil, r), func(w *waiter) bool { return !s.matchesAny(w.search.Templates, r) }))
	}
}

// offer wakes takers that match r, one at a time, until r is gone.
func (s *Store) offer(r *record) {
	for tried := uint64(0); s.record(r.id) == r && !r.keyIsHeld(); {
		var next *waiter
		for shape := range s.waiting.takers.shapes(s, r.home()) {
			bucket := shape.bucket(s.hasher, r)
			from, _ := slices.BinarySearchFunc(bucket, tried+1, compareHandle)
			i := slices.IndexFunc(bucket[from:], func(w *waiter) bool { return s.matchesAny(w.search.Templates, r) })
			if i >= 0 && (next == nil || bucket[from+i].id < next.id) {
				next = bucket[from+i]
			}
		}
		if next == nil {
			return
		}
		tried = next.id
		s.retry(next)
	}
}

// offerLine offers the entries of a freed key until it is held again. If more
// of them are unwanted than there are waiters, it asks the waiters instead.
func (s *Store) offerLine(l line) {
	group, unwanted := s.hasher.text(l.key), 0
	for id := l.table.lines.next(group, 0); id != 0 && l.table.keys[l.key] == nil; id = l.table.lines.next(group, id) {
		r := s.record(space.ID(id))
		if r.key != l.key {
			continue
		}
		if s.offer(r); s.record(r.id) != r {
			continue
		}
		if unwanted++; unwanted > s.waiting.count {
			s.retryAll(s.waiting.takers.appendAll(s, nil, l.table))
			return
		}
	}
}
