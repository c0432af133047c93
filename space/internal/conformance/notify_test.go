package conformance

import "github.com/tuplegrid/tuplegrid/space"

var notifyRules = []rule{
	{45, "later writes raise events, which unlike in JavaSpaces carry the entry", func(w *world) {
		w.do(task(1))
		l := w.listen(space.Written, tasks)
		id := w.do(with("Chore", 2), task(3)).ID
		event := l.hears(3)[0]
		w.assert(event.Change == space.Change{Kind: space.Written, Source: id, Seq: 1}, event)
	}},
	{46, "a write that goes straight to a taker raises its event", func(w *world) {
		l := w.listen(space.Written, tasks)
		call := w.blocks(take(tasks))
		w.do(task(1))
		call.returns(1)
		l.hears(1)
	}},
	{47, "a transaction's writes raise events at its commit, or never", func(w *world) {
		committed, aborted := w.begin(), w.begin()
		committed.do(task(1), task(2), take(numbered(2)))
		l := w.listen(space.Written, tasks)
		aborted.do(task(3))
		aborted.abort()
		l.hears()
		committed.commit()
		l.hears(1)
	}},
	{48, "a subscription in a transaction hears its writes and public ones, and ends with it", func(w *world) {
		txn := w.begin()
		l := txn.listen(space.Written, tasks)
		txn.do(task(1))
		w.begin().do(task(2))
		w.do(task(3))
		l.hears(1, 3)
		txn.commit()
		l.hasEnded(w)
	}},
	{49, "an entry that returns is not written again", func(w *world) {
		w.do(task(1))
		l, txn := w.listen(0, tasks), w.begin()
		txn.do(take(tasks))
		txn.abort()
		l.hears()
	}},
	{50, "events are numbered without gaps, and keep their numbers", func(w *world) {
		l := w.listen(space.Written, tasks)
		w.do(task(1), with("Chore", 0), task(2), task(3))
		for range 2 {
			for i, event := range w.finds(read(space.Template{Queue: l.name}), 1, 2, 3) {
				w.assert(event.Change.Seq == uint64(i+1), event)
			}
		}
	}},
	{51, "unlike in JavaSpaces events arrive in order, and a loss is an error", func(w *world) {
		l, err := space.Watch(w.ctx, w, space.SubscribeOp{Templates: []space.Template{tasks}, MaxBytes: 500})
		w.check(err)
		defer l.Close(w.ctx)
		urgent := task(2)
		urgent.Priority = 5
		w.do(task(1), urgent, task(3), task(4), task(5))
		listener{w: w, Watcher: l}.hears(1, 2, 3)
		_, err = l.Next(w.ctx, long)
		w.is(err, space.ErrGap)
	}},
	{52, "a subscription ends with its lease, or when it is cancelled", func(w *world) {
		lapsed, cancelled := w.listen(space.Written, tasks), w.listen(space.Written, tasks)
		w.do(space.SubscribeOp{Name: lapsed.name, Templates: []space.Template{tasks}, Lease: brief})
		w.check(cancelled.Close(w.ctx))
		w.outlast()
		w.do(task(1))
		for _, l := range []listener{lapsed, cancelled} {
			l.hasEnded(w)
			w.refuses(space.ErrNotFound, space.SubscribeOp{Name: l.name, Templates: []space.Template{tasks}, Renew: true})
		}
	}},
	{53, "a subscription outlasts a restart, and its numbers go on", func(w *world) {
		l := w.listen(space.Written, tasks)
		w.do(task(1))
		w.interrupt()
		w.do(task(2))
		events := l.hears(1, 2)
		w.assert(events[0].Change.Seq == 1 && events[1].Change.Seq == 2, events)
	}},
}
