package conformance

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// leaseLeft returns the rest of the only task's lease, give or take the minutes
// that a slow test may need.
func (w *world) leaseLeft() time.Duration {
	return time.Until(w.do(read(tasks)).Entries[0].Expires).Round(10 * time.Minute)
}

var leaseRules = []rule{
	{36, "a lease is granted as asked, and the entry tells its end", func(w *world) {
		id := w.do(leased(1, long)).ID
		w.assert(w.leaseLeft() == long, w.leaseLeft())
		w.do(space.ExtendOp{ID: id, TTL: 5 * long})
		w.assert(w.leaseLeft() == 5*long, w.leaseLeft())
	}},
	{37, "zero leaves the length to the space, forever is granted, and a negative lease is refused", func(w *world) {
		w.check(space.Declare(w.ctx, w, space.Type{Name: "Offer", TTL: long}))
		w.do(leased(1, 0), leased(2, space.Forever), with("Offer", 3))
		found := w.finds(read(space.Template{}), 1, 2, 3)
		w.assert(found[0].Expires.IsZero() && found[1].Expires.Year() > 2200 && time.Until(found[2].Expires).Round(long) == long, found)
		w.refuses(space.ErrInvalid, leased(4, -2))
		w.refuses(space.ErrInvalid, space.BeginOp{Lease: -2})
		w.refuses(space.ErrInvalid, space.SubscribeOp{Name: "s", Templates: []space.Template{tasks}, Lease: -2})
	}},
	{38, "an expired or cancelled entry is never returned", func(w *world) {
		w.do(space.CancelOp{ID: w.do(leased(1, brief), task(2)).ID})
		w.outlast()
		w.finds(read(tasks))
		w.finds(take(tasks))
	}},
	{39, "a renewal counts from now, and can shorten a lease", func(w *world) {
		id := w.do(leased(1, 3*long)).ID
		w.do(space.ExtendOp{ID: id, TTL: 4 * long})
		w.assert(w.leaseLeft() == 4*long, w.leaseLeft())
		w.do(space.ExtendOp{ID: id, TTL: brief})
		w.outlast()
		w.finds(read(tasks))
	}},
	{40, "a refused renewal leaves the lease as it was", func(w *world) {
		id := w.do(leased(1, long)).ID
		w.refuses(space.ErrInvalid, space.ExtendOp{ID: id, TTL: -1})
		w.refuses(space.ErrConflict, space.ExtendOp{ID: id, TTL: 5 * long}, space.CheckOp{ID: id, Version: 9})
		w.assert(w.leaseLeft() == long, w.leaseLeft())
	}},
	{41, "the lease of an entry that is gone is unknown", func(w *world) {
		taken, cancelled, expired := w.do(task(1)).ID, w.do(task(2)).ID, w.do(leased(3, brief)).ID
		w.do(take(tasks), space.CancelOp{ID: cancelled})
		w.outlast()
		for _, id := range []space.ID{taken, cancelled, expired} {
			w.refuses(space.ErrNotFound, space.ExtendOp{ID: id, TTL: long})
			w.refuses(space.ErrNotFound, space.CancelOp{ID: id})
		}
		w.finds(read(tasks))
	}},
	{42, "a lease runs from the write, not from the commit", func(w *world) {
		l, txn := w.listen(space.Arrivals|space.Removals, tasks), w.begin()
		txn.do(leased(1, brief))
		w.outlast()
		txn.finds(read(tasks))
		txn.commit()
		w.finds(read(tasks))
		l.hears()
	}},
	{43, "a lock does not preserve an entry", eitherEnd(func(w *world, end func(transaction)) {
		taken, seen, txn := w.do(task(1)).ID, w.do(task(2)).ID, w.begin()
		txn.do(take(tasks), read(tasks))
		w.do(space.ExtendOp{ID: taken, TTL: brief}, space.ExtendOp{ID: seen, TTL: brief})
		w.outlast()
		txn.finds(read(tasks))
		end(txn)
		w.finds(read(tasks))
	})},
	{44, "renewing and cancelling are not transactional", func(w *world) {
		renewed, cancelled, txn := w.do(leased(1, long)).ID, w.do(task(2)).ID, w.begin()
		txn.do(take(tasks), take(tasks))
		txn.refuses(space.ErrInvalid, space.ExtendOp{ID: renewed, TTL: 5 * long}) // since no abort would undo it
		txn.refuses(space.ErrInvalid, space.CancelOp{ID: cancelled})
		w.do(space.ExtendOp{ID: renewed, TTL: 5 * long}, space.CancelOp{ID: cancelled})
		txn.abort()
		w.finds(read(tasks), 1)
		w.assert(w.leaseLeft() == 5*long, w.leaseLeft())
	}},
}
