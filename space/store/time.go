package store

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An alarm is a deadline of something other than a record.
type alarm struct {
	at     space.Instant
	id     uint64
	target sleeper
}

func (a alarm) before(b alarm) bool { return a.at < b.at || a.at == b.at && a.id < b.id }

// A sleeper is something with a deadline.
type sleeper interface {
	alarm() alarm
	// ring acts on the deadline, and removes or moves the alarm.
	ring(*Store)
}

// reschedule sets the deadline of target, to which the pointer refers. Zero is
// none.
func (s *Store) reschedule(target sleeper, deadline *space.Instant, to space.Instant) {
	s.alarms.Delete(target.alarm())
	if *deadline = to; to != 0 {
		s.alarms.Set(target.alarm())
	}
}

// NextDeadline returns when Advance will next have something to do.
func (s *Store) NextDeadline() (at space.Instant, ok bool) {
	first, hasAlarm := s.alarms.Min()
	due, hasDue := s.due.first()
	if hasDue && (!hasAlarm || space.Instant(due.group) <= first.at) {
		return space.Instant(due.group), true
	}
	return first.at, hasAlarm
}

// Advance moves time forward. Each deadline takes effect at its own instant, so
// the outcome does not depend on how large the steps are.
func (s *Store) Advance(to Stamp) {
	to.Clock = max(to.Clock, s.now.Clock)
	for at, ok := s.NextDeadline(); ok && at <= to.Clock; at, ok = s.NextDeadline() {
		clock := max(at, s.now.Clock)
		s.now = Stamp{clock, to.Wall - int64(to.Clock-clock)}
		s.always(func() {
			if due, ok := s.due.first(); ok && space.Instant(due.group) == at {
				s.ripen(s.record(space.ID(due.item)))
			} else if first, ok := s.alarms.Min(); ok {
				first.target.ring(s)
			}
		})
		s.settle()
	}
	s.now = to
}

// maxElectionGrace caps the time that a new leader adds to a lease.
const maxElectionGrace = 10 * time.Second

// Elect starts a leader's term at a time. Every connection is lost. Nobody
// could renew a lease while there was no leader, so claims, transactions and
// subscriptions get a grace period first.
func (s *Store) Elect(term uint64, at Stamp) {
	s.term = term
	graced := func(deadline space.Instant, lease time.Duration) space.Instant {
		return max(deadline, at.Clock.Add(min(lease, maxElectionGrace)))
	}
	for _, h := range s.holds {
		s.reschedule(h, &h.deadline, graced(h.deadline, h.lease))
	}
	for _, q := range s.queues {
		if q.deadline != 0 {
			s.reschedule(q, &q.deadline, graced(q.deadline, q.Lease))
		}
	}
	for _, c := range s.sessions {
		s.detach(c, at.Clock)
	}
	s.Advance(at)
}
