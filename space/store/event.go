package store

import (
	"cmp"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
)

// An event is a change that subscriptions hear of when its command commits.
// Only an update has both records.
type event struct {
	kind          space.ChangeKind
	before, after *record
	within        *hold // only this transaction's subscriptions hear of it
	// lastHandle tells which subscriptions were made before it.
	lastHandle uint64
}

// announce records a change. What happens to a queue's copies is not one.
func (s *Store) announce(kind space.ChangeKind, before, after *record) {
	if r := cmp.Or(before, after); r.queue != nil || !s.audienceOf(r.typ).subscribers {
		return
	}
	s.effects.events = append(s.effects.events, event{kind: kind, before: before, after: after, lastHandle: s.lastHandle})
}

// A notice is an event as one subscription sees it.
type notice struct {
	kind    space.ChangeKind
	subject *record
}

// publish copies the command's events into the queues that want them. It fills
// one queue at a time, so that what a reader gets together is stored together.
func (s *Store) publish() {
	if len(s.queues) == 0 {
		return
	}
	var candidates, notified []*subscription
	for done := 0; done < len(s.effects.events); { // consuming an entry adds an event
		e := s.effects.events[done]
		done++
		candidates = candidates[:0]
		subject := e.after
		if e.before != nil {
			candidates = s.subscribers.appendCandidates(s, candidates, e.before)
		}
		if e.after == nil {
			subject = e.before
		} else {
			candidates = s.subscribers.appendCandidates(s, candidates, e.after)
		}
		consumed := false
		for _, q := range oldestFirst(candidates) {
			kind, owner := s.seenBy(q, e, subject), s.authorityOf(q.owner)
			if kind == 0 || !s.allows(&owner, space.ReadAccess, subject.typ.name) {
				continue
			}
			if kind&q.On != 0 {
				if len(q.notices) == 0 {
					notified = append(notified, q)
				}
				q.notices = append(q.notices, notice{kind, subject})
			}
			owner.platform = true
			consumed = consumed || q.Consume && kind == space.Written && s.allows(&owner, space.TakeAccess, subject.typ.name)
		}
		if consumed && e.within == nil {
			if r := s.record(subject.id); r.is(space.Ready) {
				s.remove(r, space.Taken)
			}
		}
	}
	for _, q := range notified {
		for _, n := range q.notices {
			s.enqueue(q, n.kind, n.subject)
		}
		q.notices = nil
	}
}

// seenBy returns what an event is to a subscription's templates, or 0.
func (s *Store) seenBy(q *subscription, e event, subject *record) space.ChangeKind {
	// A queue that began with the existing entries has the outcome of earlier events.
	if e.within != nil && e.within != q.txn || q.Existing && q.id > e.lastHandle {
		return 0
	}
	is := s.matchesAny(q.Templates, subject)
	was := is
	if e.kind == space.Updated {
		was = s.matchesAny(q.Templates, e.before)
	}
	switch {
	case is && was:
		return e.kind
	case is:
		return space.Entered
	case was:
		return space.Left
	default:
		return 0
	}
}

// enqueue puts a copy of r, which shares its fields, in q.
func (s *Store) enqueue(q *subscription, kind space.ChangeKind, r *record) {
	if !q.Durable && (q.overflowed || q.table.bytes >= q.MaxBytes || s.hasSpentShare(q.owner)) {
		if !q.overflowed {
			q.overflowed = true
			s.stir(stirring{queue: q.table})
		}
		return
	}
	q.seq++
	// One allocation for both: with many queues, the collector's time goes to marking copies.
	both := &struct {
		record record
		extras extras
	}{
		record{id: s.newID(), typ: r.typ, fields: r.fields, wall: s.now.Wall, clock: s.now.Clock, writer: r.writer, version: r.version, status: space.Ready},
		extras{unique: r.unique, queue: q, change: space.Change{Kind: kind, Source: r.id, Seq: q.seq}},
	}
	copied := &both.record
	copied.extras = &both.extras
	if kind == space.Died {
		copied.trail = r.trail
	}
	if actor := s.effects.actor; r.typ.platform && kind&(space.Taken|space.Cancelled) != 0 && actor != (unique.Handle[string]{}) {
		copied.writer = actor // an audit must say who revoked or undeployed
	}
	s.replace(nil, copied)
}

func (s *Store) sendTo(c *call, op *space.SendOp) error {
	q, err := s.queue(c, op.Queue)
	switch {
	case err != nil:
		return err
	case !q.Durable || c.grants != nil && c.principal != q.owner:
		return space.ErrDenied.Errorf("subscription %s is not a durable one of token %q", q.Name, c.principal)
	case space.IsPlatformType(op.Type) && !s.allows(&c.authority, space.ReadAccess, op.Type):
		return s.permit(&c.authority, space.ReadAccess, op.Type)
	case q.full:
		return errBehind(op.Type, q)
	}
	sent := record{typ: s.table(op.Type), fields: op.Fields.Clone(), writer: c.writer, version: 1, extras: noExtras}
	if err := s.admitBytes(c, sent.size()); err != nil {
		return err
	}
	was := q.seq
	s.onRollback(func() { q.seq = was })
	s.enqueue(q, space.Written, &sent)
	return nil
}
