package conformance

import "github.com/tuplegrid/tuplegrid/space"

var transactionRules = []rule{
	{21, "a call outside any transaction respects their locks", func(w *world) {
		first, second := w.do(task(1)).ID, w.do(task(2)).ID
		w.begin().do(take(numbered(1)), read(numbered(2)))
		w.finds(take(tasks))
		w.finds(claim(tasks))
		w.refuses(space.ErrConflict, space.UpdateOp{ID: first})
		w.refuses(space.ErrConflict, space.UpdateOp{ID: second})
	}},
	{22, "only its transaction sees an uncommitted write", func(w *world) {
		txn := w.begin()
		txn.do(task(1))
		w.finds(read(tasks))
		w.begin().finds(take(tasks))
		txn.finds(read(tasks), 1)
		txn.finds(take(tasks), 1)
	}},
	{23, "a commit publishes the writes and makes the takes final", func(w *world) {
		w.do(task(1), task(2))
		txn := w.begin()
		txn.do(take(tasks), take(tasks), task(3), task(4))
		txn.commit()
		all := read(tasks)
		all.Status = space.AnyStatus
		w.finds(all, 3, 4)
	}},
	{24, "an abort drops the writes and returns the takes to blocked callers", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.do(take(tasks), task(2))
		call := w.blocks(read(tasks))
		txn.abort()
		call.returns(1)
		w.finds(read(tasks), 1)
	}},
	{25, "what a transaction writes and takes again never shows", eitherEnd(func(w *world, end func(transaction)) {
		txn := w.begin()
		txn.do(task(1))
		txn.finds(take(tasks), 1)
		w.findsWithin(long, takeIfExists(tasks))
		end(txn)
		w.finds(read(tasks))
	})},
	{26, "others can read what a transaction has read, but not take it", func(w *world) {
		w.do(task(1))
		w.begin().finds(read(tasks), 1)
		for _, outside := range []*world{w, w.begin().world} {
			outside.finds(read(tasks), 1)
			outside.finds(take(tasks))
		}
	}},
	{27, "the only reader can take, and an abort restores the entry", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.finds(read(tasks), 1)
		txn.finds(take(tasks), 1)
		txn.abort()
		w.finds(take(tasks), 1)
	}},
	{28, "a reader's take waits for the other reader to end", eitherEnd(func(w *world, end func(transaction)) {
		w.do(task(1))
		first, second := w.begin(), w.begin()
		first.finds(read(tasks), 1)
		second.finds(read(tasks), 1)
		call := first.blocks(take(tasks))
		end(second)
		call.returns(1)
		first.commit()
	})},
	{29, "nobody finds what a transaction has taken", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.finds(take(tasks), 1)
		for _, anyone := range []*world{w, txn.world, w.begin().world} {
			anyone.finds(read(tasks))
			anyone.finds(take(tasks))
		}
	}},
	{30, "a transaction finds its own and public entries, in one order", func(w *world) {
		txn := w.begin()
		w.do(task(1))
		txn.do(task(2))
		w.do(task(3))
		txn.finds(read(tasks), 1, 2, 3)
		call := txn.blocks(take(numbered(4)))
		txn.do(task(4))
		call.returns(4)
	}},
	{31, "a call that waits in a transaction fails when that ends", eitherEnd(func(w *world, end func(transaction)) {
		txn := w.begin()
		call := txn.blocks(take(tasks))
		end(txn)
		<-call.done
		w.is(call.err, space.ErrTxnEnded)
	})},
	{32, "a transaction that has ended is refused", eitherEnd(func(w *world, end func(transaction)) {
		txn := w.begin()
		end(txn)
		txn.refuses(space.ErrTxnEnded, task(1))
		w.refuses(space.ErrTxnEnded, space.CommitOp{Txn: txn.id})
		w.refuses(space.ErrTxnEnded, space.RenewTxnOp{Txn: txn.id})
		w.finds(read(tasks))
	})},
	{33, "a transaction aborts when its lease ends", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.do(take(tasks), task(2))
		w.do(space.RenewTxnOp{Txn: txn.id, Lease: brief})
		w.findsWithin(long, read(tasks), 1)
		w.refuses(space.ErrTxnEnded, space.CommitOp{Txn: txn.id})
	}},
	{34, "a deadlock ends with a timeout", func(w *world) {
		w.do(task(1), task(2))
		first, second := w.begin(), w.begin()
		first.finds(take(tasks), 1)
		second.finds(take(tasks), 2)
		call := first.blocks(take(numbered(2)))
		second.findsWithin(brief, take(numbered(1)))
		second.abort()
		call.returns(2)
	}},
	{35, "absence is not locked", func(w *world) {
		txn := w.begin()
		txn.findsWithin(long, takeIfExists(tasks))
		w.do(task(1))
		txn.finds(read(tasks), 1)
	}},
}
