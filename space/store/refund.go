package store

import (
	"cmp"
	"math"
	"slices"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A refund says what to put back if a reply never reaches its caller.
type refund struct {
	// The results whose entries return. The last is apart, so that the usual
	// take or claim needs no list.
	last    bool
	earlier []int
	origins []origin // of the queues' copies among those entries
	// txn took entries. It is aborted, or its commit would remove them unseen.
	txn space.Txn
}

// An origin says which subscription a copy was taken from. A name would not do:
// it may come to mean a later one.
type origin struct {
	copy  space.ID
	queue uint64
}

// refundOf returns the refund of the command that runOnce has just applied.
//
// Claims always return, as they would by lapsing. So do takes, unless they were
// applied together with another change: undoing half of a move would duplicate
// its entry. A take that may wait stands alone, since the operations before it
// are applied whatever it finds. With an idempotency key nothing returns,
// because a repeat gets the same entries.
func (s *Store) refundOf(cmd *space.Command, reply space.Reply) (r refund) {
	if cmd.IdempotencyKey != "" {
		return r
	}
	moves := slices.ContainsFunc(cmd.Ops, isLastingChange)
	for i := range reply.Results {
		if len(reply.Results[i].Entries) == 0 {
			continue
		}
		last := i == len(cmd.Ops)-1
		switch cmd.Ops[i].(type) {
		case space.ClaimOp:
		case space.TakeOp:
			if cmd.Txn != 0 {
				return refund{txn: cmd.Txn}
			} else if moves && (!last || cmd.Wait == 0) {
				continue
			}
			r.origins = s.origins
		default:
			continue
		}
		if r.last = last; !last {
			r.earlier = append(r.earlier, i)
		}
	}
	return r
}

// isLastingChange reports whether op changes something that no refund undoes.
func isLastingChange(op space.Op) bool {
	switch op.(type) {
	case space.TakeOp, space.ClaimOp, space.ReadOp, space.CountOp, space.CheckOp, space.StatsOp, space.TickOp,
		space.RenewOp, space.RenewTxnOp:
		return false
	default:
		return true
	}
}

// add takes in the refund of the operation that waited.
func (r *refund) add(waited refund) {
	r.last, r.origins, r.txn = waited.last, append(r.origins, waited.origins...), cmp.Or(r.txn, waited.txn)
}

// code codes the refund, after one flag of its holder's.
func (r *refund) code(c *wire.Coder, flag *bool) {
	more := len(r.earlier) > 0 || len(r.origins) > 0 || r.txn != 0
	if c.Flags(flag, &more); !more {
		return
	}
	wire.Slice(c, &r.earlier, space.MaxOps, wire.Int[int])
	wire.Slice(c, &r.origins, math.MaxInt32, func(c *wire.Coder, o *origin) {
		wire.Uint(c, &o.copy)
		wire.Uint(c, &o.queue)
	})
	wire.Uint(c, &r.txn)
}

// abandon ends a request whose caller has left, and pays its refund, once.
func (s *Store) abandon(from *session, seq uint64) {
	if w := from.waiters[seq]; w != nil {
		s.endWait(w, nil)
	}
	given, ok := from.answers[seq]
	if !ok {
		return
	}
	from.answers[seq] = answer{Response: given.Response}
	s.always(func() {
		if txn := s.holds[uint64(given.txn)]; txn != nil {
			s.abort(txn)
		}
		queues := s.queuesOf(given.origins)
		for i, result := range given.Reply.Results {
			if _, listed := slices.BinarySearch(given.earlier, i); listed || given.last && i == len(given.Reply.Results)-1 {
				for _, e := range result.Entries {
					s.putBack(&e, queues[e.ID])
				}
			}
		}
	})
}

// queuesOf returns the subscriptions that still exist, by the ids of their copies.
func (s *Store) queuesOf(origins []origin) map[space.ID]*subscription {
	if len(origins) == 0 {
		return nil
	}
	byHandle, byCopy := map[uint64]*subscription{}, map[space.ID]*subscription{}
	for _, q := range s.queues {
		byHandle[q.id] = q
	}
	for _, o := range origins {
		byCopy[o.copy] = byHandle[o.queue]
	}
	return byCopy
}

// putBack undoes the take or claim of e. If e is a copy, q is its subscription.
func (s *Store) putBack(e *space.Entry, q *subscription) {
	if r := s.record(e.ID); r != nil || e.Fence != 0 {
		if r.is(space.Claimed) && r.hold.id == e.Fence {
			s.unclaim(r)
		}
		return
	}
	if owner := s.sessions[e.Session]; e.Session != 0 && (owner == nil || owner.absent) {
		return // it would have gone with its writer
	} else if e.Change.Kind != 0 && (q == nil || e.Position() <= q.trimmed) {
		return // or with its part of the queue
	}
	r := &record{
		id: e.ID, typ: s.table(e.Type), fields: e.Fields, wall: e.Time.UnixNano(), clock: e.Clock, writer: unique.Make(e.Writer),
		extras:  &extras{key: e.Key, unique: e.Unique, session: e.Session, queue: q, change: e.Change},
		version: e.Version, attempt: int32(e.Attempt), priority: e.Priority, status: space.Ready,
	}
	if !e.Expires.IsZero() {
		left := e.Expires.Sub(s.wallTime())
		if left <= 0 {
			s.expireAway(r)
			return
		}
		r.expires = s.now.Clock.Add(left)
	}
	switch successor := s.holderOf(r.typ, r.unique, nil); {
	case q != nil:
		s.giveBack(nil, r)
	case r.typ.platform: // where a successor is the newer state of the same thing
		if successor == nil && s.checkContents(&call{authority: s.authorityOf(space.System)}, r) == nil {
			s.giveBack(nil, r)
		}
	case successor != nil: // the dead hold no unique value
		s.ledger.taken--
		r.status = space.Dead
		r.trail = r.trail.then(space.Step{Time: s.wallTime(), Error: "its take was abandoned, and meanwhile " + errTaken(successor).Error()})
		s.replace(nil, r)
		s.announce(space.Died, nil, r)
	default:
		s.ledger.taken--
		s.giveBack(nil, r)
	}
}

// expireAway turns r's take into an expiry. Were r put back first, a blocked
// call would get it after its lease had ended.
func (s *Store) expireAway(r *record) {
	if r.queue == nil && !r.typ.platform {
		s.ledger.taken--
		s.ledger.expired++
	}
	s.announce(space.Expired, r, nil)
}
