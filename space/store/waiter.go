package store

import (
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A waiter is a blocked read, take or claim. Waiters are replicated state, so
// the command that brings a match serves them in the same commit.
type waiter struct {
	id       uint64
	session  *session
	seq      uint64
	retry    space.Command // the operation that waits, alone
	reply    space.Reply   // so far: its last result is empty
	refund   refund        // of that reply
	deadline space.Instant // 0 is never
	// listening is cleared while the client is out of touch, so that nothing
	// is handed to a caller who may be gone.
	listening bool
	search    space.Search // derived from retry
	charged   int64        // derived: see meterWaiter
}

func (w *waiter) handle() uint64 { return w.id }
func (w *waiter) alarm() alarm   { return alarm{w.deadline, w.id, w} }
func (w *waiter) ring(s *Store)  { s.endWait(w, nil) }

// A waitList holds the waiters that are listening.
type waitList struct {
	readers, takers templateIndex[*waiter]
	// observers are the readers and takers who also depend on entries that are
	// not ready: those who wait IfExists, or for another status.
	observers templateIndex[*waiter]
	byHolder  map[holder][]*waiter // oldest first
	count     int
}

// A holder is a transaction that calls wait in, or a worker whose claims wait
// for its limit.
type holder struct {
	txn    uint64
	worker string
}

// file adds w to each part of the list that concerns it, or removes it.
func (l *waitList) file(h hasher, w *waiter, change func([]*waiter, *waiter) []*waiter) {
	index, observes, of := &l.takers, w.search.IfExists, holder{txn: uint64(w.retry.Txn)}
	switch op := w.retry.Ops[0].(type) {
	case space.ReadOp:
		index, observes = &l.readers, observes || op.Status&^space.Ready != 0
	case space.ClaimOp:
		if op.Limit > 0 {
			of.worker = op.Worker
		}
	}
	index.edit(h, w, w.search.Templates, change)
	if observes {
		l.observers.edit(h, w, w.search.Templates, change)
	}
	if of != (holder{}) {
		if l.byHolder[of] = change(l.byHolder[of], w); len(l.byHolder[of]) == 0 {
			delete(l.byHolder, of)
		}
	}
}

func (s *Store) startWait(from *session, seq uint64, cmd *space.Command, reply space.Reply) {
	w := &waiter{id: s.newHandle(), session: from, seq: seq, retry: *cmd, reply: reply, refund: s.refundOf(cmd, reply)}
	w.retry.Ops = cmd.Ops[len(cmd.Ops)-1:]
	w.retry = detached(w.retry, (*wire.Coder).Command)
	if cmd.Wait != space.Forever {
		w.deadline = s.now.Clock.Add(cmd.Wait)
	}
	s.addWaiter(w)
	s.listen(w, true)
}

func (s *Store) addWaiter(w *waiter) {
	w.search, _ = space.SearchOf(w.retry.Ops[0])
	w.session.waiters[w.seq] = w
	s.meterWaiter(w, +1)
	if w.deadline != 0 {
		s.alarms.Set(w.alarm())
	}
}

func (s *Store) listen(w *waiter, listening bool) {
	if w.listening == listening {
		return
	}
	if w.listening = listening; listening {
		s.waiting.file(s.hasher, w, withListener)
		s.waiting.count++
	} else {
		s.waiting.file(s.hasher, w, withoutListener)
		s.waiting.count--
	}
}

func (s *Store) dropWaiter(w *waiter) {
	s.listen(w, false)
	s.alarms.Delete(w.alarm())
	delete(w.session.waiters, w.seq)
	s.meterWaiter(w, -1)
}

// endWait answers w. If earlier operations of its command were applied, their
// results must arrive, so a refusal is left for the caller's next command.
func (s *Store) endWait(w *waiter, refusal *space.Error) {
	s.dropWaiter(w)
	w.reply.Clock = s.now.Clock
	if refusal != nil && len(w.reply.Results) == 1 {
		s.answer(w.session, wire.Response{Seq: w.seq, Err: refusal}, refund{})
	} else {
		s.answer(w.session, wire.Response{Seq: w.seq, Reply: w.reply}, w.refund)
	}
}

// retry runs w's operation again, and answers it if the wait is over.
func (s *Store) retry(w *waiter) {
	if !w.listening {
		return
	}
	reply, unmet, refusal := s.runOnce(w.session, &w.retry)
	if refusal == nil && unmet {
		return
	} else if refusal == nil {
		w.reply.Results[len(w.reply.Results)-1] = reply.Last()
		w.refund.add(s.refundOf(&w.retry, reply))
	}
	s.endWait(w, refusal)
}
