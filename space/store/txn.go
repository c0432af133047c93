package store

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

func (s *Store) transaction(c *call, id space.Txn) (*hold, error) {
	txn := s.holds[uint64(id)]
	if txn == nil || !txn.isTxn || !c.owns(txn.owner) {
		return nil, space.ErrTxnEnded.Errorf("transaction %d is not open: it committed, aborted or lapsed", id)
	}
	return txn, nil
}

func (s *Store) withTransaction(c *call, id space.Txn, f func(*hold)) error {
	txn, err := s.transaction(c, id)
	if err == nil {
		s.effects.certain = c.atLast
		f(txn)
	}
	return err
}

func (s *Store) commit(txn *hold) {
	s.endTransaction(txn, func(r *record) {
		if r.status == space.Claimed {
			s.remove(r, space.Taken)
			return
		}
		next := r.with(space.Ready, nil)
		if next.clock, next.wall = s.now.Clock, s.now.Wall; r.readyAt > s.now.Clock {
			next.status = space.Delayed
		}
		s.replace(r, next)
		s.noteWrite(next)
	})
}

func (s *Store) abort(txn *hold) {
	s.endTransaction(txn, func(r *record) {
		if r.status == space.Claimed {
			s.giveBack(r, r.with(space.Ready, nil))
		} else {
			s.replace(r, nil)
		}
	})
}

// endTransaction settles what txn took or wrote, frees its read locks and ends
// its subscriptions.
func (s *Store) endTransaction(txn *hold, settle func(*record)) {
	for r := range s.members(txn) {
		if r.hold == txn {
			settle(r)
			continue
		}
		next := r.clone()
		next.edit().readers = slices.DeleteFunc(slices.Clone(r.readers), func(h *hold) bool { return h == txn })
		if s.replace(r, next); len(next.readers) == 0 {
			s.announce(space.Unlocked, nil, next)
		}
	}
	if txn.subscribed {
		s.endSubscriptions(func(q *subscription) bool { return q.txn == txn })
	}
	s.stir(stirring{holder: holder{txn: txn.id}})
	s.dropHold(txn)
	s.onRollback(func() { s.addHold(txn) })
}
